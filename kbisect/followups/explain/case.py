"""A found culprit, and the means to try variations of it."""

from collections.abc import Sequence
from dataclasses import dataclass

from kbisect.core.answer import Ending, Ends, Searched
from kbisect.core.evidence import Seen, try_like
from kbisect.history.repository import Repository
from kbisect.model.observation import Judgement
from kbisect.model.target import Target
from kbisect.search.steps import Found
from kbisect.session.catalog import Catalog
from kbisect.session.tester import Condition, Pool


@dataclass(frozen=True)
class Case:
    """A culprit, and the search by whose symptom its variations are judged."""

    pool: Pool
    repository: Repository
    searched: Searched
    culprit: Target
    parent: Target

    @property
    def ends(self) -> Ends:
        return self.searched.ends

    @property
    def broke(self) -> bool:
        return self.searched.route.broke

    @property
    def sides(self) -> tuple[Target, Target]:
        """Of the culprit and its parent, the one without the symptom and the one with it."""
        return (self.parent, self.culprit) if self.broke else (self.culprit, self.parent)

    @property
    def like_culprit(self) -> Judgement:
        return "bad" if self.broke else "good"

    def test(self, targets: Sequence[Target], conditions: Sequence[Condition] = ()) -> list[Seen]:
        """Each target under its condition, side by side where there are several slots."""
        return try_like(self.searched, targets, self.pool, conditions)


def cases_of(endings: Sequence[Ending], catalog: Catalog, pool: Pool) -> list[Case]:
    """One for each commit that was found, with its first symptom."""
    cases: dict[str, Case] = {}
    repository = catalog.repository
    for ending in endings:
        if repository and isinstance(ending, Searched) and isinstance(ending.result, Found):
            id = ending.result.id
            culprit, parent = map(repository.target, (id, repository.parents(id)[0]))
            cases.setdefault(id, Case(pool, repository, ending, culprit, parent))
    return list(cases.values())
