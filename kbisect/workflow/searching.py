"""A whole search: set up, investigate, explain, and store the result."""

import os
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path

from kbisect.builds.cache import remove
from kbisect.model.errors import BadInput
from kbisect.model.events import Emit
from kbisect.model.options import Options
from kbisect.model.privacy import scrub, scrub_all
from kbisect.model.records import load
from kbisect.model.result import Findings
from kbisect.workflow import folder as result_folder
from kbisect.workflow.bench import Bench, open_bench
from kbisect.workflow.conclusion import conclude
from kbisect.workflow.explain import Answers, explain
from kbisect.workflow.inquiry import Inquiry, investigate
from kbisect.workflow.journal import Journal
from kbisect.workflow.lab import Ask


def search(
    options: Options, emit: Emit, ask: Ask | None, as_markdown: Callable[[Findings], str]
) -> tuple[Findings, Path]:
    options.check()
    folder = result_folder.location(options)
    with open_bench(options, folder, emit, ask) as bench:
        inquiry = investigate(bench)
        answers = _answers(bench, inquiry)
        findings, diff = conclude(bench, inquiry)
        story = replace(findings._story, sections=answers.sections, unfinished=answers.unfinished)
        findings = replace(findings, explanation=answers.explanation, _story=story)
        findings = load(Findings, scrub_all(asdict(findings)))
        files = {
            "culprit.diff": diff,
            result_folder.PATCH: answers.patch,
            "report.md": as_markdown(findings),
            "result.json": findings._json() + "\n",
            **_probe_copies(bench),
        }
        for name, text in files.items():
            if text:
                result_folder.write(folder / name, text)
            else:
                remove(folder / name)
    return findings, folder


def to_explain(typed: str | None) -> Options:
    """The options that take a finished search on to `explain`."""
    folder = result_folder.find(typed)
    findings, options = result_folder.stored_findings(folder), Journal(folder).options
    if options is None or findings is None or findings.outcome != "found":
        raise BadInput(
            f"The search in {folder} named no single commit, so there is nothing to explain.\n"
            "Its report.md says what to try next."
        )
    if options.releases:
        raise BadInput(
            "That search found a release, and `explain` takes a commit apart.\n"
            + findings._story.advice
        )
    # The result folder may have come from another machine.
    started_in = options.folder if os.path.isdir(options.folder) else os.getcwd()
    python = options.python if os.path.isdir(options.folder) else None
    options = replace(options, folder=started_in, python=python, budget=None, verbose=False)
    return replace(options, out=str(folder), explain=True, resume_only=True)


def _answers(bench: Bench, inquiry: Inquiry) -> Answers:
    if inquiry.outcome != "found":
        return Answers()
    if bench.options.explain:
        return explain(bench, inquiry)
    # Repeating the search must not drop an explanation that still holds.
    earlier = result_folder.stored_findings(bench.folder, required=False)
    if not (earlier and earlier.explanation and earlier.suspects == list(inquiry.suspects)):
        return Answers()
    patch = bench.folder / result_folder.PATCH
    text = patch.read_bytes().decode(errors="surrogateescape") if patch.exists() else ""
    return Answers(earlier.explanation, earlier._story.sections, text)


def _probe_copies(bench: Bench) -> dict[str, str]:
    sources = {**bench.probe.sources, **(bench.setup.sources if bench.setup else {})}
    root = os.path.commonpath([path.parent for path in sources]) if sources else ""
    return {f"probe/{path.relative_to(root)}": scrub(text) for path, text in sources.items()}
