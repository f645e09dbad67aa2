"""Runs the probe at each of some versions, with no search."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise

from kbisect.core.preparation import brief_of, set_up
from kbisect.model.errors import OutOfTime
from kbisect.model.events import Emit
from kbisect.model.observation import FIRST_SEED, Observation
from kbisect.model.options import Options
from kbisect.model.target import Target
from kbisect.session.catalog import open_catalog
from kbisect.session.parts import open_session
from kbisect.session.tester import Request
from kbisect.store.folder import location
from kbisect.symptoms import bounds
from kbisect.symptoms.base import BadIf, at_face_value
from kbisect.symptoms.candidates import Candidate
from kbisect.symptoms.differences import candidates


@dataclass(frozen=True)
class Checked:
    """A run of each version."""

    runs: list[tuple[Target, Observation]]
    wanted: BadIf
    twice: list[Observation]  # two runs of one version, or none


def differences(old: Observation, new: Observation) -> list[Candidate]:
    """Compares one run of each of two versions, made with the same seed."""
    return [each for each in candidates(old, new, new.limits) if each.weight.is_notable]


def _first_unlike(runs: Sequence[Observation], wanted: BadIf) -> int | None:
    """The index of the first passing run whose output differs from that of the one before."""
    passing = [n for n, run in enumerate(runs) if at_face_value(run).value == "good"]
    pairs = pairwise(passing) if wanted.any_output else ()
    return next((new for old, new in pairs if differences(runs[old], runs[new])), None)


def check(options: Options, refs: Sequence[str], show: Emit) -> Checked:
    """Runs as many of the versions as the budget allows."""
    options.check()
    with open_session(options, location(options, "check"), show) as session:
        wanted, pool = session.wanted, session.pool
        catalog = open_catalog(session.builder, session.journal, show)
        targets = [catalog.pin(ref) for ref in refs]
        limits = wanted.watching(brief_of(session).limits)
        # With no good end to compare with, only a NaN loss is sure to be the symptom.
        limits = replace(limits, nan=limits.nan and "^loss$", stall=None)
        requests = [
            Request(
                t,
                "search",
                limits,
                plain=True,
                timed=wanted.timed,
                supply=True,
                values=not wanted.timed,
                seed=FIRST_SEED,
            )
            for t in targets
        ]
        twice: list[Observation] = []
        with suppress(OutOfTime):
            set_up(session, targets[0])
            if wanted.needs_timeout and limits.timeout is None:
                limits = replace(limits, timeout=bounds.hang_timeout(pool.observe(requests[:1])[0]))
                requests[1:] = [replace(request, limits=limits) for request in requests[1:]]
            runs = pool.observe(list(dict.fromkeys(requests)))
            if sample := _first_unlike(runs, wanted):  # a second run shows what is only noise
                twice = pool.observe([list(dict.fromkeys(requests))[sample]] * 2)
        records = (next(filter(request.met_by, pool.records()), None) for request in requests)
        done = [(t, r.run) for t, r in zip(targets, records, strict=True) if r]
        return Checked(done, wanted, twice)
