"""Which difference between two examinations of a model is named, and which is none."""

from dataclasses import replace
from math import nan

import pytest

from kbisect.followups.models.divergence import compare
from kbisect.followups.models.examined import Examined, ExaminedLayer, Summary


def array(*numbers, **more):
    return (Summary((len(numbers),), numbers, **more),)


USUAL, OTHER = array(1.0, 2.0), array(1.0, 3.0)


def model(first=None, second=None, **whole):
    """Two layers. Each argument holds what is unusual about its part."""
    usual = {"shapes": ((2,),), "rank": 4, "inference": USUAL, "training": USUAL, "update": USUAL}
    layers = tuple(
        ExaminedLayer(f"Dense {name}", name, "Dense", **(usual | (own or {})))
        for name, own in (("first", first), ("second", second))
    )
    scores = {"loss": array(1.0), "mae": array(1.0)}
    return replace(Examined(layers, USUAL, USUAL, USUAL, scores), **whole)


def named(good, bad):
    parting = compare([good], [bad]).parting
    return parting and (parting.stage, parting.layer and parting.layer.name, parting.subject)


@pytest.mark.parametrize(
    ("bad", "expected"),
    [
        (model({"inference": OTHER}, {"inference": OTHER}), ("output", "first", "inference")),
        (model({"training": OTHER}, {"inference": OTHER}), ("output", "second", "inference")),
        (model({"training": OTHER}, {"update": array(9.0, 9.0)}), ("output", "first", "training")),
        (model({"inference": array(1.0, nan)}), ("output", "first", "inference")),
        (model({"inference": OTHER}, {"shapes": ((3,),)}), ("weights", "second", "shapes")),
        (model(outputs=OTHER), ("output", None, "inference")),
        (model(loss=OTHER, scores={"loss": array(2.0)}), ("loss", None, "loss")),
        (model(loss=None, scores={"mae": array(2.0), "loss": array(2.0)}), ("loss", None, "loss")),
        (model(scores={"loss": array(2.0)}), ("metric", None, "loss")),
        (model({"update": array(2.0, 4.0)}, scores={"mae": array(2.0)}), ("update", "first", "")),
        (model(scores={"loss": array(1.0), "mae": array(2.0)}), ("metric", None, "mae")),
    ],
)
def test_the_earliest_difference_is_named(bad, expected):
    assert named(model(), bad) == expected


@pytest.mark.parametrize(
    ("good", "bad"),
    [
        ({}, {"inference": array(1.0001, 2.0001)}),
        ({}, {"inference": array(1.01, 2.02, is_coarse=True)}),
        ({}, {"training": (Summary((2,), ()),)}),
        ({"inference": array(nan, 1.0)}, {"inference": array(nan, 1.0)}),
        ({"config": {"padding": "same"}}, {"config": {"padding": "valid"}}),
    ],
    ids=["rounding", "half precision", "a draw", "NaN on both sides", "a setting without effect"],
)
def test_what_is_no_difference(good, bad):
    assert named(model(good), model(bad)) is None


def test_of_several_settings_the_one_that_is_not_just_respelled_is_named():
    good = {"axis": [3], "activation": "swish", "size": [2, 2], "gate": "hard_sigmoid"}
    bad = {"axis": -1, "activation": "silu", "size": 2, "gate": "sigmoid"}

    found = named(model({"config": good}), model({"config": bad, "inference": OTHER}))

    assert found == ("config", "first", "gate")


@pytest.mark.parametrize(
    ("bad", "why"),
    [
        (model(batch=OTHER, outputs=OTHER), "other batches"),
        (replace(model(outputs=OTHER), layers=model().layers[:1]), "other layers"),
    ],
)
def test_models_that_cannot_be_compared_name_nothing(bad, why):
    comparison = compare([model()], [bad])

    assert comparison.parting is None
    assert why in comparison.obstacle
