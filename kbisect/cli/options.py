"""The options of `run`, of which the other commands and the magic take their share."""

import os
from typing import TYPE_CHECKING, Any

import click

from kbisect.cli import completion
from kbisect.model.target import DEFAULT_PACKAGE
from kbisect.symptoms.table import USAGE

if TYPE_CHECKING:
    from kbisect.model.options import Options


def _value(flag: str, metavar: str, help: str, *names: str, **more: Any) -> click.Option:
    if metavar in ("FILE", "DIR", "PATH", "PATH_OR_URL"):
        more["type"] = click.Path(readable=False)  # for the shell's completion
    return click.Option([flag, *names], metavar=metavar, help=help, **more)


def _flag(flag: str, help: str, *names: str) -> click.Option:
    return click.Option([flag, *names], is_flag=True, help=help)


RUN = [
    _value(
        "--good",
        "REF",
        "A version that works. Default: look for one.",
        shell_complete=completion.versions,
    ),
    _value(
        "--bad",
        "REF",
        "A version that does not. Default: the installed one.",
        shell_complete=completion.versions,
    ),
    _value("--good-env", "PATH", "An environment that works: a `pip freeze`, a lock or a folder."),
    _value("--bad-env", "PATH", "One that does not. Default: your active one."),
    _value("--repo", "PATH_OR_URL", "The history to search. Default: the package's own."),
    _value("--python", "PATH", "The probe's interpreter. Default: your active one."),
    _value("--backend", "NAME", "Sets KERAS_BACKEND."),
    _value("--command", "TEXT", "A shell command in place of a probe file."),
    _value("--setup", "FILE", "Runs once on the good version, before any probe."),
    _value(
        "--bad-if",
        "SYMPTOM",
        f"{USAGE}. Default: whatever differs.",
        shell_complete=completion.symptoms,
    ),
    _value("--steps", "N", "Stop each run after this many training steps.", type=int),
    _value("--timeout", "TIME", "Limit on one run, such as 10m."),
    _value("--budget", "TIME", "Pause the search after this long, such as 8h."),
    _value("--devices", "KIND:N", "gpu:2 or tpu:8 requires them; cpu:2 simulates two."),
    _flag("--flaky", "The symptom shows only sometimes."),
    _flag("--ask", "You give each verdict."),
    _flag("--releases", "Search published releases, not commits."),
    _value("--package", "NAME", "Search this package, not Keras.", default=DEFAULT_PACKAGE),
    _value("--with", "REQUIREMENT", "Run in an environment that has this.", "with_", multiple=True),
    _value("--override", "REQUIREMENT", "Your environment, but for this package.", multiple=True),
    _value("--jobs", "N", "Run this many probes side by side.", type=int),
    _value("--ray", "ADDRESS", "Run them on this Ray cluster, or on a new `local` one."),
    _value("--out", "DIR", "The result folder. Default: one under kbisect-out/."),
    _value("--resume-from", "DIR", "Continue from a copy of a result folder."),
    _flag("--fresh", "Start over. The old runs are put aside."),
    _flag("--explain", "Go on to `kbisect explain`."),
    _flag("--shrink", "Go on to `kbisect shrink`."),
    _flag("--cold", "Start a new interpreter for every run."),
    _flag("--json", "Print the result as JSON."),
    _flag("--verbose", "Stream the probe's output.", "-v"),
]


def only(*names: str) -> list[click.Parameter]:
    return [option for option in RUN if option.name in names]


def without(*names: str) -> list[click.Parameter]:
    return [option for option in RUN if option.name not in names]


class WithProbeArguments(click.Command):
    """What follows `--` belongs to the probe."""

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


def parsed(context: click.Context) -> "Options":
    from kbisect.model.options import Options

    known = Options.__dataclass_fields__
    given = {name: value for name, value in context.params.items() if name in known}
    return Options(**given, args=context.meta.get("probe arguments", ()), cwd=os.getcwd())
