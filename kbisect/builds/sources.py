"""Where a package's source is, by its own metadata, and whether it is all Python."""

import re
from contextlib import suppress
from importlib import metadata

from kbisect.builds import side
from kbisect.builds.distributions import Distribution, installed_in
from kbisect.builds.index import Index, Unavailable
from kbisect.builds.interpreter import Interpreter

_HOSTED = re.compile(
    r"https?://(?:www\.)?((?:github\.com|gitlab\.com|codeberg\.org|bitbucket\.org)/(?!sponsors/)[\w.-]+/[\w.-]+)"
)
_SOURCE_LABEL = re.compile(r"(?i)source|repo|code|github")


def repository_of(own: Distribution) -> str | None:
    """A link that is labelled as the source comes first."""
    about = metadata.Distribution.at(own.info).metadata
    links = [line.partition(",")[::2] for line in about.get_all("Project-URL") or ()]
    links += [
        ("", link) for field in ("Home-page", "Download-URL") for link in about.get_all(field) or ()
    ]
    for label, link in sorted(links, key=lambda each: not _SOURCE_LABEL.search(each[0])):
        link = link.strip().removeprefix("git+")
        hosted = _HOSTED.match(link)
        if hosted:
            return f"https://{hosted[1].removesuffix('.git')}"
        if re.match(r"(https?|ssh|git|file)://", link) and (
            link.endswith(".git") or _SOURCE_LABEL.search(label)
        ):
            return str(link)
    return None


def installed(name: str, python: Interpreter) -> Distribution | None:
    return next(iter(installed_in(python.sites).get(name, ())), None)


def is_compiled(name: str, index: Index) -> bool:
    """By the user's copy, or else by the names of the newest wheels, so nothing is downloaded."""
    own = installed(name, index.python)
    if own:
        return own.is_compiled
    wheels = index.wheels(name)
    newest = max((wheel.version for wheel in wheels), default=None)
    return bool(wheels) and not any(wheel.is_pure for wheel in wheels if wheel.version == newest)


def described(name: str, index: Index) -> Distribution | None:
    """The user's copy, or else the newest wheel, which is only unpacked."""
    with suppress(Unavailable):
        return installed(name, index.python) or installed_in([side.alone(name, index)])[name][0]
    return None
