"""One search from its refs to its outcome. Run again, it replays the journal and goes on."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from kbisect.history.suspicion import Trace, score_commits
from kbisect.model.errors import BadInput, OutOfTime
from kbisect.model.events import Notice
from kbisect.model.result import Outcome
from kbisect.model.target import Target
from kbisect.model.units import plural
from kbisect.search.graph import Graph
from kbisect.search.steps import Found, NoChange, Question, Range
from kbisect.symptoms.choosing import STEP_MULTIPLE
from kbisect.workflow import pairing, routing
from kbisect.workflow.bench import Bench
from kbisect.workflow.ends import Ends, compare, shortcut_misled
from kbisect.workflow.narrowing import ShortcutMisled, narrow
from kbisect.workflow.setting_up import set_up
from kbisect.workflow.wheel_check import compare_wheels


@dataclass
class Inquiry:
    """What is known so far."""

    outcome: Outcome = "paused"
    reason: str | None = "budget"
    ends: Ends | None = None
    route: routing.Route | None = None
    graph: Graph | None = None
    trace: Trace = field(default_factory=lambda: Trace({}))
    learned: str = ""
    suspects: Sequence[str] = ()
    confidence: float | None = None


def investigate(bench: Bench) -> Inquiry:
    good, bad = _named_ends(bench)
    inquiry = Inquiry()
    try:
        if good:
            set_up(bench, good)
        try:
            _search(bench, inquiry, good, bad)
        except ShortcutMisled:
            bench.lab.journal.go_cold()
            _search(bench, inquiry := Inquiry(), good, bad)
    except OutOfTime:
        inquiry.outcome, inquiry.reason = "paused", "budget"
    return inquiry


def _named_ends(bench: Bench) -> tuple[Target | None, Target]:
    options = bench.options
    ref = options.bad or bench.python.version_of(options.project)
    if ref is None:
        raise BadInput(
            f"--bad defaults to the installed {options.project}, and {bench.python.executable} "
            "has none.\nName the version that fails, as in --bad 3.7.0."
        )
    if options.setup and not options.good:
        raise BadInput("--setup runs on the good version.\nName it with --good.")
    good = bench.pinned(options.good) if options.good else None
    bad = bench.pinned(ref.partition("+")[0] if not options.bad else ref)
    if not options.bad:
        bench.emit(Notice(f"The bad end is the installed {options.project}, {bad.name}."))
    if good and good.id == bad.id:
        raise BadInput(
            f"{good.name} and {bad.name} are the same {bench.catalog.noun}.\n"
            "Give a version that works as --good, and one that does not as --bad."
        )
    if good and bench.repository:
        bench.repository.merge_base(good, bad)  # refuses unrelated ends before any run
    return good, bad


def _search(bench: Bench, inquiry: Inquiry, good: Target | None, bad: Target) -> None:
    lab = bench.lab
    if lab.journal.cold:
        lab.note(
            "Runs with a warm start or tracing disagreed with other runs, so they were discarded. "
            "Every run now starts a new interpreter."
        )
    ends, bad = (compare(bench, good, bad), bad) if good else routing.walk_back(bench, bad)
    if nearer := good and pairing.stand_in(bench, ends):
        ends = compare(bench, nearer, bad)
    inquiry.ends = ends
    if ends.reason or not ends.symptom:
        if shortcut_misled(bench, ends):
            raise ShortcutMisled
        compare_wheels(bench, ends)
        alike = ends.reason in ("both-good", "both-bad", "too-noisy", "never-worked")
        inquiry.outcome, inquiry.reason = "no-difference" if alike else "inconclusive", ends.reason
        return
    bench.emit(Notice(f"Symptom: {ends.symptom.description}"))
    if ends.bad_run.failed and (remedy := pairing.mismatch(bench, ends.bad, ends.bad_run)):
        lab.note(f"This failure may not be the one that you mean. {remedy}")
    if ends.good_run.stopped == "steps" and not bench.options.steps:
        lab.note(
            f"A run counts as good after {plural(ends.good_run.steps, 'step')}: "
            f"{STEP_MULTIPLE} times as far as the bad end got, and at least 100. "
            "--steps changes that."
        )

    route = inquiry.route = routing.route(bench, ends, bad)
    if route.reason:
        inquiry.outcome = "range" if route.reason == "keras-3-rewrite" else "inconclusive"
        inquiry.reason = route.reason
        if bench.repository and inquiry.outcome == "range":
            inquiry.suspects = list(bench.repository.between(route.old.id, route.new.id))
        return
    question = _question(bench, inquiry, ends, route)
    if not question.graph.candidates:
        inquiry.outcome, inquiry.reason = "inconclusive", "same-files"
        return

    def left(suspects: Sequence[str]) -> None:
        inquiry.suspects = suspects

    outcome = narrow(bench, question, [ends.good, ends.bad, route.old, route.new], left)
    inquiry.confidence = outcome.confidence
    match outcome:
        case Found(id):
            inquiry.outcome, inquiry.reason, inquiry.suspects = "found", None, [id]
        case Range(ids, reason):
            inquiry.outcome, inquiry.reason, inquiry.suspects = "range", reason, ids
        case NoChange():
            inquiry.outcome, inquiry.reason, inquiry.suspects = "no-difference", "same-rate", []


def _question(bench: Bench, inquiry: Inquiry, ends: Ends, route: routing.Route) -> Question:
    span = bench.catalog.span(route.old.id, route.new.id)
    graph = inquiry.graph = Graph(route.old.id, span.parents, span.same)
    inquiry.suspects = graph.names(graph.candidates)
    inquiry.learned = plural(len(span.parents), bench.catalog.noun)
    scores = {}
    if bench.repository:
        # Discarded runs still serve here, since scores only order the runs.
        traced = {r.target.id: r.run for r in bench.lab.journal.records.values() if r.run.executed}
        runs = [traced.get(end.id, ends.bad_run) for end in (ends.good, ends.bad)]
        inquiry.trace = Trace.of(*runs)
        scores = score_commits(bench.repository, span, inquiry.trace)
        inquiry.learned += f", {_change(len(inquiry.suspects))} shipped files"
        if inquiry.trace.files:
            ran = len(scores.keys() & set(inquiry.suspects))
            inquiry.learned += f", {_change(ran)} code that your probe ran"
    aim = "what broke it" if route.broke else "what fixed it"
    bench.emit(Notice(f"Looking for {aim}, {route.old.name}..{route.new.name}: {inquiry.learned}."))
    return Question(graph, route.broke, scores, bench.options.flaky, wary=bench.lab.journal.cold)


def _change(commits: int) -> str:
    return f"{commits:,} change" + "s" * (commits == 1)
