"""Some published wheels were not built from their tag. That can explain ends that agree."""

from contextlib import suppress

from kbisect.core.answer import NoDifference
from kbisect.model.errors import BuildFailed, EnvironmentProblem
from kbisect.model.events import Emit, Note
from kbisect.model.result import Reason
from kbisect.session.catalog import Catalog
from kbisect.session.tester import Request, Tester
from kbisect.symptoms import failures, startup


def compare_wheels(alike: NoDifference, catalog: Catalog, tester: Tester, emit: Emit) -> None:
    """Runs the wheel of the end that did not behave as the user said, if its files differ."""
    ends = alike.ends
    if alike.reason is Reason.BOTH_GOOD:
        tag = ends.bad
        run = ends.bad_run
    elif alike.reason is Reason.BOTH_BAD:
        tag = ends.good
        run = ends.good_run
    else:
        return
    if startup.could_not_start(run) or startup.missing_file(run):
        return
    with suppress(BuildFailed, EnvironmentProblem):  # the index is not needed for the answer
        wheel = catalog.other_wheel(tag)
        if not wheel:
            return
        (other,) = tester.observe([Request(wheel, run.limits, "end")])
        if (other.failed, other.stopped) != (run.failed, run.stopped):
            emit(Note(
                f"The published wheel of {wheel.id} behaves unlike the tag {tag.name}: "
                f"{failures.happened(other)}, against {failures.happened(run)}. "
                "Add --releases to search the wheels."
            ))  # fmt: skip
