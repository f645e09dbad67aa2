"""Puts what `explain` found into words."""

from collections.abc import Sequence

from packaging.version import Version

from kbisect.core.answer import Finding
from kbisect.core.claims import Fixed, Releases, StillBroken, Undone
from kbisect.followups.explain.conditions import EAGER, Variation
from kbisect.followups.explain.patches import Undoing
from kbisect.followups.explain.releases import Reach
from kbisect.history import hunks
from kbisect.model.observation import Verdict
from kbisect.model.options import Options
from kbisect.model.report import Block, Code, Heading, Prose, Table, command
from kbisect.model.units import plural
from kbisect.report.words import commands, releases
from kbisect.session.catalog import Catalog

PATCH = "suggested.patch"
_SHOWS = "shows the symptom"
_FIND_THE_FIX = Prose("This finds the fix:")


def is_for_the_user(block: Block) -> bool:
    """A command names folders of their machine."""
    return block == _FIND_THE_FIX or (isinstance(block, Code) and block.language == "sh")


def smallest(finding: Finding, pieces: Sequence[hunks.Piece], out_of: int) -> list[Block]:
    said = "The commit makes only this change to the package."
    if out_of != 1:
        effect = "give the same symptom" if finding.route.broke else "fix it"
        said = (
            f"Applied to the commit before it, {len(pieces)} of the commit's "
            f"{plural(out_of, 'change')} to the package {effect}. None can be left out."
        )
    return [Heading("The smallest change"), Prose(said), Code(hunks.joined(pieces), "diff")]


def undoing(finding: Finding, undone: Undoing, is_saved: bool) -> list[Block]:
    bad = finding.ends.bad.name
    judged = undone.judged
    title = "Does undoing it help?"
    doing = "Undoing"
    if not finding.route.broke:
        title = "Does the fix work on the bad version?"
        doing = "Applying"

    if judged.is_good:
        what = "the whole commit" if undone.is_whole_commit else "that change"
        # Another culprit may still break other tests there.
        passing = (
            f"{finding.symptom.test} pass with {bad}" if finding.symptom.test else f"{bad} pass"
        )
        said = f"Yes. {doing} {what} makes {passing}."
        if is_saved:
            said += f" The patch is saved as {PATCH}."
        if undone.is_whole_commit:
            said += " The smallest change alone does not."
        return [Heading(title), Prose(said)]
    if judged.run.build_error:
        said = f"Unknown. {doing} the commit on {bad} conflicts with other changes"
    elif judged.is_bad:
        said = f"No. {doing} the commit leaves {bad} with the symptom"
    else:
        said = f"Unknown. {doing} the commit makes {bad} fail in another way"
    said += f" ({judged.verdict.detail}). There may be a second cause."
    return [Heading(title), Prose(said)]


def reach(finding: Finding, reached: Reach, options: Options, catalog: Catalog) -> list[Block]:
    said = releases.is_it_fixed(finding, reached.releases, options.project)
    lifetime = reached.releases.lifetimes[finding.suspects[0]] if reached.releases else None
    end = lifetime.end if lifetime else None
    clean = ""
    affected = finding.suspects[0][:12]
    if isinstance(end, Fixed):
        clean = end.release
        if lifetime and lifetime.affected and not isinstance(lifetime.start, Undone):
            affected = lifetime.affected[-1]
    elif finding.route.broke and reached.at_tip.is_good:
        said += " The default branch is clean, so a fix is on its way."
        clean = reached.tip
        affected = end.release if isinstance(end, StillBroken) else affected
    elif finding.route.broke and reached.at_tip.is_bad:
        said += " The default branch still shows it."

    rows = [["Version", "Result"]]
    if reached.releases:
        rows += _rows(finding, reached.releases, reached.cherry_picked)
    rows.append([f"the default branch, {reached.tip}", _result(reached.at_tip.verdict)])
    blocks: list[Block] = [Heading("Which releases have it?"), Prose(said.strip()), Table(rows)]
    if clean:
        blocks += [_FIND_THE_FIX, command(commands.find_the_fix(clean, affected, options, catalog))]
    return blocks


def _rows(finding: Finding, tried: Releases, cherry_picked: list[Version]) -> list[list[str]]:
    rows = []
    for version, run in tried.runs.items():
        remark = ", which has a cherry-pick of it" if Version(version) in cherry_picked else ""
        rows.append([version + remark, _result(finding.symptom.judge(run) or Verdict("skip"))])
    return rows


def _result(verdict: Verdict) -> str:
    if verdict.value == "skip":
        return f"no verdict: {verdict.detail}".rstrip(": ")
    return "clean" if verdict.value == "good" else _SHOWS


def variations(finding: Finding, tried: Sequence[Variation], sets_backend: bool) -> list[Block]:
    usual = finding.ends.bad_run
    devices = f" on {len(usual.devices)} devices" if len(usual.devices) > 1 else ""
    rows = [["Condition", "Result"], [f"as searched: {usual.backend}{devices}", _SHOWS]]
    if sets_backend:
        rows.append(["on another backend", "not applicable: the script sets its own"])
    if not devices:
        rows.append(["on one device", "not applicable: the script already runs on one"])
    rows += [[variation.condition.name, _variation(finding, variation)] for variation in tried]
    _, affected = finding.sides
    said = f"At {affected.name}, one change at a time:"
    return [Heading("When does it happen?"), Prose(said), Table(rows)]


def _variation(finding: Finding, variation: Variation) -> str:
    control = variation.other_side
    if not variation.took_effect:
        compiles = " or compiles no model" if variation.condition == EAGER else ""
        return f"not applicable: the script makes that choice itself{compiles}"
    if control is None:
        # A tf.distribute strategy does nothing on another backend.
        devices = variation.judged.run.devices
        used_fewer = 0 < len(devices) < len(finding.ends.bad_run.devices)
        if used_fewer and not variation.condition.one_device:
            return f"no symptom, but it used only {', '.join(devices)}"
        return "no symptom"
    if not control.is_good:
        other = "parent" if finding.route.broke else "fixed commit"
        return f"not applicable: the {other} fails too ({control.verdict.detail})"
    if variation.judged.is_bad:
        return _SHOWS
    return f"fails in another way ({variation.judged.verdict.detail})"
