"""A difference between one run of each end. Further runs tell whether it is chance."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from kbisect.model.observation import Limits, Observation
from kbisect.symptoms.base import Symptom
from kbisect.symptoms.places import Place
from kbisect.symptoms.quantity import Quantity, readings
from kbisect.symptoms.weight import Weight

Samples = tuple[list[Observation], list[Observation]]  # of the good end, and of the bad end


@dataclass(frozen=True)
class Candidate:
    """A symptom as it stands, or a quantity that may become one."""

    weight: Weight
    what: Symptom | Quantity
    topic: object  # of several noisy numbers on one topic, one is enough
    place: Place = field(default=Place())
    under_one_seed: bool = False

    @property
    def depends_on_seed(self) -> bool:
        return isinstance(self.what, Quantity) or self.what.depends_on_seed

    @property
    def is_fraction(self) -> bool:
        return isinstance(self.what, Quantity) and not self.what.is_whole

    def holds(self, samples: Samples) -> bool | None:
        """None if more runs are needed to tell."""
        what = self.what
        (good, bad) = samples
        if isinstance(what, Quantity):
            values = readings(what, good), readings(what, bad)
            return len(values[0] + values[1]) == len(good + bad) and what.apart(*values)
        verdicts = [verdict and verdict.value for verdict in map(what.judge, good + bad)]
        return verdicts == ["good"] * len(good) + ["bad"] * len(bad)

    def symptom(self, samples: Samples, limits: Limits) -> Symptom:
        return self.what.symptom(*samples, limits) if isinstance(self.what, Quantity) else self.what

    def change(self, old: Observation, new: Observation) -> str:
        """Describes the difference without calling either version good."""
        if isinstance(self.what, Quantity):
            return self.what.change(old, new)
        return self.what.description.replace("the good version", "that version")

    def spread(self, runs: Sequence[Observation]) -> str:
        """The range of its values in these runs, if it is a number."""
        return (
            self.what.spread(readings(self.what, runs)) if isinstance(self.what, Quantity) else ""
        )
