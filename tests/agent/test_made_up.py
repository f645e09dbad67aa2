"""The code that stands for the user's arrays in a reproducer."""

import numpy as np

from kbisect.agent.recording.made_up import MadeUp, Unknown
from kbisect.agent.recording.vocabulary import Vocabulary

SALARIES = np.array([[734.25, 518.5], [903.75, 611.5]], "float32")


def remade(array, source):
    def no_reference(value):
        raise Unknown

    vocabulary = Vocabulary(["json"])
    vocabulary.add(source)
    made_up = MadeUp(vocabulary, no_reference)
    return eval(made_up.code(array), {"np": np, "rng": np.random.default_rng(0)})


def test_a_small_array_that_the_script_spells_out_stays():
    assert (remade(SALARIES, f"x = np.array({SALARIES.tolist()})") == SALARIES).all()


def test_a_small_array_from_elsewhere_keeps_only_its_shape_and_type():
    array = remade(SALARIES, "x = fetch()")

    assert (array.shape, array.dtype) == (SALARIES.shape, SALARIES.dtype)
    assert not np.isin(array, SALARIES).any()


def test_labels_are_not_kept_just_because_the_script_holds_each_digit():
    labels = np.array([1, 0, 0, 1, 1, 1, 0, 1, 0, 0, 0, 0, 1, 0, 1, 1])
    assert (remade(labels, "y = fetch()\nDense(1)(x[0])") != labels).any()
    assert (remade(labels, f"y = {labels.tolist()}") == labels).all()
