"""Says which packages are at fault, and joins that with the search for one's commit."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from packaging.version import Version

from kbisect.builds.listings import UNKNOWN
from kbisect.core.answer import Finding
from kbisect.core.claims import Pin
from kbisect.drivers.environments.all_causes import Mended
from kbisect.drivers.environments.one_cause import Cause
from kbisect.history.refs import as_version
from kbisect.model.options import Options
from kbisect.model.privacy import scrub
from kbisect.model.report import Block, Heading, Part, Position, Prose, Section, command, paragraphs
from kbisect.model.result import Blamed, Change, Direction, Package, Reason, SymptomResult
from kbisect.model.units import listing
from kbisect.report import issue, screen
from kbisect.report.keys import confidence_of
from kbisect.report.words import commands
from kbisect.session.mixes import Mixes
from kbisect.session.opening import Session
from kbisect.session.repositories import Unconfirmed, comparison_link
from kbisect.store.results import Stored
from kbisect.symptoms.failures import happened, shorten

_MOST_LISTED = 20
_FIXED = "fixed"  # the name of the section that says so


@dataclass(frozen=True)
class _Blame:
    """One cause, as the result has it."""

    packages: list[Package]
    sentence: str
    result: SymptomResult
    reason: Reason | None


def notes(mixes: Mixes) -> list[str]:
    mixer = mixes.mixer
    ends = (mixer.good, mixer.bad)
    unknown = {name for end in ends for name, version in end.versions.items() if version == UNKNOWN}
    fixed = [*sorted(mixer.unvaried), *sorted(unknown), *(line for e in ends for line in e.unnamed)]
    said = [
        f"{name} lists only some packages, so the others are taken from your environment."
        for name in sorted(mixer.partial)
    ]
    unlisted = sorted(mixer.unlisted) if not said else []
    if unlisted:
        said.append(
            f"{', '.join(unlisted)}: needed but not listed, so taken from your environment."
        )
    for (name, version), source in sorted(mixer.stand_ins.items()):
        how = (
            "comes from its link in the list"
            if "@" in source
            else f"is not in the index, so the runs use {source}"
        )
        said.append(f"{name} {version} {how}.")
    if fixed:
        said.append(
            "These could not be varied, since the index has no such wheel, and stay as you have "
            f"them: {listing(fixed, _MOST_LISTED)}."
        )
    return said


def _change(package: Package) -> str:
    if package.good and package.bad:
        return f"{package.name} {package.good} -> {package.bad}"
    return f"{package.name} {package.good or package.bad} ({'added' if package.bad else 'removed'})"


def _blame(cause: Cause, mixes: Mixes) -> _Blame:
    packages = [Package(name, *mixes.versions(name)) for group in cause.at_fault for name in group]
    how_many = "One is at fault" if len(packages) == 1 else f"{len(packages)} are at fault together"
    said = f"{how_many}: {', '.join(map(_change, packages))}."
    symptom = cause.finding.symptom.description
    releases = list(cause.releases)
    if not releases:
        result = SymptomResult(symptom, "range", "broke", None, [p.name for p in packages], [])
        return _Blame(packages, said, result, Reason.PACKAGES)
    if len(releases) > 2:
        said += f" It changed at one of {', '.join(releases[1:])}; skipped runs hide which."
        result = SymptomResult(symptom, "range", "broke", None, releases[1:], [])
        return _Blame(packages, said, result, Reason.SKIPPED)

    good, bad = (as_version(release) or Version("0") for release in releases)
    direction: Direction = "broke" if good <= bad else "fixed"
    version = releases[1] if good <= bad else releases[0]
    culprit = Blamed(version, f"{cause.package} {version}")
    said += f" The first {'bad' if good <= bad else 'fixed'} release is {culprit.subject}."
    behaviour = symptom if good <= bad else "it behaves as in the good environment"
    change = Change(version, culprit.subject, behaviour)
    result = SymptomResult(symptom, "found", direction, culprit, [version], [change])
    return _Blame(packages, said, result, None)


def headline(mended: Mended, mixes: Mixes) -> str:
    count = len({*mixes.mixer.differing(), *mixes.mixer.unvaried})
    said = ["1 package differs." if count == 1 else f"{count} packages differ."]
    if len(mended.causes) > 1:
        said.append(f"There are {len(mended.causes)} causes.")
    said += [_blame(cause, mixes).sentence for cause in mended.causes]
    return " ".join(said)


def blaming_packages(mended: Mended, mixes: Mixes, session: Session) -> Part:
    blames = [_blame(cause, mixes) for cause in mended.causes]
    carried = [note for cause in mended.causes for note in _carried(cause, mixes)]
    part = _part(mended.causes[0].finding, blames, headline(mended, mixes), carried, session)
    part.screen.append(Section(Position.MORE, _if_fixed(mended, blames), name=_FIXED))
    pip = commands.pip_of(session.options)
    part.screen.append(Section(Position.MORE, _what_to_pin(mended, mixes, pip)))
    if mended.pin:
        works = Prose(
            "The script works after", commands.install(_to_install(mended.pin, mixes), "pip")
        )
        part.report.append(Section(Position.ANSWER, [works]))
    return replace(part, is_paused=mended.is_paused)


def _if_fixed(mended: Mended, blames: Sequence[_Blame]) -> list[Block]:
    """The bug is fixed if every package at fault is pinned to a newer release than the bad one."""
    pinned = dict(mended.pin.versions) if mended.pin else {}
    newer = []
    for package in (package for blame in blames for package in blame.packages):
        version = as_version(pinned.get(package.name) or "")
        bad = as_version(package.bad or "")
        if not (version and bad and version > bad):
            return []
        newer.append(f"{package.name} {version}")
    return [Prose(f"It is fixed: {' with '.join(newer)} no longer has it.")]


def blaming_python(finding: Finding, pythons: tuple[str, str], session: Session) -> Part:
    good, bad = pythons
    said = f"Python itself is at fault: {good} -> {bad}."
    result = SymptomResult(finding.symptom.description, "range", "broke", None, ["python"], [])
    blame = _Blame([Package("python", good, bad)], said, result, Reason.PACKAGES)
    part = _part(finding, [blame], said, [], session)
    step = f"The good packages pass on Python {good} and fail on {bad}. Stay on {good} for now."
    part.screen.append(Section(Position.MORE, [Prose(step)]))
    return part


def _part(
    finding: Finding, blames: Sequence[_Blame], said: str, notes: Sequence[str], session: Session
) -> Part:
    """A section with a name gives way to that of the search for the commit."""
    notes = [*notes, *session.notes.texts]
    first = asdict(blames[0].result)
    packages = dict.fromkeys(package for blame in blames for package in blame.packages)
    keys = {
        **{key: first[key] for key in ("outcome", "direction", "culprit", "suspects")},
        "reason": blames[0].reason,
        "confidence": confidence_of(finding, session.options.flaky),
        "symptoms": [asdict(blame.result) for blame in blames],
        "packages": list(map(asdict, packages)),
    }
    symptom = screen.what_broke([finding], session.here.probe)
    seen, traceback = issue.expected_and_seen([finding])
    changes = ", ".join(map(_change, blames[0].packages))
    return Part(
        "answer",
        keys,
        screen=[
            Section(Position.TOP, list(map(Prose, notes))),
            Section(Position.ANSWER, symptom, name="symptom"),
            Section(Position.ANSWER, [Heading(said)]),
        ],
        report=[
            issue.script(session),
            replace(seen, name="seen"),
            replace(traceback, name="traceback"),
            Section(Position.ANSWER, [Heading(said)]),
            *issue.details(finding.ends, notes, session),
        ],
        title=f"With {changes}: {shorten(finding.symptom.description, 100)}",
    )


def _carried(cause: Cause, mixes: Mixes) -> list[str]:
    needs = mixes.prerequisites()
    names = {name for group in cause.at_fault for name in group}
    carried = {needed for name in names for needed in needs.get(name, ())} - names
    if not carried:
        return []
    others = ", ".join(sorted(carried))
    return [f"{cause.package} cannot move without {others}, which alone did no harm."]


def _to_install(pin: Pin, mixes: Mixes) -> Pin:
    """A version that the index lacks is installed from where the runs had it."""
    sources = mixes.mixer.stand_ins
    from_index = tuple(version for version in pin.versions if version not in sources)
    beside = tuple(source for version, source in sources.items() if version in pin.versions)
    return replace(pin, versions=from_index, beside=beside)


def _what_to_pin(mended: Mended, mixes: Mixes, pip: str) -> list[Block]:
    if mended.pin:
        install = commands.install(_to_install(mended.pin, mixes), pip)
        return [Prose("Your script worked in the bad environment with this:"), command(install)]
    if mended.is_paused:
        said = "The time budget ended before a pin was found. Run the same command to go on."
    elif not mended.unmended:
        said = "There is no release to go back to that has not been yanked."
    elif mended.unmended.is_bad:
        said = "Going back on that alone does not mend the bad environment."
    else:
        said = f"No pin was seen to work. The last that was tried: {happened(mended.unmended.run)}"
    return [Prose(said)]


def without_commit(obstacle: BaseException, options: Options) -> Part:
    why = "".join(str(obstacle).splitlines()[:1]) or "You stopped the search for it."
    said = f"Its commit is not known: {why}"
    if isinstance(obstacle, Unconfirmed):
        said += f" To search its commits there, add --repo {obstacle.url}"
    link = comparison_link(options) if isinstance(obstacle, Exception) else ""
    changes = paragraphs(scrub(link and f"All its changes: {link}"))
    on_screen = Section(Position.ANSWER, [Prose(scrub(said)), *changes])
    return Part("commit", screen=[on_screen], report=[Section(Position.ANSWER, changes)])


def about_commit(outer: Stored, inner: Stored, package: str) -> Part:
    ours = outer.part("answer")
    theirs = inner.part("answer")
    assert ours and theirs
    if theirs.keys["outcome"] not in ("found", "paused"):
        said = Prose(f"The search for its commit ended without one. {theirs.title}")
        section = Section(Position.ANSWER, [said])
        return Part("commit", screen=[section], report=[section])

    def is_another_cause(symptom: dict[str, Any]) -> bool:
        return not (symptom["culprit"] and symptom["culprit"]["subject"].startswith(f"{package} "))

    others = filter(is_another_cause, ours.keys["symptoms"])
    keys = {"direction": None, "culprit": None, "suspects": [], **theirs.keys}
    keys["symptoms"] = [*theirs.keys.get("symptoms", ()), *others]
    on_screen = [Section(Position.ANSWER, [], name="symptom"), *theirs.screen]
    if any(section.name == _FIXED and section.blocks for section in ours.screen):
        on_screen.append(Section(Position.END, [], name=screen.MAINTAINERS))
    in_report = [Section(Position.ANSWER, [], name=name) for name in ("seen", "traceback")]
    in_report += [section for section in theirs.report if section.name != "command"]
    return replace(theirs, name="commit", keys=keys, screen=on_screen, report=in_report)
