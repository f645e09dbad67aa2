"""`--bad-if error`, and the failure that the bad end shows by itself."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from kbisect.model.observation import Limits, Observation, Raised, Sign, Verdict
from kbisect.symptoms import failures
from kbisect.symptoms.base import BadIf, Symptom, if_shown
from kbisect.symptoms.places import place_of


class IfError(BadIf):
    """Asks for any failure."""

    usage = "error"

    def derive(self, good: Observation, bad: Observation, limits: Limits) -> Symptom | None:
        ignored = () if bad.failed else new_errors(bad.ignored, good.ignored)
        if ignored:
            return Survived(
                description=failures.error_text(ignored[0]),
                limits=limits,
                like=ignored[0],
                usual=good.ignored + good.caught,
                place=place_of(ignored[0]),
                any_other_is_bad=True,
            )
        return if_shown(Failure(description="any failure", limits=limits, tolerated=(bad,)), bad)


@dataclass(frozen=True, kw_only=True)
class Failure(Symptom):
    """The probe ends with an exception, a signal or an exit status."""

    like: Observation | None = None  # None accepts any failure
    in_imports: bool = True  # also one of a package that cannot be imported
    any_words: bool = False
    usual: tuple[Raised, ...] = ()  # errors that the other end catches too

    def in_any_words(self) -> Symptom:
        return replace(self, any_words=True)

    def sign(self, run: Observation) -> Sign | None:
        return Sign("raises", with_cause(run, self.usual).error)

    def fails_at_place(self, run: Observation) -> bool:
        return super().fails_at_place(with_cause(run, self.usual))

    def between_mixes(self) -> Symptom:
        return replace(self, in_imports=False)

    def shown(self, run: Observation) -> str | None:
        run = with_cause(run, self.usual)
        if self.like:
            counts = failures.same_failure(run, self.like)
            if self.any_words and self.fails_at_place(run) and run.error and self.like.error:
                counts |= run.error.type == self.like.error.type
        else:
            counts = run.failed and not failures.out_of_gpu_memory(run.error)
            counts &= self.in_imports or not _while_importing(run.error)
            counts |= any(failures.same_failure(run, end) for end in self.tolerated)
        return failures.happened(run) if counts else None

    def judge(self, run: Observation) -> Verdict | None:
        run = with_cause(run, self.usual)
        verdict = super().judge(run)
        if verdict and verdict.value == "skip" and not verdict.otherwise and self._got_past(run):
            return Verdict("good", f"passes that line, and later: {verdict.detail}")
        return verdict

    def unlike_good(self, good: Observation, run: Observation) -> BadIf | None:
        return _IfSameFailure() if self._got_past(run) else None

    def _got_past(self, run: Observation) -> bool:
        earlier = self.like and self.like.error
        return bool(run.failed and run.error and earlier and failures.got_past(run.error, earlier))


def _while_importing(error: Raised | None) -> bool:
    in_module = error and any(f.function == "<module>" and not f.mine for f in error.frames)
    return bool(in_module or (error and error.type == "ModuleNotFoundError"))


class _IfSameFailure(BadIf):
    """Asks for the bad end's own failure."""

    def derive(self, good: Observation, bad: Observation, limits: Limits) -> Symptom | None:
        return own_failure(bad, good, limits)


def with_cause(run: Observation, usual: Sequence[Raised]) -> Observation:
    """A run that ends with a bare exit status is known by the last error that it caught."""
    if not run.failed or run.error or run.signal:
        return run
    causes = new_errors(run.caught, usual)
    return replace(run, error=causes[-1]) if causes else run


def own_failure(run: Observation, other_end: Observation, limits: Limits) -> Symptom | None:
    usual = () if other_end.failed else other_end.caught
    run = with_cause(run, usual)
    failure = Failure(
        description=failures.happened(run),
        limits=limits,
        like=run,
        place=place_of(run.error),
        usual=usual,
    )
    return if_shown(failure, run)


def new_errors(errors: Sequence[Raised], usual: Sequence[Raised]) -> list[Raised]:
    return [e for e in errors if not any(failures.same_kind_and_place(e, old) for old in usual)]


@dataclass(frozen=True, kw_only=True)
class Survived(Symptom):
    """An error that does not end the probe: it is caught and printed, or in a shell line."""

    like: Raised
    usual: tuple[Raised, ...]  # those of the other end
    cleared_by: frozenset[str] = frozenset()  # the statements that print only without it
    any_words: bool = False

    def in_any_words(self) -> Symptom:
        return replace(self, any_words=True)

    def can_judge(self, run: Observation) -> bool:
        return run.lines is not None

    def shown(self, run: Observation) -> str | None:
        is_same = failures.same_kind_and_place if self.any_words else failures.same_error
        same = (error for error in run.caught + run.ignored if is_same(error, self.like))
        return next(map(failures.error_text, same), None)

    def sign(self, run: Observation) -> Sign | None:
        errors = (e for e in run.caught + run.ignored if self.place.meets(place_of(e)))
        return Sign("raises", next(errors, self.like))

    def blind(self, run: Observation) -> str | None:
        got_through = self.cleared_by and self.cleared_by <= set(run.printed_at or ())
        others = [] if got_through or self.otherwise(run) else self._new(run, at_place=False)
        hiding = (error for error in others if not _elsewhere(error, self.like))
        return next(map(failures.error_text, hiding), None)

    def otherwise(self, run: Observation) -> str | None:
        return next(map(failures.error_text, self._new(run, at_place=True)), None)

    def _new(self, run: Observation, at_place: bool) -> list[Raised]:
        errors = [e for e in run.caught + run.ignored if self.place.meets(place_of(e)) == at_place]
        if at_place:
            return [e for e in errors if not any(failures.same_error(e, old) for old in self.usual)]
        return new_errors(errors, self.usual)


def _elsewhere(error: Raised, like: Raised) -> bool:
    """Whether it comes from another statement of the script, and so cannot stand in the way."""
    first = [next(((f.file, f.line) for f in e.frames if f.mine), None) for e in (error, like)]
    return None not in first and first[0] != first[1] and not failures.got_past(like, error)


def errors_before(symptom: Symptom, run: Observation) -> str | None:
    """A caught error that may have kept the run from the symptom's place."""
    usual = [error for end in symptom.tolerated for error in end.caught + end.ignored]
    errors = new_errors(run.caught + run.ignored, usual)
    if any(symptom.place.meets(place_of(error)) for error in errors):
        return None
    return next(map(failures.error_text, errors), None)
