"""Says why a search named no culprit, and what to type next."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import assert_never

from kbisect.builds import sources
from kbisect.builds.distributions import Distribution, installed_in
from kbisect.builds.interpreter import Interpreter, project_of
from kbisect.core.answer import Alike, Blocked, Ends, Searched, Unusable
from kbisect.history.refs import as_version
from kbisect.model.observation import Observation
from kbisect.model.options import BACKENDS, Options
from kbisect.model.result import Reason
from kbisect.model.units import plural
from kbisect.probe import saved_model
from kbisect.projects import project_named
from kbisect.report.words import causes
from kbisect.search.steps import NoChange, Range
from kbisect.store.journal import Record
from kbisect.symptoms import failures, startup, table

Advice = tuple[str, str]  # a headline, and what stands under it


def when_paused(suspects: Sequence[str], noun: str) -> Advice:
    left = f"with {plural(len(suspects), noun)} left"
    return (
        f"Paused by the time budget, {left if suspects else 'before the search proper began'}.",
        (
            "Run the same command to go on. On another machine, add --resume-from with a copy of "
            "the result folder."
        ),
    )


def good_fails(ends: Ends) -> str:
    return (
        f"The script fails at {ends.good.name}, which you called good, and passes at "
        f"{ends.bad.name}."
    )


def if_swapped(ends: Ends, options: Options, folder: Path) -> str:
    command = options.exchanged(ends.good.name, ends.bad.name, folder)
    return f"If you swapped the two versions, this reuses the runs:\n  {command}"


def about_route(blocked: Blocked, options: Options) -> Advice:
    route = blocked.route
    match blocked.reason:
        case Reason.REWRITE:
            verb = "broke" if route.broke else "fixed"
            said = (
                "Most commits between the two cannot be imported as keras, so no single one can "
                "be named."
            )
            return f"The Keras 3 rewrite {verb} it, between 2.15.0 and 3.0.0.", said
        case Reason.SKIPPED:
            return "A release next to the Keras 3 rewrite gives no verdict.", (
                f"This searches the releases around it:\n  {options.suggestion(releases=True)}"
            )
        case Reason.MERGE_BASE:
            return f"{route.old.name}, where the two versions part, gives no verdict.", (
                "So the direction of the search is unknown. Choose versions of which one descends "
                "from the other, such as two x.y.0 releases, or add --releases."
            )
        case Reason.SAME_FILES:
            return (
                "The two versions behave differently, yet the package has the same files in both.",
                (
                    "The probe is flaky, or something else changed between the runs. "
                    "Try versions that are further apart, with --flaky."
                ),
            )
    assert_never(blocked.reason)


def about_search(
    result: Range | NoChange,
    noun: str,
    searched: Searched,
    options: Options,
    records: Sequence[Record],
) -> Advice:
    symptom = searched.symptom
    if isinstance(result, NoChange) and symptom.timed:
        return "The measurements are too noisy to name a version.", (
            "Further runs show no clear gap between the two. Make the effect larger, or use an "
            "idle machine, and add --fresh."
        )
    if isinstance(result, NoChange):
        return "The symptom shows about as often at the good version as at the bad version.", (
            "Nothing in this range changed it. Try an older --good, or make the probe stricter."
        )
    count = plural(len(result.ids), noun)
    match result.reason:
        case Reason.RUN_LIMIT:
            return f"The run limit was reached with {count} likeliest.", (
                "Make the symptom show more often, for example with more epochs, and search "
                "between these."
            )
        case Reason.SKIPPED:
            skips = _about_skips(set(result.ids), searched, options, records)
            return f"It is one of {count}; those that were skipped hide which.", skips
    assert_never(result.reason)


def _about_skips(
    suspects: set[str], searched: Searched, options: Options, records: Sequence[Record]
) -> str:
    symptom, ends = searched.symptom, searched.ends
    records = [record for record in records if record.target.id in suspects]
    skipped = [(r, v.detail) for r in records if (v := symptom.judge(r.run)) and v.value == "skip"]
    details = Counter({record.target.id: detail for record, detail in skipped}.values())
    lines = [f"  {count} skipped: {detail}" for detail, count in details.most_common(5)]
    if unrun := suspects - {record.target.id for record in records}:
        lines.append(f"  {len(unrun)} not run: between others that fail alike")
    only_bad_fails = ends.bad_run.failed and not ends.good_run.failed and not options.ask
    if only_bad_fails and options.bad_if != "error" and any(r.run.failed for r, _ in skipped):
        again = replace(options, bad_if="error").command_line()
        lines.append(f"To count that failure as bad too, reusing the finished runs:\n  {again}")
    if timeouts := [r.run.limits.timeout or 0 for r, _ in skipped if r.run.stopped == "timeout"]:
        longer = replace(options, timeout=f"{3 * max(timeouts):.0f}s").command_line()
        lines.append(f"To give them longer:\n  {longer}")
    return "\n".join(lines)


def about_ends(compared: Alike | Unusable, options: Options, python: Interpreter) -> Advice:
    ends = compared.ends
    width = max(len(ends.good.name), len(ends.bad.name))
    runs = ((ends.good, ends.good_run), (ends.bad, ends.bad_run))
    listing = "".join(f"  {end.name:{width}}  {_one_line(run)}\n" for end, run in runs)
    found = (causes.in_environment(end, run, options, python) for end, run in runs)
    cause = next(filter(None, found), None)
    match compared.reason:
        case Reason.NEVER_WORKED:
            return f"Not a regression: it fails as far back as {ends.good.name}.", (
                cause
                or "If it worked in Keras 2, use --good 2.15.0. "
                + _elsewhere(ends, options, python)
            )
        case Reason.BOTH_BAD if options.good_env:
            return (
                "The probe fails in both environments, so there is nothing to bisect.",
                listing
                + (
                    cause
                    or "Try an older --good-env. The fault may also lie in the data or the machine."
                ),
            )
        case Reason.SWAPPED if options.good_env:
            return "The probe fails in the good environment and passes in the bad one.", listing + (
                cause or "If you mixed them up, swap --good-env and --bad-env."
            )
        case Reason.BOTH_BAD:
            return "The probe fails at both versions, so there is nothing to bisect.", listing + (
                cause
                or f"Try an older --good, or leave it out.{_other_packages(options)}\n"
                f"{_elsewhere(ends, options, python)}"
            )
        case Reason.SWAPPED:
            swapped = options.suggestion(good=ends.bad.name, bad=ends.good.name)
            said = f"If you mixed them up, run:\n  {swapped}"
            if startup.could_not_start(ends.good_run):
                said = f"{causes.before_import(ends.good, options)} {said}"
            return good_fails(ends), listing + (cause or said)
        case Reason.SKIPPED if _neither_builds(ends, options):
            return "Neither version builds.", listing + (
                f"Check that this is the repository of {options.project}, or search its releases:"
                f"\n  {options.suggestion(releases=True, repo=None)}"
            )
        case Reason.SKIPPED:
            return "A version cannot be tested.", listing + (
                cause or "Choose a version next to it."
            )
        case Reason.ANOTHER_SYMPTOM:
            return (
                f"The runs end in another way than --bad-if {options.bad_if} looks for.",
                listing + (cause or "Leave --bad-if out to search for that."),
            )
        case Reason.NO_VALUE:
            names = sorted(ends.good_run.values.keys() & ends.bad_run.values.keys())
            known = f"Both versions report {', '.join(names[:12])}. " if names else ""
            name = table.parse(options.bad_if).argument
            return f"A version never reports {name}.", listing + (
                cause or f'{known}Print it like this: print("{name}:", value)'
            )
        case Reason.TOO_NOISY:
            return "The two versions cannot be told apart from their noise.", (
                f"  {compared.measured}\nMake the effect larger, fix the seed with "
                "keras.utils.set_random_seed(0), or check that the two versions are not swapped."
            )
        case Reason.BOTH_GOOD if ends.only_good_fails or "loss" in ends.good_run.nonfinite:
            return f"The script works with {ends.bad.name}, so there is nothing to search.", (
                listing
                + (
                    cause
                    or "If its result is wrong, print that, and name a version that worked with "
                    "--good."
                )
            )
        case Reason.BOTH_GOOD:
            headline, text = _both_pass(ends, listing, options)
            return headline, text + _other_packages(options)
    assert_never(compared.reason)


def _both_pass(ends: Ends, listing: str, options: Options) -> Advice:
    compared_all = table.parse(options.bad_if).any_output
    if not compared_all and (found := table.hints(ends.good_run, ends.bad_run)):
        listed = "\n".join(f"  {what}\n    {option}" for what, option in found)
        return "The probe passes at both versions, but they differ in other ways.", (
            f"{listing}At {ends.bad.name}:\n{listed}\n"
            "Add the option for the one that you mean. Finished runs are reused."
        )
    said = ["Make the script print or check what goes wrong."]
    if saved_model.is_named(options):
        said = ["The file loads and predicts alike in both. Give a script that shows the bug."]
    elif compared_all and not ends.bad_run.tests:
        said.insert(0, "Their output differs by no more than chance.")
    if not options.flaky:
        said.append("If it shows only sometimes, add --flaky.")
    if len(ends.bad_run.devices) < 2 and not options.devices:
        said.append("If it needs two GPUs, add --devices cpu:2.")
    headline = "The probe passes at both versions, so there is nothing to bisect."
    return headline, listing + " ".join(said)


def _other_packages(options: Options) -> str:
    if options.good_env:
        return ""
    return (
        "\nIf other packages were upgraded too, give --good-env in place of --good and --bad: a "
        "`pip freeze` or the folder of an environment in which the script works."
    )


def _one_line(run: Observation) -> str:
    if "loss" in run.nonfinite:
        return failures.nonfinite_text(run, "loss")
    last = run.tail.strip().rpartition("\n")[2]
    said = f", last printed: {failures.shorten(last, 120)}" if last and not run.error else ""
    return failures.happened(run) + said


def _neither_builds(ends: Ends, options: Options) -> bool:
    are_releases = all(as_version(ref or "0") for ref in (options.good, options.bad))
    if options.releases or not are_releases or project_named(options.project).github:
        return False
    return bool(ends.good_run.build_error and ends.bad_run.build_error)


def _elsewhere(ends: Ends, options: Options, python: Interpreter) -> str:
    if not project_named(options.project).stands_alone:
        return ""
    if failures.same_failure(ends.good_run, ends.bad_run) and (
        inside := _failing_package(ends.bad_run, python)
    ):
        name, own = inside
        url = None if project_named(name).github else sources.repository_of(own)
        by_commit = not own.is_compiled and bool(url or project_named(name).github)
        changes = {"package": name, "releases": not by_commit, "repo": url if by_commit else None}
        command = options.suggestion(good=None, bad=None, **changes)
        return f"Both fail inside {name}. This searches that package:\n  {command}"
    backend = ends.bad_run.backend or "tensorflow"
    package = next((p for p in python.packages if p == f"{backend}-cpu"), backend)
    if package not in python.packages:
        return ""
    command = options.suggestion(good=None, bad=None, repo=None, releases=True, package=package)
    return f"The fault may lie outside Keras. This searches {backend}'s releases:\n  {command}"


def _failing_package(run: Observation, python: Interpreter) -> tuple[str, Distribution] | None:
    """The innermost package in the traceback that is no backend or test runner."""
    files = [frame.file for frame in (run.error.frames if run.error else ())]
    modules = [found[1] for file in files if (found := re.search(r"-packages/(\w+)", file))]
    installed = installed_in(python.sites)
    for module in reversed(modules):
        if module not in (*BACKENDS, "jaxlib", "numpy", "optree", "_pytest", "pluggy", "IPython"):
            likely = sorted(installed, key=lambda name: name != project_of(module))
            owners = ((name, installed[name][0]) for name in likely)
            return next((each for each in owners if module in each[1].modules), None)
    return None
