"""Says which packages are at fault, and joins that with the search for one's commit."""

from collections.abc import Sequence
from dataclasses import replace

from packaging.version import Version

from kbisect.builds.listings import UNKNOWN
from kbisect.drivers.environments.all_causes import Mended
from kbisect.drivers.environments.one_cause import Sifted
from kbisect.history.refs import as_version
from kbisect.model.options import Options
from kbisect.model.privacy import scrub
from kbisect.model.result import Change, Culprit, Difference, Findings, Package, Reason
from kbisect.model.units import listing
from kbisect.report.words.next_step import command_for
from kbisect.session.mixes import Mixes
from kbisect.session.repositories import Unconfirmed
from kbisect.store.results import COMMIT
from kbisect.symptoms.failures import happened

_MOST_LISTED = 20


def differ_in(mixes: Mixes) -> str:
    count = len({*mixes.mixer.differing(), *mixes.mixer.unvaried})
    return f"{count} packages differ." if count != 1 else "1 package differs."


def notes(mixes: Mixes) -> list[str]:
    mixer = mixes.mixer
    ends = (mixer.good, mixer.bad)
    unknown = {name for end in ends for name, version in end.versions.items() if version == UNKNOWN}
    fixed = [*sorted(mixer.unvaried), *sorted(unknown), *(line for e in ends for line in e.unnamed)]
    said = [
        f"{name} lists only some packages, so the others are taken from your environment."
        for name in sorted(mixer.partial)
    ]
    if unlisted := sorted(mixer.unlisted) if not said else []:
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


def blaming(
    findings: Findings, packages: Sequence[Package], headline: str, advice: str = ""
) -> Findings:
    """A set of packages that no single release stands for."""
    story = replace(findings._story, headline=headline, advice=advice, suspects=[])
    return replace(
        findings,
        outcome="range",
        reason=Reason.PACKAGES.value,
        direction="broke",
        culprit=None,
        suspects=[package.name for package in packages],
        packages=list(packages),
        _story=story,
    )


def blaming_python(findings: Findings, good: str, bad: str) -> Findings:
    headline = f"Python itself is at fault: {good} -> {bad}."
    advice = f"The good packages pass on Python {good} and fail on {bad}. Stay on {good} for now."
    return blaming(findings, [Package("python", good, bad)], headline, advice)


def with_packages(findings: Findings, mended: Mended, mixes: Mixes, options: Options) -> Findings:
    """The top-level keys describe the first cause."""
    answers = [_blaming_one(findings, cause, mixes) for cause in mended.causes]
    first, said = answers[0], " ".join(each._story.headline for each in answers)
    if answers[1:]:
        said = f"There are {len(answers)} causes. {said}"
    step, command = _to_pin(mended, mixes, options)
    carried = (note for cause in mended.causes for note in _carried(cause, mixes))
    story = replace(
        first._story,
        headline=f"{differ_in(mixes)} {said}",
        next_step=step,
        install=command,
        notes=[*carried, *first._story.notes],
        unfinished=mended.paused,
    )
    symptoms = [
        Difference(
            cause.searched.symptom.description,
            a.outcome,
            a.direction,
            a.culprit,
            a.suspects,
            _changes(cause, a),
        )
        for cause, a in zip(mended.causes, answers, strict=True)
    ]
    packages = list(dict.fromkeys(package for each in answers for package in each.packages))
    return replace(first, packages=packages, symptoms=symptoms, _story=story)


def _blaming_one(findings: Findings, sifted: Sifted, mixes: Mixes) -> Findings:
    packages = [Package(name, *mixes.versions(name)) for group in sifted.at_fault for name in group]
    how_many = "One is at fault" if len(packages) == 1 else f"{len(packages)} are at fault together"
    headline = f"{how_many}: {', '.join(map(_change, packages))}."
    name, releases = packages[0].name, sifted.releases
    if len(releases) > 2:
        headline += f" It changed at one of {', '.join(releases[1:])}; skipped runs hide which."
        findings = blaming(findings, packages, headline)
        return replace(findings, reason=Reason.SKIPPED.value, suspects=list(releases[1:]))
    if not releases:
        return blaming(findings, packages, headline)
    good, bad = (as_version(each) or Version("0") for each in releases)
    version, which = (releases[1], "bad") if good <= bad else (releases[0], "fixed")
    return replace(
        blaming(findings, packages, f"{headline} The first {which} release is {name} {version}."),
        outcome="found",
        reason=None,
        direction="broke" if which == "bad" else "fixed",
        culprit=Culprit(version, f"{name} {version}"),
        suspects=[version],
    )


def _changes(cause: Sifted, answer: Findings) -> list[Change]:
    culprit, broke = answer.culprit, answer.direction == "broke"
    behaviour = (
        cause.searched.symptom.description if broke else "it behaves as in the good environment"
    )
    return [Change(culprit.id, culprit.subject, behaviour)] if culprit else []


def _carried(sifted: Sifted, mixes: Mixes) -> list[str]:
    needs, names = mixes.prerequisites(), [name for group in sifted.at_fault for name in group]
    carried = ", ".join(sorted({n for name in names for n in needs.get(name, ())} - {*names}))
    return (
        [f"{names[0]} cannot move without {carried}, which alone did no harm."] if carried else []
    )


def _to_pin(mended: Mended, mixes: Mixes, options: Options) -> tuple[str, str]:
    if mended.pin:
        versions, stand_ins = mended.pin.versions, mixes.mixer.stand_ins
        installable = replace(
            mended.pin,
            versions=tuple(each for each in versions if each not in stand_ins),
            beside=tuple(source for each, source in stand_ins.items() if each in versions),
        )
        return "Your script worked in the bad environment with this:", command_for(
            installable, options
        )
    if mended.paused:
        return "The time budget ended before a pin was found. Run the same command to go on.", ""
    if not (seen := mended.unmended):
        return "There is no release to go back to that has not been yanked.", ""
    if seen.verdict.value == "bad":
        return "Going back on that alone does not mend the bad environment.", ""
    return f"No pin was seen to work. The last one that was tried: {happened(seen.run)}", ""


def without_commit(outer: Findings, obstacle: Exception, link: str) -> Findings:
    note = f"Its commit is not known: {str(obstacle).splitlines()[0]}"
    if isinstance(obstacle, Unconfirmed):
        note += f" To search its commits there, add --repo {obstacle.url}"
    note = scrub(note + (f" All its changes: {link}" if link else ""))
    return replace(outer, _story=replace(outer._story, notes=[*outer._story.notes, note]))


def with_commit(outer: Findings, inner: Findings, package: str) -> Findings:
    """The commit, if `inner` found it. Otherwise the release stays the answer."""
    ours, theirs = outer._story, inner._story
    notes = [replace(note, position=None) for note in ours.runs]
    notes += [replace(note, log=f"{COMMIT}/{note.log}") for note in theirs.runs]
    runs = outer.runs + inner.runs
    if inner.outcome not in ("found", "paused"):
        said = f"The search for its commit ended without one. {theirs.headline}"
        return replace(
            outer, runs=runs, _story=replace(ours, runs=notes, notes=[*ours.notes, said])
        )
    story = replace(
        theirs,
        search_id=ours.search_id,
        headline=f"{ours.headline} In {package}: {theirs.headline}"
        if outer.symptoms[1:]
        else f"{ours.headline.rpartition(' The first ')[0]} {theirs.headline}",
        notes=list(dict.fromkeys([*ours.notes, *theirs.notes])),
        next_step=ours.next_step,
        install=ours.install,
        command=ours.command,
        runs=notes,
    )
    others = [
        s for s in outer.symptoms if not (s.culprit and s.culprit.subject.startswith(f"{package} "))
    ]
    return replace(
        inner, runs=runs, symptoms=[*inner.symptoms, *others], packages=outer.packages, _story=story
    )
