"""Runs drafts of a reproducer on the two sides of a culprit, and judges them."""

import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial

from kbisect.agent.hooks.statements import last_of
from kbisect.model.events import Notice
from kbisect.model.observation import FIRST_SEED, Limits, Observation, Sign
from kbisect.model.privacy import scrub
from kbisect.model.target import Target
from kbisect.model.units import plural
from kbisect.session.catalog import Catalog
from kbisect.session.parts import Session
from kbisect.session.tester import Condition, Request
from kbisect.shrink import checks, drafts, layout
from kbisect.shrink.checks import Check
from kbisect.shrink.code import Body
from kbisect.shrink.drafts import Draft
from kbisect.store.inputs import files_read
from kbisect.store.results import REPRODUCER
from kbisect.symptoms import bounds, failures
from kbisect.workflow.endings import Searched
from kbisect.workflow.evidence import sides_of

_OTHER_SEED = 7919  # a reproducer that is run by hand gets none from kbisect
_SAME_WORDS = 0.7  # the names in a message change as a draft shrinks


@dataclass(frozen=True)
class Kept:
    """A draft that told the two sides apart."""

    draft: Draft
    check: Check | None
    reads: list[str]


@dataclass
class Trials:
    """What all drafts of one reproducer are held against."""

    session: Session
    searched: Searched
    clean: Target  # the side without the symptom
    affected: Target
    usual: dict[Target, Observation]  # what the user's probe did on each
    sign: Sign
    setting: layout.Setting
    runs: int = 0
    _tried: dict[tuple[str, bool], Kept | None] = field(default_factory=dict)

    @classmethod
    def of(cls, searched: Searched, catalog: Catalog, session: Session) -> "Trials | None":
        """None if no script could check for this symptom."""
        symptom = searched.symptom
        clean, affected = sides_of(searched, catalog)
        usual = {}
        for side in (clean, affected):
            alike = searched.runs_at(side.id, session.pool.records())
            judged = (run for run in alike if symptom.judge(run) and run.lines is not None)
            usual[side] = (
                min(judged, key=lambda run: run.seed or 0, default=None)
                or (session.pool.observe([Request.judged(side, "explain", symptom)])[0])
            )
        run = usual[clean if symptom.is_absence else affected]
        if not (sign := symptom.sign(run)):
            return None
        module = run.package or catalog.project.module
        setting = layout.setting_of(run, sign, module, searched.certainty.seed)
        return cls(session, searched, clean, affected, usual, sign, setting)

    @property
    def _showing(self) -> Target:
        return self.clean if self.sign.at_good else self.affected

    def drafts(self) -> Iterator[Draft]:
        session, symptom, usual = self.session, self.searched.symptom, self.usual[self._showing]
        session.notes(Notice(f"Recording what the probe does at {self._showing.name}."))
        own = {
            f"./{os.path.relpath(path, session.options.cwd)}" for path in session.here.probe.sources
        }
        data = set(files_read(usual)) - own
        following = Condition("recorded", record="with data" if data else "without data")
        only = (symptom.test,) if symptom.test else ()
        request = Request(self._showing, "explain", symptom.limits, seed=usual.seed)
        (recorded,) = session.pool.observe([replace(request, condition=following, only=only)])
        self.runs += 1
        return drafts.drafts(session.here.probe, symptom.test, self.sign, recorded, self._prints())

    def _prints(self) -> list[tuple[str, int]]:
        """The statements whose output differs between the sides, or only the symptom's own."""
        printed: dict[str, list[list[str]]] = defaultdict(lambda: [[], []])
        for index, run in enumerate(self.usual.values()):
            for line, statement in zip(run.lines or (), run.printed_at or (), strict=False):
                if statement:
                    printed[statement][index].append(line)
        differing = [statement for statement, (one, other) in printed.items() if one != other]
        named = [each for each in differing if each in self.searched.symptom.place.statements]
        return list(dict.fromkeys(map(last_of, named or differing)))

    def attempt(self, draft: Draft) -> Kept | None:
        key = layout.for_trial(draft.body, self.setting), draft.stands_alone
        if key not in self._tried:
            self._tried[key] = self._attempt(draft, key[0])
        return self._tried[key]

    def _attempt(self, draft: Draft, text: str) -> Kept | None:
        """The side that has to show something runs first, since most edits fail there."""
        shown = self._run(text, draft, self._showing)
        if not (shown.exit_code == 0 if draft.observes else self._is_same_bug(shown, self.sign)):
            return None
        if draft.stands_alone and files_read(shown):
            return None
        other = self._run(text, draft, self.affected if self.sign.at_good else self.clean)
        if other.exit_code != 0:
            return None
        reads = (
            [] if draft.stands_alone else files_read(shown) or files_read(self.usual[self.clean])
        )
        if not draft.observes:
            return Kept(draft, None, reads)
        good, bad = (shown, other) if self.sign.at_good else (other, shown)
        found = checks.telling_apart(good.observed, bad.observed, nan=self.sign.kind == "nan")
        return Kept(draft, found[0], reads) if found else None

    def _is_same_bug(self, run: Observation, sign: Sign) -> bool:
        usual = self.usual[self._showing]
        error = next((test.error for test in run.tests.values() if test.error), run.error)
        if not run.failed:
            return False
        if sign.kind == "hangs":
            return "Timeout (" in run.tail
        if sign.kind == "warns":
            return bool(error and sign.text.startswith(error.type))
        if not (error and sign.error):
            return (error, run.signal, run.exit_code) == (sign.error, usual.signal, usual.exit_code)
        if error.type != sign.error.type:
            return False
        return error.type == "AssertionError" or failures.alike(
            error.message, sign.error.message, _SAME_WORDS
        )

    def _run(self, text: str, draft: Draft, target: Target, whole: bool = False) -> Observation:
        probe = self.session.here.probe
        variant = probe.variant(REPRODUCER, scrub(text, probe.secrets), draft.stands_alone)
        limits = Limits(
            timeout=3 * bounds.hang_timeout(max(self.usual.values(), key=lambda run: run.seconds))
        )
        seed = _OTHER_SEED if whole else FIRST_SEED
        request = Request(target, "shrink", limits, plain=whole, seed=seed, probe=variant)
        self.runs += 1
        return self.session.pool.observe([request])[0]

    def final_body(self, kept: Kept) -> Body:
        if self.sign.at_good and not kept.check:
            kind = self.sign.error.type if self.sign.error else self.sign.text.partition(":")[0]
            return drafts.expecting_error(kept.draft.body, kind)
        return kept.draft.body

    def script(self, kept: Kept) -> str:
        remark = f"This passes at {self.clean.name}, and fails at {self.affected.name}."
        text = layout.as_script(self.final_body(kept), kept.check, self.setting, remark)
        return scrub(text, self.session.here.probe.secrets)

    def lines(self, kept: Kept) -> int:
        return self.script(kept).count("\n")

    def announce(self, kept: Kept) -> None:
        self.session.notes(
            Notice(f"{self.lines(kept)} lines show it, after {plural(self.runs, 'run')}.")
        )

    def passes_whole(self, kept: Kept) -> bool:
        return self._tells_apart(kept, self.clean, self.affected)

    def fits_ends(self, kept: Kept) -> bool:
        ends = self.searched.ends
        return self._tells_apart(kept, ends.good, ends.bad)

    def _tells_apart(self, kept: Kept, good: Target, bad: Target) -> bool:
        run = partial(self._run, self.script(kept), kept.draft, whole=True)
        if run(good).exit_code != 0:
            return False
        failing = run(bad)
        if kept.check or self.sign.at_good:
            return failing.failed
        at_end = (
            self.searched.symptom.sign(self.searched.ends.bad_run) if bad != self.affected else None
        )
        return any(self._is_same_bug(failing, sign) for sign in (self.sign, at_end) if sign)
