"""Which releases have the culprit? As after any search, but with as many runs as that takes."""

from contextlib import suppress
from dataclasses import dataclass

from packaging.version import Version

from kbisect.core.answer import Finding
from kbisect.core.claims import Judged, Releases
from kbisect.core.evidence import request_like, try_like
from kbisect.core.releases import try_releases
from kbisect.history.ancestry import releases_with
from kbisect.model.errors import EnvironmentProblem
from kbisect.session.catalog import Catalog
from kbisect.session.tester import Tester


@dataclass(frozen=True)
class Reach:
    """How far the culprit's effect reaches."""

    releases: Releases | None
    cherry_picked: list[Version]  # these have a copy of the commit, and not the commit itself
    tip: str  # of the default branch
    at_tip: Judged


def which_releases(finding: Finding, catalog: Catalog, tester: Tester) -> Reach:
    repository = catalog.repository
    assert repository and finding.culprit
    with suppress(EnvironmentProblem):
        repository.update()
    releases = try_releases([finding], None, (), catalog, tester)
    _, cherry_picked = releases_with(repository, finding.culprit.commit)
    tip = catalog.named(repository.default_branch)
    (at_tip,) = try_like(finding, [request_like(finding, tip)], tester)
    return Reach(releases, cherry_picked, tip.id[:12], at_tip)
