"""What the shell offers after an option. It must be quick, so it never uses the network."""

from contextlib import suppress
from pathlib import Path

import click

from kbisect.model.errors import KbisectError
from kbisect.model.target import DEFAULT_PACKAGE
from kbisect.symptoms.table import KINDS


def symptoms(context: click.Context, option: click.Parameter, typed: str) -> list[str]:
    names = (kind.usage.partition("[")[0].rstrip("ABCDEFGHIJKLMNOPQRSTUVWXYZ") for kind in KINDS)
    return [name for name in names if name.startswith(typed)]


def versions(context: click.Context, option: click.Parameter, typed: str) -> list[str]:
    """The releases of `--repo`, or of the clone in the cache."""
    from kbisect.builds.cache import Cache
    from kbisect.history import clones
    from kbisect.projects import project_named

    repo = (
        context.params.get("repo")
        or project_named(context.params.get("package") or DEFAULT_PACKAGE).url
    )
    names = ["latest"]
    with suppress(KbisectError):
        path = clones.place_of(repo, Cache().root / "clones") if clones.is_url(repo) else Path(repo)
        releases = clones.open_local(path.expanduser()).releases
        names += releases.values() if typed.startswith("v") else map(str, releases)
    return [name for name in names if name.startswith(typed)]
