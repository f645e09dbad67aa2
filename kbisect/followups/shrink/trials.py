"""Runs drafts of a reproducer on the two sides of a culprit, and judges them."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from kbisect.agent.hooks.statements import last_of
from kbisect.core.answer import Finding
from kbisect.core.evidence import works
from kbisect.followups.shrink import checks, drafts, layout
from kbisect.followups.shrink.checks import Check, Observed
from kbisect.followups.shrink.code import Body
from kbisect.followups.shrink.drafts import Draft
from kbisect.followups.shrink.recorded import HOOK, observed_in, recording_of
from kbisect.history.refs import as_version
from kbisect.model.events import Notice
from kbisect.model.observation import FIRST_SEED, Limits, Observation, Sign
from kbisect.model.privacy import scrub
from kbisect.model.target import Target
from kbisect.model.units import plural
from kbisect.projects import backends
from kbisect.session.opening import Session
from kbisect.session.tester import Condition, Request, Tester
from kbisect.store.inputs import files_read, variables_read
from kbisect.symptoms import bounds, failures

REPRODUCER = "reproducer.py"
_OTHER_SEED = 7919  # a reproducer that is run by hand gets none from kbisect
_SAME_WORDS = 0.7  # the names in a message change as a draft shrinks


@dataclass(frozen=True)
class Kept:
    """A draft that told the two sides apart."""

    draft: Draft
    check: Check | None
    reads: list[str]
    good: Observed = field(default_factory=dict)
    bad: Observed = field(default_factory=dict)


@dataclass
class Trials:
    """What all drafts of one reproducer are held against."""

    session: Session
    finding: Finding
    clean: Target  # the side without the symptom
    affected: Target
    usual: dict[Target, Observation]  # what the user's probe did on each
    sign: Sign
    setting: layout.Setting
    own_fault: str = ""  # what went wrong in recording the probe
    ran_without_bug: bool = False  # a draft with made-up data did
    _made: set[Request] = field(default_factory=set)
    _tried: dict[tuple[str, bool, str], Kept | None] = field(default_factory=dict)

    @classmethod
    def of(cls, finding: Finding, session: Session) -> "Trials | None":
        """None if no script could check for this symptom."""
        symptom = finding.symptom
        clean, affected = finding.sides
        usual = {side: _usual_run(finding, side, session.tester) for side in (clean, affected)}
        run = usual[clean if symptom.is_absence else affected]
        sign = symptom.sign(run)
        if not sign:
            return None
        module = run.package or session.catalog.project.module
        setting = layout.setting_of(run, sign, module, finding.certainty.seed)
        return cls(session, finding, clean, affected, usual, sign, setting)

    @property
    def runs(self) -> int:
        return len(self._made)

    @property
    def _showing(self) -> Target:
        return self.clean if self.sign.at_good else self.affected

    def drafts(self) -> Iterator[Draft]:
        session = self.session
        symptom = self.finding.symptom
        usual = self.usual[self._showing]
        session.notes(Notice(f"Recording what your script does at {self._showing.name}."))
        following = Condition("followed", hooks=(HOOK,))
        only = (symptom.test,) if symptom.test else ()
        request = Request(self._showing, symptom.limits, is_evidence=False, seed=usual.seed)
        (recorded,) = session.tester.observe([replace(request, condition=following, only=only)])
        self._made.add(request)
        self.own_fault = self._fault_in(recorded)
        settings = layout.users_settings(
            backends.tuning(os.environ), backends.unusual_settings(os.environ)
        )
        probe = session.here.probe
        for draft in drafts.drafts(probe, symptom.test, self.sign, recorded, self._prints()):
            yield replace(draft, body=[*settings, *draft.body]) if draft.stands_alone else draft

    def _fault_in(self, recorded: Observation) -> str:
        for step in recording_of(recorded):
            if step.kind == "fault":
                return f"{step.code} in {step.file}, line {step.line}"
        usual = self.usual[self._showing]
        if recorded.failed and not failures.same_failure(recorded, usual):
            return f"the probe fails only while it is recorded: {failures.happened(recorded)}"
        return ""

    def _prints(self) -> list[tuple[str, int]]:
        """The statements whose output differs between the sides, or only the symptom's own."""
        printed: dict[str, list[list[str]]] = defaultdict(lambda: [[], []])
        for index, run in enumerate(self.usual.values()):
            for line, statement in zip(run.lines or (), run.printed_at or (), strict=False):
                if statement:
                    printed[statement][index].append(line)
        differing = [statement for statement, (one, other) in printed.items() if one != other]
        named = [
            statement
            for statement in differing
            if statement in self.finding.symptom.place.statements
        ]
        # A noisy number has no place, but its description quotes its line.
        said = self.finding.symptom.description
        quoted = [
            statement
            for statement in differing
            if any(_is_quoted(n, said) for n in printed[statement][1])
        ]
        return list(dict.fromkeys(map(last_of, named or quoted or differing)))

    def attempt(self, draft: Draft, like: Kept | None = None) -> Kept | None:
        """An edit of `like` has to show the bug in the same quantity."""
        text = layout.for_trial(draft.body, self.setting)
        quantity = like.check.expression if like and like.check else ""
        key = text, draft.stands_alone, quantity
        if key not in self._tried:
            self._tried[key] = self._attempt(draft, text, quantity)
        return self._tried[key]

    def _attempt(self, draft: Draft, text: str, quantity: str) -> Kept | None:
        """The side that has to show something runs first, since most edits fail there."""
        shown = self._run(text, draft, self._showing)
        reads = [*files_read(shown), *self._variables_read(shown, text)]
        if draft.stands_alone and reads:
            return None
        if not (shown.exit_code == 0 if draft.observes else self._is_same_bug(shown, self.sign)):
            self.ran_without_bug |= draft.stands_alone and shown.exit_code == 0
            return None
        other = self._run(text, draft, self.affected if self.sign.at_good else self.clean)
        if other.exit_code != 0:
            return None
        if not draft.stands_alone:  # it may read through native code
            reads = reads or files_read(self.usual[self.clean])
        if not draft.observes:
            return Kept(draft, None, reads)
        good, bad = (shown, other) if self.sign.at_good else (other, shown)
        at_good = observed_in(good)
        at_bad = observed_in(bad)
        found = self._checks([at_good], at_bad, quantity)
        self.ran_without_bug |= draft.stands_alone and not found
        return Kept(draft, found[0], reads, at_good, at_bad) if found else None

    def _variables_read(self, run: Observation, text: str) -> list[str]:
        return [name for name in variables_read(run) if f"environ[{name[1:]!r}] = " not in text]

    def _checks(self, goods: list[Observed], bad: Observed, quantity: str) -> list[Check]:
        is_nan = self.sign.kind == "nan"
        found = checks.telling_apart(goods, bad, is_nan, self.finding.symptom.description)
        # An array may shrink, and any of its numbers will do.
        wanted = _without_index(quantity)
        return [check for check in found if wanted in ("", _without_index(check.expression))]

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
        is_plain = whole and target in (self.clean, self.affected)
        request = Request(
            target, limits, is_evidence=False, plain=is_plain, seed=seed, probe=variant
        )
        self._made.add(request)
        return self.session.tester.observe([request])[0]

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

    @property
    def _working(self) -> list[Target]:
        """The good end, and each release with which the user's own probe was seen to work."""
        ends = self.finding.ends
        found = {ends.good.name.lstrip("v"): ends.good}
        for record in self.session.tester.records():
            target = record.target
            is_release = as_version(target.name) and not (record.condition or target.patch)
            is_clean = self.finding.symptom.verdict_on(record.run) == "good"
            if is_release and is_clean and works(record.run, ends.good_run):
                found.setdefault(target.name.lstrip("v"), target)
        return [target for target in found.values() if target.id != self.clean.id]

    def fitted_to_working_versions(self, kept: Kept) -> Kept:
        """A number may differ a little between versions that work, and a name may differ wholly."""
        if not kept.check or all(self._passes(kept, target) for target in self._working):
            return kept
        text = layout.for_trial(kept.draft.body, self.setting)
        others = [observed_in(self._run(text, kept.draft, target)) for target in self._working]
        fitting = self._checks([kept.good, *filter(None, others)], kept.bad, quantity="")
        return replace(kept, check=fitting[0]) if fitting else kept

    def passes_whole(self, kept: Kept) -> bool:
        return self._passes(kept, self.clean) and self._fails(kept, self.affected)

    def misjudged(self, kept: Kept) -> list[str]:
        """The versions at which it does not do as the user's probe did."""
        wrong = [target for target in self._working if not self._passes(kept, target)]
        bad = self.finding.ends.bad
        return [target.name for target in wrong] + ([] if self._fails(kept, bad) else [bad.name])

    def _passes(self, kept: Kept, target: Target) -> bool:
        return self._run(self.script(kept), kept.draft, target, whole=True).exit_code == 0

    def _fails(self, kept: Kept, bad: Target) -> bool:
        failing = self._run(self.script(kept), kept.draft, bad, whole=True)
        if kept.check or self.sign.at_good:
            return bool(failing.error and failing.error.type == "AssertionError")
        at_end = (
            self.finding.symptom.sign(self.finding.ends.bad_run) if bad != self.affected else None
        )
        return any(self._is_same_bug(failing, sign) for sign in (self.sign, at_end) if sign)


def _usual_run(finding: Finding, side: Target, tester: Tester) -> Observation:
    """What the user's own probe does on that side of the culprit."""
    culprit = finding.culprit
    assert culprit
    runs_of = culprit.runs_at if side == culprit.commit else culprit.runs_before
    runs = [run for run in runs_of(tester.records()) if run.lines is not None]
    judged = [run for run in runs if finding.symptom.judge(run)]
    if judged:
        return min(judged, key=lambda run: run.seed or 0)
    return tester.observe([replace(Request.judged(side, finding.symptom), is_evidence=False)])[0]


def _without_index(expression: str) -> str:
    return re.sub(r"^np\.(?:ravel|abs)\((.*)\)(?:\[\d+\]|\.mean\(\))$|\[\d+\]$", r"\1", expression)


def _is_quoted(line: str, description: str) -> bool:
    without_numbers = re.compile(r"[-\d.,]+")
    return f"`{without_numbers.sub('', line)[:60]}" in without_numbers.sub("", description)
