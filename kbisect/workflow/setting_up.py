"""Runs `--setup` once, and hands its files to every run."""

from dataclasses import replace
from pathlib import Path

from kbisect.builds.cache import remove
from kbisect.model.errors import BadInput, BuildFailed, CutShort, EnvironmentProblem
from kbisect.model.events import Activity
from kbisect.model.observation import Limits
from kbisect.model.target import Target
from kbisect.runner import snapshot
from kbisect.symptoms import failures
from kbisect.workflow.bench import Bench
from kbisect.workflow.lab import Request


def set_up(bench: Bench, good: Target) -> None:
    if bench.setup is None:
        return
    outputs, partial = bench.folder / "setup", bench.folder / ".setup.partial"
    if not outputs.exists():
        remove(partial)
        partial.mkdir()
        bench.emit(Activity(f"Running {bench.setup.name} on {good.name}"))
        request = Request(good, "end", Limits(timeout=bench.limits.timeout), fresh=True)
        try:
            job = bench.lab.job_for(request, bench.lab.builder.build(good))
            job = replace(job, probe=bench.setup, keep=partial)
            run, _ = bench.lab.outside_journal(bench.local, job)
        except (BuildFailed, CutShort) as cause:
            raise EnvironmentProblem(
                f"The set-up could not run on {good.name}: {cause}.\n"
                "Run the same command again, or choose another --good."
            ) from None
        if run.exit_code != 0:
            raise BadInput(
                f"The set-up {bench.setup.name} fails on {good.name}:\n"
                f"  {failures.happened(run)}\nFix it, or choose a --good on which it works."
            )
        partial.rename(outputs)
    snapshot.add_setup_outputs(bench.scratch / "snapshot", Path(bench.options.folder), outputs)
