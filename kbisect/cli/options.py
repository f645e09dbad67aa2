"""The options of `run`, of which the other commands and the magic take their share."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from kbisect.cli import completion
from kbisect.followups import WITH_COMMANDS
from kbisect.model.target import DEFAULT_PACKAGE
from kbisect.symptoms.table import USAGE

if TYPE_CHECKING:
    from kbisect.model.options import Options


def _value(flag: str, metavar: str, help: str, *names: str, **more: Any) -> click.Option:
    if metavar in ("FILE", "DIR", "PATH", "PATH_OR_URL"):
        more["type"] = click.Path(readable=False)  # for the shell's completion
    return click.Option([flag, *names], metavar=metavar, help=help, **more)


def _version(flag: str, help: str) -> click.Option:
    return _value(flag, "VERSION", help, shell_complete=completion.versions)


def _flag(flag: str, help: str, *names: str) -> click.Option:
    return click.Option([flag, *names], is_flag=True, help=help)


GROUPS = {
    "Which versions to search": [
        _version("--good", "One that works. Default: look for one."),
        _version("--bad", "One that does not. Default: the installed one."),
        _value(
            "--good-env",
            "PATH",
            "Or a whole environment that works: a `pip freeze`, a lock file or a folder.",
        ),
        _value("--bad-env", "PATH", "And one that does not. Default: your active one."),
        _value("--package", "NAME", "Search this package, not Keras.", default=DEFAULT_PACKAGE),
        _flag("--releases", "Search published releases, not commits."),
        _value("--repo", "PATH_OR_URL", "The git history. Default: the package's own."),
    ],
    "What counts as the bug": [
        _value(
            "--bad-if",
            "SYMPTOM",
            f"{USAGE}. Default: whatever differs.",
            shell_complete=completion.symptoms,
        ),
        _flag("--flaky", "The bug shows only sometimes."),
        _flag("--ask", "You judge each run."),
        _value("--steps", "N", "Stop each run after this many training steps.", type=int),
        _value("--timeout", "TIME", "Stop each run after this long, such as 10m."),
    ],
    "How to run your script": [
        _value("--backend", "NAME", "tensorflow, jax or torch. Sets KERAS_BACKEND."),
        _value("--devices", "KIND:N", "gpu:2 or tpu:8 requires them; cpu:2 simulates two."),
        _value("--python", "PATH", "Its interpreter. Default: your active one."),
        _value(
            "--override", "REQUIREMENT", "Your environment, but for this package.", multiple=True
        ),
        _value(
            "--with", "REQUIREMENT", "A new environment that has only this.", "with_", multiple=True
        ),
        _value("--setup", "FILE", "A script to run once first, on the good version."),
        _value("--command", "TEXT", "A shell command to run in place of a file."),
        _flag("--cold", "Start a new interpreter for every run."),
    ],
    "Time": [
        _value("--budget", "TIME", "Pause after this long, such as 8h."),
        _value("--jobs", "N", "Make this many runs side by side.", type=int),
        _value("--ray", "ADDRESS", "Make them on this Ray cluster, or on a new `local` one."),
        _value("--resume-from", "DIR", "Go on from a copy of a result folder."),
        _flag("--fresh", "Start over. The old runs are put aside."),
    ],
    "The result": [
        _value("--out", "DIR", "The result folder. Default: one under kbisect-out/."),
        *(
            _flag(f"--{follow_up.name}", f"Go on to `kbisect {follow_up.name}`.")
            for follow_up in WITH_COMMANDS
        ),
        _flag("--json", "Print the result as JSON."),
        _flag("--verbose", "Show what your script prints.", "-v"),
    ],
}
RUN = [option for group in GROUPS.values() for option in group]


def only(*names: str) -> list[click.Parameter]:
    return [option for option in RUN if option.name in names]


def without(*names: str) -> list[click.Parameter]:
    return [option for option in RUN if option.name not in names]


class WithProbeArguments(click.Command):
    """What follows `--` belongs to the probe. Its help lists the options in groups."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        cut = args.index("--") if "--" in args else len(args)
        ctx.meta["probe arguments"] = tuple(args[cut + 1 :])
        try:
            return super().parse_args(ctx, args[:cut])
        except click.UsageError as error:
            hint = "Arguments for your script go last, after --."
            if "extra argument" in error.message or isinstance(error, click.NoSuchOption):
                raise click.UsageError(f"{error.format_message()}\n{hint}", ctx) from None
            raise

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- PROBE_ARGS...]"]

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        own = self.get_params(ctx)
        others = [
            option for option in own if isinstance(option, click.Option) and option not in RUN
        ]
        groups: dict[str, Sequence[click.Parameter]] = {**GROUPS, "Other options": others}
        for title, group in groups.items():
            rows = [option.get_help_record(ctx) for option in group if option in own]
            if any(rows):
                with formatter.section(title):
                    formatter.write_dl(list(filter(None, rows)), col_max=22)


def parsed(context: click.Context) -> "Options":
    from kbisect.model.options import Options

    given = {
        name: value
        for name, value in context.params.items()
        if name in Options.__dataclass_fields__
    }
    follow_ups = tuple(
        with_command.name for with_command in WITH_COMMANDS if context.params.get(with_command.name)
    )
    arguments = context.meta.get("probe arguments", ())
    return Options(**given, follow_ups=follow_ups, args=arguments, cwd=os.getcwd())
