"""Some published wheels were not built from their tag. That can explain ends that agree."""

import filecmp
from contextlib import suppress
from pathlib import Path

from kbisect.builds.releases import release
from kbisect.history.refs import as_version
from kbisect.model.errors import BuildFailed, EnvironmentProblem
from kbisect.symptoms import failures
from kbisect.workflow.bench import Bench
from kbisect.workflow.ends import Ends


def compare_wheels(bench: Bench, ends: Ends) -> None:
    """Runs the wheel of the end that did not behave as the user said, if its files differ."""
    if ends.reason not in ("both-good", "both-bad") or not bench.repository:
        return
    tag, run = (
        (ends.bad, ends.bad_run) if ends.reason == "both-good" else (ends.good, ends.good_run)
    )
    version = as_version(tag.label)
    # A fork's tags need not have anything to do with the index.
    if not version or not (bench.repository.github or not bench.options.repo):
        return
    if run.error and run.error.type == "ModuleNotFoundError" and run.error.frames[-1].mine:
        return
    wheel, builder = release(version), bench.lab.builder
    with suppress(BuildFailed, EnvironmentProblem):  # the index is not needed for the answer
        if _same_code(builder.build(tag).site, builder.build(wheel).site):
            return
        (record,) = bench.lab.gather([bench.request(wheel, "end", run.limits)])
        if (record.run.failed, record.run.stopped) != (run.failed, run.stopped):
            bench.lab.note(
                f"The published wheel of {version} behaves unlike the tag {tag.name}: "
                f"{failures.happened(record.run)}, against {failures.happened(run)}. "
                "Add --releases to search the wheels."
            )


def _same_code(one: Path, other: Path) -> bool:
    names = {str(path.relative_to(site)) for site in (one, other) for path in site.rglob("*.py")}
    return len(filecmp.cmpfiles(one, other, names, shallow=False)[0]) == len(names)
