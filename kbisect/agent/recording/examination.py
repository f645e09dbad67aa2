"""Puts a model through the same steps in any version of Keras, and sums up what each gives.

Two runs need not talk to each other: the weights, and each layer's input, come from `noise`.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
import itertools
import math
import re
import sys
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Dict, NamedTuple

from .summaries import leaves, mapped, noise, summaries

_NO_SETTINGS = re.compile(
    r"name|module|registered_name|seed|build_config|shared_object_id|.*_initializer|autocast"
)
_SOURCES_OF_DRAWS = {"seed", "generator", "seed_generator", "_random_generator"}
_STEPS = 3  # some faults of a metric show only as its state builds up
Facts = Dict[str, Any]


class Unit:
    """A layer that is no model, with all that it holds."""

    def __init__(self, layer: Any, key: str) -> None:
        self.layer = layer
        self.key = key
        self._call = layer.call
        self.facts: Facts = {"key": key, "name": layer.name, "kind": type(layer).__name__}
        self.draws_in: set[str] = set()

    def describe(self, loaded: list[Facts] | None) -> None:
        self.facts.update(
            loaded=loaded, shapes=[list(weight.shape) for weight in self.layer.weights]
        )
        with suppress(Exception):
            config = _plain(self.layer.get_config())
            parameters = inspect.signature(type(self.layer).__init__).parameters
            self.facts["config"] = config
            self.facts["defaults"] = [
                n for n in config if n in parameters and parameters[n].default == config[n]
            ]

    def give_weights(self) -> None:
        for number, weight in enumerate(self.layer.weights):
            if "float" in str(weight.dtype):
                shape = tuple(weight.shape)
                values = noise(shape, f"{self.key} {number}")
                if shape[1:]:
                    values /= math.sqrt(max(1, math.prod(shape[:-1])))
                else:
                    is_factor = re.search("gamma|variance|scale", weight.name)
                    values = values / 10 + (1 if is_factor else 0)
                weight.assign(values.astype(getattr(weight.dtype, "name", weight.dtype)))

    def divert(self, through: Callable[..., Any] | None) -> None:
        """`through` gets this unit and the arguments, in place of the layer's own `call`."""
        call = functools.partial(through, self) if through else self._call
        wrapper = functools.wraps(self._call)(lambda *args, **kwargs: call(*args, **kwargs))
        object.__setattr__(self.layer, "call", wrapper if through else self._call)

    def on_noise(self, stage: str, *args: Any, **kwargs: Any) -> Any:
        if stage in self.facts:  # a layer that is used twice
            return self._call(*args, **kwargs)

        def call() -> Any:
            """Makes new inputs each time, since a layer may take the mask off them."""
            names = (f"{self.key} input {number}" for number in itertools.count())
            return self._call(*mapped(lambda each: _as_noise(each, next(names)), args), **kwargs)

        output = call()
        self.facts[stage] = summaries(output)
        self.facts["rank"] = len(getattr(next(iter(leaves(args)), None), "shape", ()))
        repeats = (str(summaries(call())) for _ in range(2))
        if self._may_draw and any(repeat != str(self.facts[stage]) for repeat in repeats):
            self.draws_in.add(stage)
            self.facts[stage] = [{**fact, "numbers": []} for fact in self.facts[stage]]
        return output

    @property
    def _may_draw(self) -> bool:
        parts = self.layer._flatten_layers()
        return any(_is_open(part) or _SOURCES_OF_DRAWS & set(vars(part)) for part in parts)

    def without_draws(self, *args: Any, **kwargs: Any) -> Any:
        if "training" in self.draws_in and "training" in inspect.signature(self._call).parameters:
            kwargs["training"] = False
        return self._call(*args, **kwargs)


def _is_open(layer: Any) -> bool:
    """Whether the layer runs code that is not Keras's own."""
    kind = type(layer)
    return "Lambda" in kind.__name__ or not kind.__module__.startswith(("keras.", "tf_keras."))


def _as_noise(tensor: Any, name: str) -> Any:
    """Whole numbers stay, since they may be indices."""
    if "float" not in str(getattr(tensor, "dtype", "")) or not hasattr(tensor, "shape"):
        return tensor
    replaced = _like(tensor, noise(tensor.shape, name))
    with suppress(AttributeError):
        replaced._keras_mask = tensor._keras_mask
    return replaced


def _like(tensor: Any, values: Any) -> Any:
    if hasattr(tensor, "new_tensor"):
        return tensor.new_tensor(values)
    if type(tensor).__module__.startswith("tensorflow"):
        return sys.modules["tensorflow"].cast(values, tensor.dtype)
    is_jax = type(tensor).__module__.startswith("jax")
    return sys.modules["jax.numpy" if is_jax else "numpy"].asarray(values, tensor.dtype)


def _plain(config: Any) -> Any:
    """Without what only names things, and in the types of JSON."""
    if isinstance(config, dict):
        if "Policy" in str(config.get("class_name")):
            return config["config"].get("name")
        return {str(k): _plain(v) for k, v in config.items() if not _NO_SETTINGS.fullmatch(str(k))}
    if isinstance(config, (list, tuple)):
        return [_plain(item) for item in config[:20]]
    return config if isinstance(config, (str, int, float, type(None))) else type(config).__name__


def units_of(model: Any) -> list[Unit]:
    """Each is known by its class and its turn, since made-up names differ between versions."""
    counts: Counter[str] = Counter()
    found: dict[int, Unit] = {}

    def visit(layer: Any) -> None:
        kind = type(layer).__name__
        if hasattr(layer, "fit") and layer.layers:
            for each in layer.layers:
                visit(each)
        elif kind != "InputLayer" and id(layer) not in found:
            counts[kind] += 1
            found[id(layer)] = Unit(layer, f"{kind} {counts[kind]}")

    visit(model)
    return list(found.values())


def examine(model: Any, batch: Batch, trains: bool, loaded: dict[int, list[Facts]]) -> Facts:
    """`loaded` has the weights that came from a file, by layer. The others are replaced."""
    facts: Facts = {"batch": summaries([batch.x, batch.y]), "layers": []}
    units: list[Unit] = []
    try:
        if not model.built:
            model(batch.x)
        units = units_of(model)
        facts["layers"] = [unit.facts for unit in units]
        for unit in units:
            unit.describe(loaded.get(id(unit.layer)))
            if id(unit.layer) not in loaded:
                unit.give_weights()
        _forward(model, batch, units, "inference")
        if any(unit.draws_in for unit in units):
            facts["obstacle"] = "the model draws random numbers even outside training"
            return facts
        for unit in units:
            unit.divert(None)
        outputs = model(batch.x, training=False)
        facts["outputs"] = summaries(outputs)
        if batch.y is not None and getattr(model, "optimizer", None) is not None:
            _scores(model, batch, facts)
            with suppress(Exception):  # a model with its own `train_step` may have none
                loss = model.compute_loss(batch.x, batch.y, outputs, batch.sample_weight)
                facts["loss"] = summaries(loss)
        if trains:
            _update(model, batch, units)
    except Exception as error:
        facts["obstacle"] = f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"
    finally:
        for unit in units:
            unit.divert(None)
    return facts


def _forward(model: Any, batch: Batch, units: list[Unit], stage: str) -> None:
    for unit in units:
        unit.divert(lambda own, *args, **kwargs: own.on_noise(stage, *args, **kwargs))
    torch = sys.modules.get("torch")
    with torch.no_grad() if torch else contextlib.nullcontext():
        model(batch.x, training=stage == "training")


def _scores(model: Any, batch: Batch, facts: Facts) -> None:
    np = sys.modules["numpy"]
    x, y, weights = mapped(
        lambda a: a if a is None else np.concatenate([a] * _STEPS),
        [batch.x, batch.y, batch.sample_weight],
    )
    scores = model.evaluate(x, y, batch.rows, verbose=0, sample_weight=weights, return_dict=True)
    facts["scores"] = {
        name: summaries(np.asarray(value))
        for name, value in scores.items()
        if not isinstance(value, dict)
    }
    metrics = [
        inner for outer in model.metrics for inner in getattr(outer, "metrics", None) or [outer]
    ]
    facts["states"] = {
        m.name: summaries([v.numpy() for v in m.variables])
        for m in metrics
        if not m.name.endswith("loss")
    }


def _update(model: Any, batch: Batch, units: list[Unit]) -> None:
    before = [unit.layer.get_weights() for unit in units]
    # Under a strategy, only `fit` may call a layer that updates its own state.
    with suppress(Exception):
        _forward(model, batch, units, "training")
    for unit, weights in zip(units, before):
        unit.divert(Unit.without_draws if unit.draws_in else None)
        unit.layer.set_weights(weights)
    model.fit(
        batch.x,
        batch.y,
        batch.rows,
        verbose=0,
        shuffle=False,
        sample_weight=batch.sample_weight,
        **batch.more,
    )
    for unit, weights in zip(units, before):
        changes = zip(unit.layer.get_weights(), weights)
        unit.facts["update"] = summaries(
            [new - old for new, old in changes if old.dtype.kind == "f"]
        )


class Batch(NamedTuple):
    """The first rows of what the probe gave its model."""

    x: Any
    y: Any
    sample_weight: Any
    rows: int
    more: Facts  # further arguments of `fit`
