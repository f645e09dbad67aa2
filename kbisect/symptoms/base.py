"""What every kind of symptom provides."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar

from kbisect.model.observation import Judgement, Limits, Observation, Sign, Verdict
from kbisect.symptoms import failures, startup
from kbisect.symptoms.places import Place, place_of


def at_face_value(run: Observation) -> Verdict:
    """The verdict on a run while there is no symptom to judge it by."""
    detail = failures.happened(run)
    if run.untestable or run.stopped == "stall":
        return Verdict("skip", detail)
    return Verdict("bad" if run.failed or run.stopped in ("timeout", "symptom") else "good", detail)


@dataclass(frozen=True, kw_only=True)
class Symptom:
    """What the bad end shows and the good end does not."""

    description: str
    limits: Limits
    tolerated: tuple[Observation, ...] = ()  # failures of the ends that are beside the point
    timed: bool = False  # its runs need the machine to themselves
    test: str = ""  # the one test that it is about
    place: Place = field(default=Place())  # where a run may behave in a third way
    finds_start: bool = False  # the search is for where this form began, so another form is good
    any_other_is_bad: bool = False  # every other form counts as this one
    seed: int | None = None  # the only one under which runs compare
    draws: str = ""  # what they must have drawn from that seed
    effort: ClassVar[float] = 0  # what judging one run costs a person, in seconds
    is_absence: ClassVar[bool] = False  # the bad end lacks something, such as the error of a check
    may_be_guessed: ClassVar[bool] = True  # from the first steps of training
    reads_one_value: ClassVar[bool] = False  # it ignores the rest of its statement's output
    depends_on_seed: ClassVar[bool] = False  # it may change with the seed, as lines and numbers do

    @property
    def curve(self) -> str | None:
        """The logged value whose course shows it."""
        return None

    def between_mixes(self) -> "Symptom":
        """This symptom as it is judged where any package may have another version."""
        return self

    @property
    def unsteady(self) -> bool:
        """Whether it is a matter of timing or of noise by its nature."""
        return False

    def can_judge(self, run: Observation) -> bool:
        """Whether the run was made in a way that could have shown it."""
        return True

    def shown(self, run: Observation) -> str | None:
        """How the run shows the symptom, if it does."""
        return None

    def sign(self, run: Observation) -> Sign | None:
        """What a reproducer must check to see what this run shows. None if no script could."""
        return None

    def unlike_good(self, good: Observation, run: Observation) -> "BadIf | None":
        """What to look for next, if a run that was judged good is still not like the good end."""
        return None

    def blind(self, run: Observation) -> str | None:
        """Why a run without the symptom does not show its absence either."""
        return None

    def otherwise(self, run: Observation) -> str | None:
        """How a run that did not fail, and lacks the symptom, is not like the good end either."""
        return None

    def repeats_an_end(self, run: Observation) -> bool:
        """Whether it gives just what an end gave, so that it cannot matter what it drew."""
        return False

    def fails_at_place(self, run: Observation) -> bool:
        is_ours = run.failed and not (startup.mismatched_module(run) or startup.missing_module(run))
        return is_ours and self.place.meets(place_of(run.error))

    def form_in(self, run: Observation) -> "Symptom | None":
        """The third way in which this run behaves, if it is one of this symptom's own kind."""
        return None

    def in_any_words(self) -> "Symptom":
        """This symptom, but also shown by the same error with another message."""
        return self

    def third(self, detail: str) -> Verdict:
        """The verdict on a run that got to the place, and did as neither end does there."""
        if self.any_other_is_bad:
            return Verdict("bad", detail)
        return Verdict("skip", detail, otherwise=True)

    def verdict_on(self, run: Observation) -> Judgement | None:
        verdict = self.judge(run)
        return verdict.value if verdict else None

    def judge_or_guess(self, run: Observation) -> Verdict | None:
        if run.guess and run.guessed_for == self.description:
            return Verdict(run.guess, failures.happened(run))
        return self.judge(run)

    def judge(self, run: Observation) -> Verdict | None:
        """None if the run says nothing about this symptom and must be made again."""
        if run.untestable:
            return Verdict("skip", failures.happened(run))
        if run.guess or run.overshot(self.limits) or not self.can_judge(run):
            return None
        if self.seed and run.seed != self.seed:
            return None
        if self.draws not in ("", run.draws) and not (run.failed or self.repeats_an_end(run)):
            return Verdict("skip", "draws other random numbers")
        detail = self.shown(run)
        if detail:
            return Verdict("bad", detail)
        if failures.out_of_gpu_memory(run.error) or not run.covers(self.limits):
            return None
        return self._judge_without_it(run)

    def _judge_without_it(self, run: Observation) -> Verdict:
        """A run that lacks the symptom is good only if it got far enough to show it."""
        as_ends = any(failures.same_failure(run, end) for end in self.tolerated)
        if run.stopped not in (None, "steps") or (run.failed and not as_ends):
            detail = failures.happened(run)
            if self.fails_at_place(run):
                return self.third(detail)
            return Verdict("skip", detail)
        obstacle = self.blind(run)
        if obstacle:
            return Verdict("skip", obstacle)
        other_form = self.otherwise(run)
        if other_form:
            return self.third(other_form)
        return Verdict("good", failures.happened(run))


@dataclass(frozen=True)
class BadIf:
    """A kind of symptom that the user asks for. The ends' runs turn it into a `Symptom`."""

    usage: ClassVar[str] = ""  # as typed after --bad-if
    needs_timeout: ClassVar[bool] = False
    by_person: ClassVar[bool] = False  # who gives each verdict
    any_failure: ClassVar[bool] = False  # whatever goes wrong counts
    any_output: ClassVar[bool] = False  # whatever is printed differently counts
    is_relative: ClassVar[bool] = False  # it shows only beside a version that lacks it
    argument: str = ""

    @property
    def timed(self) -> bool:
        """Whether it measures the run itself."""
        return False

    def watching(self, limits: Limits, ignoring: Collection[str] = ()) -> Limits:
        """Limits that end a run once it shows this. `ignoring` names values that never count."""
        return limits

    def derive(self, good: Observation, bad: Observation, limits: Limits) -> Symptom | None:
        """The symptom, if the bad end shows it, whether or not the good end is free of it."""
        return None

    @classmethod
    def hints(cls, good: Observation, bad: Observation) -> list[tuple[str, str]]:
        """Differences of this kind between two passing runs, each with its `--bad-if`."""
        return []


@dataclass(frozen=True, kw_only=True)
class Lacks(Symptom):
    """The bad end lacks what the good end shows, such as the error of a check."""

    missing: Symptom
    is_absence = True
    may_be_guessed = False

    @classmethod
    def of(cls, missing: Symptom, description: str) -> "Lacks":
        return cls(description=description, limits=missing.limits, missing=missing.in_any_words())

    def sign(self, run: Observation) -> Sign | None:
        sign = self.missing.sign(run)
        return sign and replace(sign, at_good=True)

    def judge(self, run: Observation) -> Verdict | None:
        verdict = self.missing.judge(run)
        if verdict is None or verdict.value == "skip":
            return verdict
        return Verdict("good" if verdict.value == "bad" else "bad", verdict.detail)


@dataclass(frozen=True, kw_only=True)
class Forms(Symptom):
    """One place has behaved in several ways since it last behaved as at the good end."""

    forms: tuple[Symptom, ...]  # the bad end's first

    @classmethod
    def of(cls, forms: Sequence[Symptom]) -> "Forms":
        last = forms[0]
        return cls(
            description=last.description,
            limits=last.limits,
            test=last.test,
            place=last.place,
            seed=last.seed,
            forms=tuple(forms),
        )

    def sign(self, run: Observation) -> Sign | None:
        shown = (form for form in self.forms if form.verdict_on(run) == "bad")
        return next(shown, self.forms[0]).sign(run)

    def judge(self, run: Observation) -> Verdict | None:
        worst = {"bad": 0, None: 1, "skip": 2, "good": 3}
        verdicts = (form.judge(run) for form in self.forms)
        return min(verdicts, key=lambda verdict: worst[verdict.value if verdict else None])


def if_shown(symptom: Symptom, bad: Observation) -> Symptom | None:
    return symptom if symptom.shown(bad) else None
