"""A found culprit, and the means to try variations of it."""

from collections.abc import Sequence
from dataclasses import dataclass

from kbisect.history.repository import Repository
from kbisect.model.observation import Judgement
from kbisect.model.target import Target
from kbisect.search.steps import Found
from kbisect.session.tester import Condition, Pool
from kbisect.workflow.endings import Ends, Searched
from kbisect.workflow.evidence import Seen, try_like


@dataclass(frozen=True)
class Case:
    """A culprit, and the search by whose symptom its variations are judged."""

    pool: Pool
    repository: Repository
    searched: Searched
    culprit: Target
    parent: Target

    @classmethod
    def of(cls, searched: Searched, found: Found, repository: Repository, pool: Pool) -> "Case":
        culprit, parent = map(repository.target, (found.id, repository.parents(found.id)[0]))
        return cls(pool, repository, searched, culprit, parent)

    @property
    def ends(self) -> Ends:
        return self.searched.ends

    @property
    def broke(self) -> bool:
        return self.searched.route.broke

    @property
    def like_culprit(self) -> Judgement:
        return "bad" if self.broke else "good"

    def test(self, targets: Sequence[Target], conditions: Sequence[Condition] = ()) -> list[Seen]:
        """Each target under its condition, side by side where there are several slots."""
        return try_like(self.searched, targets, self.pool, conditions)
