"""Says why a search named no culprit, and what to type next."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from kbisect.core.answer import Ends, Finding, NoDifference
from kbisect.history.refs import as_version
from kbisect.model.observation import Observation
from kbisect.model.options import Options
from kbisect.model.result import Reason
from kbisect.model.units import plural
from kbisect.probe import saved_model
from kbisect.projects import project_named
from kbisect.report.words import causes
from kbisect.report.words.commands import Invocation
from kbisect.report.words.elsewhere import another_package
from kbisect.store.journal import Record
from kbisect.symptoms import failures, startup, table

_OTHER_PACKAGES = (
    "If other packages were upgraded too, give --good-env in place of --good and --bad: a "
    "`pip freeze` or the folder of an environment in which the script works."
)


@dataclass(frozen=True)
class Advice:
    headline: str
    next_step: str = ""
    facts: str = ""  # what the runs did

    @property
    def text(self) -> str:
        return _lines(self.facts, self.next_step)


def _lines(*texts: str) -> str:
    return "\n".join(filter(None, texts))


def when_paused(suspects: Sequence[str], noun: str) -> Advice:
    when = "before the search could narrow anything down"
    if suspects:
        when = f"with {plural(len(suspects), noun)} left"
    return Advice(
        f"Paused by the time budget, {when}.",
        "Run the same command to go on. On another machine, add --resume-from with a copy of "
        "the result folder.",
    )


def if_swapped(ends: Ends, user: Invocation) -> str:
    command = user.options.exchanged(ends.good.name, ends.bad.name, user.folder)
    return f"If you swapped the two versions, this reuses the runs:\n  {command}"


def without_culprit(
    finding: Finding, noun: str, options: Options, records: Sequence[Record]
) -> Advice:
    suspects = plural(len(finding.suspects), noun)
    match finding.reason:
        case Reason.BUDGET:
            return when_paused(finding.suspects, noun)
        case Reason.REWRITE:
            verb = "broke" if finding.route.broke else "fixed"
            headline = f"The Keras 3 rewrite {verb} it, between 2.15.0 and 3.0.0."
            return Advice(headline, facts="Its commits cannot be run, so none can be named.")
        case Reason.SKIPPED if finding.outcome == "range":
            return _about_skips(finding, noun, options, records)
        case Reason.SKIPPED:
            return Advice(
                "A release next to the Keras 3 rewrite gives no verdict.",
                f"This searches the releases around it:\n  {options.suggestion(releases=True)}",
            )
        case Reason.MERGE_BASE:
            return Advice(
                f"{finding.route.old.name}, where the two versions part, gives no verdict.",
                "So the direction of the search is unknown. Choose versions of which one descends "
                "from the other, such as two x.y.0 releases, or add --releases.",
            )
        case Reason.SAME_FILES:
            return Advice(
                "The two versions behave differently, yet the package has the same files in both.",
                "The bug shows only sometimes, or something else changed between the runs. "
                "Try versions that are further apart, with --flaky.",
            )
        case Reason.TOO_NOISY:
            return Advice(
                "The measurements are too noisy to name a version.",
                "Further runs show no clear gap between the two. Make the effect larger, or use an "
                "idle machine, and add --fresh.",
            )
        case Reason.RUN_LIMIT:
            return Advice(
                f"The limit on runs was reached. These {suspects} are the likeliest.",
                "Make the symptom show more often, for example with more epochs, and search "
                "between these.",
            )
    return Advice(
        "The symptom shows about as often at the good version as at the bad version.",
        "Nothing in this range changed it. Try an older --good, or make your check stricter.",
    )


def _about_skips(
    finding: Finding, noun: str, options: Options, records: Sequence[Record]
) -> Advice:
    tested = [record for record in records if record.target.id in finding.suspects]
    skipped = []
    details = {}
    for record in tested:
        verdict = finding.symptom.judge(record.run)
        if verdict and verdict.value == "skip":
            skipped.append(record.run)
            details[record.target.id] = verdict.detail
    commonest = Counter(details.values()).most_common(5)
    facts = [f"{count} skipped: {detail}" for detail, count in commonest]
    not_run = set(finding.suspects) - {record.target.id for record in tested}
    if not_run:
        facts.append(f"{len(not_run)} not run, since they lie between others that fail alike.")

    steps = []
    only_bad_fails = finding.ends.bad_run.failed and not finding.ends.good_run.failed
    could_count = only_bad_fails and not options.ask and options.bad_if != "error"
    if could_count and any(run.failed for run in skipped):
        command = replace(options, bad_if="error").command_line()
        steps.append(f"To count that failure as bad too, reusing the finished runs:\n  {command}")
    timeouts = [run.limits.timeout or 0 for run in skipped if run.stopped == "timeout"]
    if timeouts:
        command = replace(options, timeout=f"{3 * max(timeouts):.0f}s").command_line()
        steps.append(f"To give them longer:\n  {command}")
    headline = f"It is one of {plural(len(finding.suspects), noun)}. Skipped runs hide which."
    return Advice(headline, _lines(*steps), _lines(*facts))


def about_ends(alike: NoDifference, user: Invocation) -> Advice:
    """A cause in the user's own set-up comes before any other advice."""
    ends = alike.ends
    advice = _BY_REASON[alike.reason](alike, user)
    runs = "\n".join(f"  {line}" for line in both_runs(ends).splitlines())
    cause = causes.in_environment(ends.good, ends.good_run, user)
    cause = cause or causes.in_environment(ends.bad, ends.bad_run, user)
    both_work = alike.reason is Reason.BOTH_GOOD and not ends.only_good_fails
    if cause and not both_work:
        advice = replace(advice, next_step=cause)
    return replace(advice, facts=advice.facts or runs)


def both_runs(ends: Ends) -> str:
    width = max(len(ends.good.name), len(ends.bad.name))
    good = f"{ends.good.name:{width}}  {_one_line(ends.good_run)}"
    bad = f"{ends.bad.name:{width}}  {_one_line(ends.bad_run)}"
    return f"{good}\n{bad}"


def _one_line(run: Observation) -> str:
    if "loss" in run.nonfinite:
        return failures.nonfinite_text(run, "loss")
    last = run.tail.strip().rpartition("\n")[2]
    if last and not run.error:
        return f"{failures.happened(run)}, last printed: {failures.shorten(last, 120)}"
    return failures.happened(run)


def _never_worked(alike: NoDifference, user: Invocation) -> Advice:
    elsewhere = another_package(alike.ends, user.options, user.python)
    return Advice(
        f"Not a regression: it fails as far back as {alike.ends.good.name}.",
        _lines("If it worked in Keras 2, use --good 2.15.0.", elsewhere),
    )


def _both_bad(alike: NoDifference, user: Invocation) -> Advice:
    if user.options.good_env:
        return Advice(
            "Your script fails in both environments, so there is nothing to search.",
            "Try an older --good-env. The fault may also lie in the data or the machine.",
        )
    elsewhere = another_package(alike.ends, user.options, user.python)
    return Advice(
        "Your script fails at both versions, so there is nothing to search.",
        _lines("Try an older --good, or leave it out.", _OTHER_PACKAGES, elsewhere),
    )


def _swapped(alike: NoDifference, user: Invocation) -> Advice:
    ends = alike.ends
    options = user.options
    if options.good_env:
        return Advice(
            "Your script fails in the good environment and passes in the bad one.",
            "If you mixed them up, swap --good-env and --bad-env.",
        )
    swapped = options.suggestion(good=ends.bad.name, bad=ends.good.name)
    step = f"If you mixed them up, run:\n  {swapped}"
    if startup.could_not_start(ends.good_run):
        step = f"{causes.before_import(ends.good, options)} {step}"
    headline = f"The script fails at {ends.good.name}, which you called good, and passes at "
    return Advice(f"{headline}{ends.bad.name}.", step)


def _skipped(alike: NoDifference, user: Invocation) -> Advice:
    options = user.options
    neither_builds = alike.ends.good_run.build_error and alike.ends.bad_run.build_error
    are_releases = all(as_version(ref or "0") for ref in (options.good, options.bad))
    may_be_wrong_repository = not (options.releases or project_named(options.project).github)
    if neither_builds and are_releases and may_be_wrong_repository:
        return Advice(
            "Neither version builds.",
            f"Check that this is the repository of {options.project}, or search its releases:"
            f"\n  {options.suggestion(releases=True, repo=None)}",
        )
    return Advice("One of the two versions cannot be tested.", "Choose a version next to it.")


def _another_symptom(alike: NoDifference, user: Invocation) -> Advice:
    return Advice(
        f"The runs end in another way than --bad-if {user.options.bad_if} looks for.",
        "Leave --bad-if out to search for that.",
    )


def _no_value(alike: NoDifference, user: Invocation) -> Advice:
    name = table.parse(user.options.bad_if).argument
    step = f'Print it like this: print("{name}:", value)'
    reported = sorted(alike.ends.good_run.values.keys() & alike.ends.bad_run.values.keys())
    if reported:
        step = f"Both versions report {', '.join(reported[:12])}. {step}"
    return Advice(f"A version never reports {name}.", step)


def _too_noisy(alike: NoDifference, user: Invocation) -> Advice:
    return Advice(
        "The two versions cannot be told apart from their noise.",
        "Make the effect larger, fix the seed with keras.utils.set_random_seed(0), or check that "
        "the two versions are not swapped.",
        facts=f"  {alike.measured}",
    )


def _both_good(alike: NoDifference, user: Invocation) -> Advice:
    ends = alike.ends
    options = user.options
    if ends.only_good_fails or "loss" in ends.good_run.nonfinite:
        return Advice(
            f"The script works with {ends.bad.name}, so there is nothing to search.",
            "If its result is wrong, print that, and name a version that worked with --good.",
        )
    other_packages = "" if options.good_env else _OTHER_PACKAGES
    compared_all = table.parse(options.bad_if).any_output
    hints = [] if compared_all else table.hints(ends.good_run, ends.bad_run)
    if hints:
        listed = [f"  {what}\n    {option}" for what, option in hints]
        ask = "Add the option for the one that you mean. Finished runs are reused."
        return Advice(
            "Your script passes at both versions, but they differ in other ways.",
            _lines(f"At {ends.bad.name}:", *listed, ask, other_packages),
        )

    said = ["Make the script print or check what goes wrong."]
    if saved_model.is_named(options):
        said = ["The file loads and predicts alike in both. Give a script that shows the bug."]
    elif compared_all and not ends.bad_run.tests:
        is_equal = ends.good_run.lines == ends.bad_run.lines
        same = "It prints the same at both."
        said.insert(0, same if is_equal else "Its output differs by no more than chance.")
    if not options.flaky:
        said.append("If the bug shows only sometimes, add --flaky.")
    if len(ends.bad_run.devices) < 2 and not options.devices:
        said.append("If it needs two GPUs, add --devices cpu:2.")
    headline = "Your script passes at both versions, so there is nothing to search."
    return Advice(headline, _lines(" ".join(said), other_packages))


_BY_REASON: dict[Reason, Callable[[NoDifference, Invocation], Advice]] = {
    Reason.NEVER_WORKED: _never_worked,
    Reason.BOTH_BAD: _both_bad,
    Reason.SWAPPED: _swapped,
    Reason.SKIPPED: _skipped,
    Reason.ANOTHER_SYMPTOM: _another_symptom,
    Reason.NO_VALUE: _no_value,
    Reason.TOO_NOISY: _too_noisy,
    Reason.BOTH_GOOD: _both_good,
}
