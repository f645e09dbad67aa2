"""Puts what `explain` found into words."""

import os
import shlex
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace

from kbisect.drivers.facts import Facts
from kbisect.followups.explain import Explained
from kbisect.followups.explain.case import Case
from kbisect.followups.explain.conditions import Variation, Variations
from kbisect.followups.explain.patches import Smallest, Undoing
from kbisect.followups.explain.releases import Reach, Role
from kbisect.history import hunks
from kbisect.model.options import Options
from kbisect.model.result import Explanation, Hunk, Section
from kbisect.model.units import plural
from kbisect.store import results

_SAYS = {"good": "clean", "bad": "shows the symptom", "skip": "no verdict"}
_ROLES = {
    Role.LAST_WITHOUT: "last release without the commit",
    Role.FIRST_WITH: "first release with the commit",
    Role.CHERRY_PICK: "has a cherry-pick of it",
    Role.FIRST_DESCENDANT: "first release that descends from it",
    Role.NEWEST: "newest release",
    Role.DEFAULT_BRANCH: "default branch",
    Role.LAST_AFFECTED: "last affected release",
    Role.FIRST_CLEAN: "first clean release",
}


@dataclass(frozen=True)
class Answers:
    """The part of a result that comes from `explain`."""

    explanation: Explanation | None = None
    sections: list[Section] = field(default_factory=list)
    patch: str = ""  # makes the bad end pass
    unfinished: bool = False


def answers_of(facts: Facts, culprits: Collection[str]) -> Answers:
    """Without a new explanation, a stored one stands for as long as its culprit does."""
    explained, options, folder = facts.explained, facts.session.options, facts.session.folder
    if not explained:
        earlier = results.stored_findings(folder)
        if earlier and earlier.explanation and set(earlier.suspects) <= set(culprits):
            sections, patch = earlier._story.sections, results.stored_patch(folder)
            return Answers(earlier.explanation, sections, patch)
        return Answers()
    first, sections = explained[0], []
    for each in explained:
        prefix = f"{each.case.culprit.id[:12]}: " if len(culprits) > 1 else ""
        own = _sections(each, options, is_first=each is first)
        sections += [replace(section, title=prefix + section.title) for section in own]
    if unfinished := not explained[-1].is_finished:
        again = shlex.join(["kbisect", "explain", os.path.relpath(folder, options.cwd)])
        sections.append(Section("Paused", "The time budget ended here. To go on, run:", again))
    pieces = first.smallest.pieces if first.smallest else []
    smallest = Explanation([Hunk(piece.path, piece.header + piece.text) for piece in pieces])
    patch = (
        first.undoing.patch if first.undoing and first.undoing.seen.verdict.value == "good" else ""
    )
    return Answers(smallest if first.smallest else None, sections, patch, unfinished)


def _sections(explained: Explained, options: Options, is_first: bool) -> Iterator[Section]:
    case = explained.case
    if explained.smallest:
        yield _smallest(case, explained.smallest)
    if explained.undoing:
        yield _undoing(case, explained.undoing, is_saved=is_first)
    if explained.reach:
        yield _reach(case, explained.reach, options)
    if explained.variations:
        yield _variations(case, explained.variations)


def _smallest(case: Case, smallest: Smallest) -> Section:
    text = "The commit makes only this change to the package."
    if smallest.out_of != 1:
        effect = "give the same symptom" if case.broke else "fix it"
        text = (
            f"Applied to the commit before it, {len(smallest.pieces)} of the commit's "
            f"{plural(smallest.out_of, 'change')} to the package {effect}. None can be left out."
        )
    return Section("The smallest change", text, diff=hunks.joined(smallest.pieces))


def _undoing(case: Case, undoing: Undoing, is_saved: bool) -> Section:
    bad, seen = case.ends.bad.name, undoing.seen
    title, doing = "Does undoing it help?", "Undoing"
    if not case.broke:
        title, doing = "Does the fix work on the bad version?", "Applying"
    if seen.verdict.value == "good":
        what = "the whole commit" if undoing.is_whole_commit else "that change"
        text = f"Yes. {doing} {what} makes {bad} pass."
        if is_saved:
            text += f" The patch is saved as {results.PATCH}."
        if undoing.is_whole_commit:
            text += " The smallest change alone does not."
        return Section(title, text)
    if seen.run.build_error:
        text = f"Unknown. {doing} the commit on {bad} conflicts with other changes"
    elif seen.verdict.value == "bad":
        text = f"No. {doing} the commit leaves {bad} with the symptom"
    else:
        text = f"Unknown. {doing} the commit makes {bad} fail in another way"
    return Section(title, f"{text} ({seen.verdict.detail}). There may be a second cause.")


def _reach(case: Case, reach: Reach, options: Options) -> Section:
    if reach.first_with is None:
        text = "No release has this commit yet."
    elif reach.verdict(reach.first_with) == case.like_culprit:
        text = f"It {'came in' if case.broke else 'was fixed'} with {reach.first_with}."
    else:
        text = f"{reach.first_with} is the first release with this commit."
    clean, command = reach.clean_again, ""
    if clean:
        text += f" {'It' if clean == reach.first_with else clean} is clean again."
    elif case.broke and reach.verdict(reach.tip) == "good":
        text, clean = f"{text} The default branch is clean, so a fix is on its way.", reach.tip
    elif case.broke and reach.verdict(reach.tip) == "bad":
        text += " The default branch still shows it."
    if clean:
        text += " This finds the fix:"
        affected = reach.last_affected or case.culprit.name
        command = options.suggestion(good=clean, bad=affected, budget=None)
    rows = [["Version", "Role", "Result"]]
    for ref, roles in reach.roles.items():
        verdict = reach.seen[ref].verdict
        detail = f": {verdict.detail}" if verdict.value == "skip" else ""
        rows.append([ref, "; ".join(_ROLES[role] for role in roles), _SAYS[verdict.value] + detail])
    return Section("Which releases have it?", text, command, rows)


def _variations(case: Case, variations: Variations) -> Section:
    usual = case.ends.bad_run
    devices = f" on {len(usual.devices)} devices" if len(usual.devices) > 1 else ""
    rows = [["Condition", "Result"], [f"as searched: {usual.backend}{devices}", _SAYS["bad"]]]
    if variations.backend_is_fixed:
        rows.append(["on another backend", "not applicable: the script sets its own"])
    if not devices:
        rows.append(["on one device", "not applicable: the probe already runs on one"])
    rows += [[each.condition.name, _variation(case, each)] for each in variations.tried]
    text = f"At {case.sides[1].name}, one change at a time:"
    return Section("When does it happen?", text, rows=rows)


def _variation(case: Case, variation: Variation) -> str:
    condition, seen, control = variation.condition, variation.seen, variation.control
    if not variation.took_effect:
        compiles = " or compiles no model" if condition.eager else ""
        return f"not applicable: the probe makes that choice itself{compiles}"
    if control is None:
        # A tf.distribute strategy does nothing on another backend.
        devices = seen.run.devices
        if 0 < len(devices) < len(case.ends.bad_run.devices) and not condition.one_device:
            return f"no symptom, but it used only {', '.join(devices)}"
        return "no symptom"
    if control.verdict.value != "good":
        other = "parent" if case.broke else "fixed commit"
        return f"not applicable: the {other} fails too ({control.verdict.detail})"
    if seen.verdict.value == "bad":
        return _SAYS["bad"]
    return f"fails in another way ({seen.verdict.detail})"
