"""The trials of a search, laid out on its graph."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from kbisect.model.observation import Judgement
from kbisect.search.likelihood import Throw
from kbisect.search.nodes import Nodes, holds, members, set_of, single, without
from kbisect.search.steps import Question, Trial


class Verdicts:
    """Which nodes ran like the old end, which like the new end, and which cannot be tested."""

    def __init__(self, question: Question, trials: Sequence[Trial]) -> None:
        self.question = question
        self.graph = question.graph
        self.runs: dict[int, list[Trial]] = defaultdict(list)
        for trial in trials:
            self.runs[self.graph[trial.id]].append(trial)
        self.skips: dict[int, str] = {}  # and why
        self.old = self.new = 0
        self.throws: list[Throw] = []
        for node, runs in self.runs.items():
            judged = [run for run in runs if run.verdict != "skip"]
            # One mishap does not undo a verdict, but a commit that mostly fails to run has none.
            if len(runs) > 3 * len(judged):
                self.skips[node] = next(run.reason for run in runs if run.verdict == "skip")
                continue
            for run in judged:
                if run.verdict == question.new_verdict:
                    self.new |= single(node)
                else:
                    self.old |= single(node)
                seed = -1 - len(self.throws) if run.seed is None else run.seed
                self.throws.append(Throw(seed, node, run.verdict == "bad"))
        self.throws.sort()

    @cached_property
    def undone(self) -> Nodes:
        """Nodes with a change that a later commit took back. They say nothing about ours."""
        descendants = self.graph.descendants
        undone = 0
        for early in members(self.new):
            later = descendants[early] & self.old
            if later:
                mended = 0
                for late in members(later):
                    mended |= descendants[late]
                undone |= without(descendants[early], mended)
        return undone

    def ran_plain(self, node: int, verdict: Judgement) -> bool:
        return any(run.plain and run.verdict == verdict for run in self.runs.get(node, ()))

    @cached_property
    def seed(self) -> int | None:
        """The seed under which the symptom showed nearest to the good end."""
        shown = [throw for throw in self.throws if throw.shown and throw.seed >= 0]
        towards_bad = 1 if self.question.broke else -1
        return min(shown, key=lambda throw: towards_bad * throw.node).seed if shown else None

    @cached_property
    def open_to_seed(self) -> Nodes:
        """The nodes whose verdict under that seed does not follow from the runs that had it."""
        if self.seed is None:
            return 0
        implied = set_of(self.skips)
        for seed, node, shown in self.throws:
            if seed == self.seed:
                is_new = shown == self.question.broke
                implied |= self.graph.descendants[node] if is_new else self.graph.ancestors[node]
        return without(single(len(self.graph.ids)) - 1, implied)

    def seed_for(self, node: int) -> int | None:
        """Commits are compared under a seed that shows the bug, and checked under new ones."""
        return self.seed if holds(self.open_to_seed, node) else None
