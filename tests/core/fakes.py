"""A tester and a catalog that start no process. Versions are numbered, and a rule is the probe."""

from dataclasses import replace
from itertools import pairwise

from packaging.version import Version

from kbisect.builds.interpreter import Interpreter
from kbisect.core import search as core
from kbisect.core.culprits import with_earlier_changes
from kbisect.core.goal import Goal
from kbisect.history.repository import Span
from kbisect.model.observation import Frame, Limits, Observation, Raised
from kbisect.model.target import Target
from kbisect.projects.keras import Keras
from kbisect.session.tester import Seeds
from kbisect.store.journal import Record
from kbisect.symptoms import table
from kbisect.symptoms.chance import ChanceHints

PYTHON = Interpreter("/env/python", "3.11.7", "Linux", {"jax": "0.4.35"})
PASSES = Observation(exit_code=0, lines=(), imported_from="build")


def raises(kind="ValueError", message="it is broken", line=3, **more):
    frames = (Frame("probe.py", line, "<module>", mine=True, past=(line + 1, 99)),)
    return Observation(
        exit_code=1, error=Raised(kind, message, frames), lines=(), imported_from="build", **more
    )


def prints(*lines, **more):
    return replace(PASSES, lines=lines, tail="\n".join(lines), **more)


def version(name):
    return Target(str(name), label=str(name))


class FakeTester:
    """`rule` takes a version's name and the request, with its seed, and gives the run."""

    slots, ahead, running = 1, 0, property(lambda _: [])

    def __init__(self, rule, warm=False):
        self._rule, self._records, self.requests = rule, [], []
        self._seeds, self._warm = Seeds(), warm

    def observe(self, requests, likely_next=()):
        stored, runs = list(self._records), []
        for request in requests:
            record = next(filter(request.met_by, stored), None)
            if record:
                stored.remove(record)
            runs.append((record or self._run(request)).run)
        return runs

    def _run(self, request):
        request = replace(request, seed=self._seeds.next_for(request, self))
        run = replace(
            self._rule(request.target.id, request),
            limits=request.limits,
            timed=request.timed,
            traced=request.trace,
            warm=self._warm and not (request.plain or request.timed),
            seed=request.seed,
        )
        self.requests.append(request)
        number = len(self._records) + 1
        varied = request.condition.name, request.probe_key
        record = Record(number, request.target, request.phase, run, *varied, request.is_evidence)
        self._records.append(record)
        return self._records[-1]

    def records(self):
        return [record for record in self._records if not record.probe]

    def steer(self, wanted, moot, ahead=()):
        for request in wanted:
            self._run(request)

    def wait(self, likely_next=()):
        pass

    @property
    def tested(self):
        return [request.target.id for request in self.requests]


class FakeCatalog:
    """Each branch lists its versions, oldest first."""

    noun = "commit"
    repository = None
    project = Keras("keras")

    def __init__(self, *branches, rewrite=None, scores=None, older=()):
        self._scores, self._older = scores or {}, list(older)
        self._branches, self.rewrite = [branch.split() for branch in branches], rewrite

    def _ancestors(self, target):
        branch = next(branch for branch in self._branches if target.id in branch)
        return branch[: branch.index(target.id) + 1]

    def target(self, id):
        return version(id)

    named = target

    def missing_companion(self, end, run):
        return None

    def span(self, old, new):
        ids = self._ancestors(version(new))
        return Span({child: [parent] for parent, child in pairwise(ids[ids.index(old) :])})

    def scores(self, span, trace):
        return self._scores

    def releases_before(self, target):
        return self._older

    def other_wheel(self, target):
        return None

    def precedes(self, one, other):
        return one.id in self._ancestors(other)

    def merge_base(self, one, other):
        return version([id for id in self._ancestors(one) if id in self._ancestors(other)][-1])


class Released(FakeCatalog):
    """Commits 0 to 40, in which commit 4n is the release 3.n.0."""

    def __init__(self, yanked=()):
        super().__init__(" ".join(map(str, range(41))))
        self._yanked = yanked

    def releases_near(self, target):
        return {Version(f"3.{n}.0"): (version(4 * n),) for n in range(11)}

    def releases_with(self, id, among):
        return {release for release in among if 4 * release.minor >= int(id)}

    def is_yanked(self, release):
        return release.minor in self._yanked


def answer_of(good, bad, catalog, tester, bad_if=None, hints=None, trace=False):
    """Of a whole search. This is the one place in which the tests' tables call the core."""
    goal = Goal(table.parse(bad_if), Limits(), hints or ChanceHints(), trace)
    good = None if good is None else version(good)
    answer = core.search(good, version(bad), goal, catalog, tester, lambda _: None)
    return with_earlier_changes(answer, goal, catalog, tester, lambda _: None)


def search(rule, commits=16, bad_if=None, **more):
    """The findings of a search from 0 to `commits`. `rule` takes a commit's number."""
    return search_with(FakeTester(lambda name, _: rule(int(name))), commits, bad_if, **more)


def search_with(
    tester, commits=16, bad_if=None, hints=None, scores=None, trace=False, backwards=False
):
    """Without findings, the list holds why the ends did not differ."""
    catalog = FakeCatalog(" ".join(map(str, range(commits + 1))), scores=scores)
    good, bad = (commits, 0) if backwards else (0, commits)
    answer = answer_of(good, bad, catalog, tester, bad_if, hints, trace)
    return list(answer.findings) or [answer.compared]


def named(findings):
    """For each, its culprit, or else why it has none."""
    return [finding.reason or int(finding.suspects[0]) for finding in findings]
