"""What a model did when it was put through fixed steps, as `agent/recording/` reports it."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Summary:
    """A few numbers that stand for an array. There are none if it is drawn at random."""

    shape: tuple[int, ...]
    numbers: tuple[float, ...]
    is_coarse: bool = False  # it has half precision


@dataclass(frozen=True)
class ExaminedLayer:
    """One layer. A step that did not reach it is None."""

    key: str  # its class and its number among the layers of that class
    name: str
    kind: str
    config: dict[str, Any] = field(default_factory=dict)
    defaults: tuple[str, ...] = ()  # the settings that have their default
    rank: int = 0  # of its input
    shapes: tuple[tuple[int, ...], ...] = ()  # of its weights
    loaded: tuple[Summary, ...] | None = None  # its weights, if they came from a file
    inference: tuple[Summary, ...] | None = None
    training: tuple[Summary, ...] | None = None
    update: tuple[Summary, ...] | None = None  # of its weights, in the first step


@dataclass(frozen=True)
class Examined:
    """One model."""

    layers: tuple[ExaminedLayer, ...] = ()
    batch: tuple[Summary, ...] = ()
    outputs: tuple[Summary, ...] | None = None
    loss: tuple[Summary, ...] | None = None  # before any metric has averaged it
    scores: dict[str, tuple[Summary, ...]] = field(default_factory=dict)  # of `evaluate`
    states: dict[str, tuple[Summary, ...]] = field(default_factory=dict)  # of its metrics
    obstacle: str = ""  # why the steps ended early
