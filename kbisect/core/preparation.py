"""What comes before the first run of any search: its goal and `--setup`."""

from kbisect.agent.files.trees import remove
from kbisect.core.goal import Goal
from kbisect.core.rewrite import let_heir_stand_in
from kbisect.model.errors import BadInput, BuildFailed, CutShort, EnvironmentProblem
from kbisect.model.events import Activity
from kbisect.model.observation import Limits
from kbisect.model.target import Target
from kbisect.session.opening import Session
from kbisect.store.folder import setup_outputs
from kbisect.symptoms import failures


def goal_of(session: Session) -> Goal:
    options = session.options
    limits = Limits(steps=options.steps, timeout=options.timeout_seconds)
    return Goal(session.wanted, limits, session.here.hints(options))


def prepare(good: Target, bad: Target, session: Session) -> None:
    let_heir_stand_in([good, bad], session)
    set_up(session, good)


def set_up(session: Session, good: Target) -> None:
    """Runs it once, and hands its files to every run."""
    setup = session.setup
    if not setup:
        return
    outputs, partial = setup_outputs(session.folder)
    if not outputs.exists():
        remove(partial)
        partial.mkdir()
        session.notes(Activity(f"Running {setup.name} on {good.name}"))
        try:
            run = setup.run(good, Limits(timeout=session.options.timeout_seconds), partial)
        except (BuildFailed, CutShort) as cause:
            raise EnvironmentProblem(
                f"The set-up could not run on {good.name}: {cause}.\n"
                "Run the same command again, or choose another --good."
            ) from None
        if run.exit_code != 0:
            raise BadInput(
                f"The set-up {setup.name} fails on {good.name}:\n"
                f"  {failures.happened(run)}\nFix it, or choose a --good on which it works."
            )
        partial.rename(outputs)
    setup.hand_out(outputs)
