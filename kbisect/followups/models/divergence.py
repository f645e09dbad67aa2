"""Finds where two examinations of one model first differ by more than rounding."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from statistics import fmean, median
from typing import Any

from kbisect.followups.models.examined import Examined, ExaminedLayer, Summary
from kbisect.model.result import Stage

Summaries = Sequence[Summary] | None
Pairs = Sequence[tuple[ExaminedLayer, ExaminedLayer]]

# Shares of an array's size. A GPU's TF32 rounds alike on both sides, if not to the last digit.
_ROUNDING = 1e-3
_HALF_PRECISION = 5e-2
# Adam makes a whole step of a tiny gradient, so rounding can move single weights that far.
_UPDATE_ROUNDING = 0.05
_SYNONYMS = {"swish": "silu", "hard_swish": "hard_silu"}


@dataclass(frozen=True)
class Parting:
    """The first difference, as facts."""

    stage: Stage
    layer: ExaminedLayer | None = None  # of the bad side
    subject: str = ""  # a setting, a score, or what about the layer differs
    good: object = None
    bad: object = None


@dataclass(frozen=True)
class Comparison:
    """What two examinations come to."""

    parting: Parting | None = None
    obstacle: str = ""  # why not all could be compared
    gaps: dict[str, float] = field(default_factory=dict)  # of each layer's output, from 0 to 1


def compare(good: Sequence[Examined], bad: Sequence[Examined]) -> Comparison:
    """The models in the order in which the probe used them."""
    comparisons = list(map(_compare_one, good, bad))
    telling = (
        c for wanted in ("parting", "obstacle", "gaps") for c in comparisons if getattr(c, wanted)
    )
    return next(telling, Comparison())


def _compare_one(good: Examined, bad: Examined) -> Comparison:
    earlier = {layer.key: layer for layer in good.layers}
    pairs = [(earlier[layer.key], layer) for layer in bad.layers if layer.key in earlier]
    gaps = {
        new.name: min(1, max(_gap(old.inference, new.inference), _gap(old.training, new.training)))
        for old, new in pairs
    }
    weighted = [{layer.key for layer in side.layers if layer.shapes} for side in (good, bad)]
    if weighted[0] != weighted[1]:
        obstacle = good.obstacle or bad.obstacle or "the two versions build other layers"
        return Comparison(obstacle=obstacle)
    same_batch = not _differ(good.batch, bad.batch)
    found = chain(_in_layers(pairs, same_batch), _in_model(good, bad, pairs) if same_batch else ())
    obstacle = "" if same_batch else "the two versions get other batches from the probe"
    return Comparison(next(found, None), obstacle or bad.obstacle or good.obstacle, gaps)


def _in_layers(pairs: Pairs, same_batch: bool) -> Iterator[Parting]:
    """A setting counts only in a layer that then behaves otherwise: it may be a mere spelling."""
    for old, new in pairs:
        if old.shapes != new.shapes:
            yield from _settings(old, new)
            yield Parting("weights", new, "shapes", old.shapes, new.shapes)
        if _differ(old.loaded, new.loaded):
            yield Parting("weights", new, "values")
    if same_batch or _takes_no_indices(pairs):
        for mode in ("inference", "training"):
            for old, new in pairs:
                before = getattr(old, mode)
                after = getattr(new, mode)
                if _differ(before, after):
                    yield from _settings(old, new)
                    yield Parting("output", new, mode, *_shapes_or_gap(before, after))


def _takes_no_indices(pairs: Pairs) -> bool:
    """Only then do other batches compare: noise replaces fractions, but not whole numbers."""
    return not any(
        re.search("Embedding|Lookup|Encoding|Vectorization|Hashing", new.kind) for _, new in pairs
    )


def _in_model(good: Examined, bad: Examined, pairs: Pairs) -> Iterator[Parting]:
    if _differ(good.outputs, bad.outputs):
        yield Parting("output", None, "inference", *_shapes_or_gap(good.outputs, bad.outputs))
    scores = [name for name in bad.scores if _differ(good.scores.get(name), bad.scores[name])]

    def score(stage: Stage, name: str) -> Parting:
        return Parting(
            stage, None, name, *(side.scores[name][0].numbers[0] for side in (good, bad))
        )

    is_only_reported_otherwise = good.loss and bad.loss and not _differ(good.loss, bad.loss)
    if "loss" in scores and not is_only_reported_otherwise:
        yield score("loss", "loss")
    yield from _in_updates(pairs)
    yield from (score("metric", name) for name in scores)
    yield from _in_states(good, bad)


def _in_updates(pairs: Pairs) -> Iterator[Parting]:
    updates = [
        (new, before.numbers, after.numbers)
        for old, new in pairs
        for before, after in zip(old.update or (), new.update or (), strict=False)
    ]
    usual = median([_size(before) for _, before, _ in updates if any(before)] or [0])
    for layer, before, after in updates:
        differences = [abs(a - b) for a, b in zip(before, after, strict=False)]
        rounding = _UPDATE_ROUNDING * max(usual, _size(before), _size(after))
        if differences and not median(differences) <= rounding:  # a NaN is a difference too
            yield Parting("update", layer, "", _size(before), _size(after))


def _in_states(good: Examined, bad: Examined) -> Iterator[Parting]:
    for name, after in bad.states.items():
        before = good.states.get(name, ())
        have_same_shapes = [array.shape for array in before] == [array.shape for array in after]
        if have_same_shapes and _differ(before, after):
            was = _size([number for array in before for number in array.numbers])
            now = _size([number for array in after for number in array.numbers])
            yield Parting("metric", None, f"the state of {name}", was, now)


def _settings(old: ExaminedLayer, new: ExaminedLayer) -> Iterator[Parting]:
    def walk(before: Any, after: Any, name: str) -> Iterator[Parting]:
        if isinstance(before, dict) and isinstance(after, dict):
            for key in (key for key in after if key in before):
                yield from walk(before[key], after[key], key)
        elif _spelled(name, before, new.rank) != _spelled(name, after, new.rank):
            yield Parting("config", new, name, before, after)

    return walk(old.config, new.config, "")


def _spelled(name: str, value: Any, rank: int) -> object:
    if isinstance(value, list):
        items = [_spelled(name, item, rank) for item in value]
        return items[0] if items and items.count(items[0]) == len(items) else items or None
    if "axis" in name and isinstance(value, int) and rank:
        return value % rank
    if isinstance(value, dict):  # one version writes a function as its name, another as an object
        return _spelled(
            name,
            value.get("config")
            if isinstance(value.get("config"), str)
            else value.get("class_name"),
            rank,
        )
    return _SYNONYMS.get(value.lower(), value.lower()) if isinstance(value, str) else value or None


def _size(numbers: Sequence[float]) -> float:
    return math.sqrt(fmean([number * number for number in numbers] or [0]))


def _gap(before: Summaries, after: Summaries) -> float:
    """The largest difference, as a share of the arrays' size."""
    if before is None or after is None:
        return 0
    if [statement.shape for statement in before] != [statement.shape for statement in after]:
        return math.inf
    gaps = [0.0]
    for one, other in zip(before, after, strict=True):
        both = list(zip(one.numbers, other.numbers, strict=False))
        if any(str(a) != str(b) for a, b in both if not math.isfinite(a - b)):
            return math.inf
        finite = [(a, b) for a, b in both if math.isfinite(a - b)]
        size = max(_size([a for a, _ in finite]), _size([b for _, b in finite]), 1e-6)
        gaps += [abs(a - b) / size for a, b in finite]
    return max(gaps)


def _differ(before: Summaries, after: Summaries) -> bool:
    is_coarse = any(array.is_coarse for array in (*(before or ()), *(after or ())))
    return _gap(before, after) > (_HALF_PRECISION if is_coarse else _ROUNDING)


def _shapes_or_gap(before: Summaries, after: Summaries) -> tuple[object, object]:
    shapes = [[array.shape for array in side or ()] for side in (before, after)]
    return (shapes[0], shapes[1]) if shapes[0] != shapes[1] else (None, _gap(before, after))
