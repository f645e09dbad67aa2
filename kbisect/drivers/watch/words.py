"""What a look has to say."""

from collections.abc import Mapping
from dataclasses import asdict, replace

from kbisect.core.answer import Ends
from kbisect.drivers.watch.memory import Breakage, Memory
from kbisect.model.events import Note
from kbisect.model.observation import Observation
from kbisect.model.report import Block, Heading, Part, Position, Prose, Section
from kbisect.model.result import Blamed, Reason, Watch
from kbisect.model.target import Target
from kbisect.model.units import listing
from kbisect.report.screen import MAINTAINERS
from kbisect.report.words.advice import both_runs
from kbisect.symptoms.failures import happened, shorten


def _keys(memory: Memory) -> dict[str, object]:
    fixes = [breakage.fix for breakage in memory.fixed[-1:] if breakage.fix]
    fixed_by = None
    if fixes and memory.status != "broke":
        fixed_by = Blamed(fixes[0].id, fixes[0].subject)
    head = memory.head.id if memory.head else None
    last_good = memory.last_good.id if memory.last_good else None
    return {"watch": asdict(Watch(memory.status, head, last_good, fixed_by))}


def _headline(memory: Memory) -> str:
    head = f"{memory.project} at {memory.head.name if memory.head else ''}"
    return {
        "works": f"Your script works with {head}.",
        "broke": f"Your script fails with {head}.",
        "still-broken": f"Your script still fails with {head}.",
        "fixed": f"Your script works again with {head}.",
    }[memory.status or "works"]


def status(memory: Memory, is_news: bool) -> Part:
    """`is_news` says that tonight's answer stands above it."""
    blocks: list[Block] = [Heading(_headline(memory))]
    for breakage in memory.open:
        if not is_news:
            subject = shorten(breakage.culprit.subject, 60)
            blocks.append(Prose(f"It broke at {breakage.culprit.name}:", subject))
        blocks += what_to_require(breakage)
    has_fix_above = is_news and memory.status == "fixed"
    for breakage in memory.fixed[-1:]:
        if not has_fix_above:
            blocks += about_fix(breakage, memory.project)
    section = Section(Position.MORE, blocks)
    on_screen = [section]
    if memory.status != "broke":
        on_screen.append(Section(Position.END, [], name=MAINTAINERS))
    return Part("watch", _keys(memory), on_screen, [replace(section, position=Position.TOP)])


def what_to_require(breakage: Breakage) -> list[Block]:
    if not breakage.requirement:
        return []
    return [Prose("This requirement avoids the bug:", breakage.requirement)]


def about_fix(breakage: Breakage, project: str) -> list[Block]:
    bug = f"The bug of {breakage.culprit.name}"
    if not breakage.fix:
        return [Prose(f"{bug} no longer shows, though no single commit was seen to fix it.")]
    released = "No release has the fix yet."
    if breakage.fix_released_in:
        released = f"{project} {breakage.fix_released_in} has the fix."
    return [
        Prose(f"{bug} was fixed by {breakage.fix.name}:", breakage.fix.subject),
        Prose(released),
    ]


def standing(memory: Memory) -> Part:
    """The answer of a look that made no search."""
    if memory.open:
        return memory.open[0].part
    keys = {"outcome": "no-difference", "reason": Reason.BOTH_GOOD.value}
    return Part("answer", keys, title=_headline(memory), repository=memory.upstream)


def paused(memory: Memory) -> Part:
    title = "Paused by the time budget."
    blocks: list[Block] = [Heading(title), Prose("The next look goes on from the finished runs.")]
    keys = {"outcome": "paused", "reason": Reason.BUDGET.value, **_keys(memory)}
    return Part("answer", keys, [Section(Position.ANSWER, blocks)], title=title, is_paused=True)


def instead_of(tip: Target, run: Observation, head: Target) -> Note:
    return Note(f"{tip.name} cannot be tested ({happened(run)}), so {head.name} stands in for it.")


def on_users_side(ends: Ends, then: Mapping[str, str], now: Mapping[str, str]) -> str:
    moved = [
        f"{name} {then.get(name, 'not installed')} -> {now.get(name, 'removed')}"
        for name in sorted({*then, *now})
        if then.get(name) != now.get(name)
    ]
    since = "No package has moved since it worked, so look at your own code and data."
    if not then:
        since = (
            "It has not been seen to work. Mend your script, or name another --good with --fresh."
        )
    elif moved:
        since = f"These packages have moved since it worked: {listing(moved, 20)}."
    runs = "\n".join(f"  {line}" for line in both_runs(ends).splitlines())
    return (
        f"The last good commit, {ends.good.name}, fails too. So the change is on your side, and no "
        f"commit is blamed.\n{runs}\n{since}"
    )
