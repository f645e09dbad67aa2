"""Puts the claims about releases into words: one sentence with a run, and one without."""

import shlex
from dataclasses import replace

from kbisect.builds.interpreter import users_python
from kbisect.core.claims import Came, Contains, Pin, Undone, WayOut
from kbisect.history.refs import as_version
from kbisect.model.options import Options
from kbisect.model.privacy import scrub
from kbisect.projects import project_named


def what_to_install(way: WayOut, is_fix: bool, options: Options) -> tuple[str, str]:
    """Some sentences, and the command that follows them."""
    said = [_about_release(way.release, not is_fix, options.project)] if way.release else []
    if way.pin is None:
        if way.tried:
            said.append(f"None of the releases that were tried works: {', '.join(way.tried)}.")
        return " ".join(said), ""
    version = way.pin.versions[0][1]
    if not way.pin.passed:
        said.append(f"{version} should avoid it, but is untested in your environment:")
    elif way.pin.beside:
        said.append(f"Your script worked with {version}, though only with other packages too:")
    else:
        said.append(f"Your script worked with {version} in your environment:")
    return " ".join(said), command_for(way.pin, options)


def _about_release(claim: Came | Undone | Contains, broke: bool, project: str) -> str:
    it = "it" if broke else "the fix"
    match claim:
        case Came(release, is_first=True):
            return f"{it.capitalize()} came with {project} {release}."
        case Came(release):
            return f"{project} {release} has {it}."
        case Undone(release) if broke:
            return (
                f"No release was seen to have it: {release}, the first with this commit, is clean."
            )
        case Undone(release):
            return f"{project} {release} is the first with this commit, yet still shows the bug."
        case Contains(None):
            return f"No release has {it} yet."
        case _:
            return f"{project} {claim.release} is the first release with this commit."


def command_for(pin: Pin, options: Options) -> str:
    def requirement(name: str, version: str) -> str:
        return f"'{project_named(name).requirement(version)}'"

    install = [requirement(name, v) for name, v in pin.versions if v and as_version(v)]
    install += [f"'{each}'" if "'" not in each else shlex.quote(each) for each in pin.beside]
    remove = [name for name, version in pin.versions if not version]
    verbs = (("install", install), ("uninstall -y", remove))
    return scrub(" && ".join(f"{pip_of(options)} {v} {' '.join(w)}" for v, w in verbs if w))


def pip_of(options: Options) -> str:
    is_active = not options.python and users_python(options) == users_python(
        replace(options, bad_env=None)
    )
    return "pip" if is_active else f"{shlex.quote(users_python(options))} -m pip"
