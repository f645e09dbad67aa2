"""Which releases have the culprit? Ancestry and runs decide, never dates."""

from contextlib import suppress

from packaging.version import Version

from kbisect.history.ancestry import releases_with
from kbisect.model.errors import EnvironmentProblem
from kbisect.model.options import Options
from kbisect.model.result import Section
from kbisect.session.catalog import Pin
from kbisect.workflow.evidence import Seen
from kbisect.workflow.explain.case import Case

_SAYS = {"good": "clean", "bad": "shows the symptom", "skip": "no verdict"}


def which_releases(case: Case, options: Options, pin: Pin) -> Section:
    """Its runs also count for the answer's pin."""
    repository = case.repository
    with suppress(EnvironmentProblem):
        repository.update()
    versions = [version for version in repository.releases if not version.is_prerelease]
    merged, picked = releases_with(repository, case.culprit)
    having = sorted(merged + picked)
    # The last release without it is one that users of the first one with it could go back to.
    before = [v for v in versions if v not in having and (not having or v < having[0])]
    roles: dict[str, str] = {}
    for role, chosen in (
        ("last release without the commit", before[-1:]),
        ("first release with the commit", having[:1]),
        ("has a cherry-pick of it", picked[:1]),
        ("first release that descends from it", merged[:1] if picked else []),
        ("newest release", versions[-1:]),
    ):
        for version in chosen:
            roles[str(version)] = "; ".join(filter(None, [roles.get(str(version)), role]))
    roles[repository.default_branch] = "default branch"
    targets = [pin(ref) for ref in roles]
    seen = dict(zip(roles, case.test(targets), strict=True))

    like_culprit = [v for v in having if _is(seen.get(str(v)), case.like_culprit)]
    if like_culprit[:1] == having[:1] != []:
        text = f"It {'came in' if case.broke else 'was fixed'} with {having[0]}."
    elif having:
        text = f"{having[0]} is the first release with this commit."
    else:
        text = "No release has this commit yet."
    command, clean = "", [v for v in versions if _is(seen.get(str(v)), "good")]
    if case.broke:
        affected = [version for version in having if _is(seen.get(str(version)), "bad")]
        if affected and clean and clean[-1] > affected[-1]:
            later = [version for version in versions if affected[-1] <= version <= clean[-1]]
            last_bad, first_clean = _first_clean(case, later, seen, roles, pin)
            text += f" {first_clean} is clean again."
            command = _fix_search(options, str(first_clean), str(last_bad))
        elif _is(seen[repository.default_branch], "good"):
            text += " The default branch is clean, so a fix is on its way."
            last_bad_ref = str(affected[-1]) if affected else case.culprit.name
            command = _fix_search(options, targets[-1].id[:12], last_bad_ref)
        elif _is(seen[repository.default_branch], "bad"):
            text += " The default branch still shows it."
    shown = {repository.default_branch: targets[-1].id[:12]}
    rows = [[shown.get(ref, ref), roles[ref], _result(seen[ref])] for ref in roles]
    text += " This finds the fix:" if command else ""
    return Section("Which releases have it?", text, command, [["Version", "Role", "Result"], *rows])


def _is(seen: Seen | None, verdict: str) -> bool:
    return seen is not None and seen.verdict.value == verdict


def _result(seen: Seen) -> str:
    detail = f": {seen.verdict.detail}" if seen.verdict.value == "skip" else ""
    return _SAYS[seen.verdict.value] + detail


def _first_clean(
    case: Case, versions: list[Version], seen: dict[str, Seen], roles: dict[str, str], pin: Pin
) -> tuple[Version, Version]:
    """Bisects releases from an affected one to a clean one."""
    while len(versions) > 2:
        middle = len(versions) // 2
        ref = str(versions[middle])
        (seen[ref],) = case.test([pin(ref)])
        match seen[ref].verdict.value:
            case "good":
                versions = versions[: middle + 1]
            case "bad":
                versions = versions[middle:]
            case "skip":
                versions = versions[:middle] + versions[middle + 1 :]
    roles.setdefault(str(versions[0]), "last affected release")
    roles.setdefault(str(versions[1]), "first clean release")
    return versions[0], versions[1]


def _fix_search(options: Options, good: str, bad: str) -> str:
    return options.suggestion(good=good, bad=bad, budget=None)
