"""Where else to search, when both versions fail alike."""

import re

from kbisect.builds import sources
from kbisect.builds.distributions import Distribution, installed_in
from kbisect.builds.interpreter import Interpreter, project_of
from kbisect.core.answer import Ends
from kbisect.model.observation import Observation
from kbisect.model.options import BACKENDS, Options
from kbisect.projects import project_named
from kbisect.symptoms import failures

_PLUMBING = (*BACKENDS, "jaxlib", "numpy", "optree", "_pytest", "pluggy", "IPython")


def another_package(ends: Ends, options: Options, python: Interpreter) -> str:
    if not project_named(options.project).stands_alone:
        return ""
    failing = _failing_package(ends.bad_run, python)
    if failing and failures.same_failure(ends.good_run, ends.bad_run):
        name, installed = failing
        is_known = bool(project_named(name).github)
        url = None if is_known else sources.repository_of(installed)
        if installed.is_compiled or not (url or is_known):
            command = options.suggestion(
                good=None, bad=None, package=name, releases=True, repo=None
            )
        else:
            command = options.suggestion(
                good=None, bad=None, package=name, releases=False, repo=url
            )
        return f"Both fail inside {name}. This searches that package:\n  {command}"
    backend = ends.bad_run.backend or "tensorflow"
    package = f"{backend}-cpu" if f"{backend}-cpu" in python.packages else backend
    if package not in python.packages:
        return ""
    command = options.suggestion(good=None, bad=None, repo=None, releases=True, package=package)
    return f"The fault may lie outside Keras. This searches {backend}'s releases:\n  {command}"


def _failing_package(run: Observation, python: Interpreter) -> tuple[str, Distribution] | None:
    """The innermost package in the traceback that is no backend or test runner."""
    if not run.error:
        return None
    files = "\n".join(frame.file for frame in run.error.frames)
    modules = [name for name in re.findall(r"-packages/(\w+)", files) if name not in _PLUMBING]
    if not modules:
        return None
    installed = installed_in(python.sites)
    for name in sorted(installed, key=lambda name: name != project_of(modules[-1])):
        if modules[-1] in installed[name][0].modules:
            return name, installed[name][0]
    return None
