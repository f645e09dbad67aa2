"""Failures that come from the user's own set-up, and what to do about each."""

import re
from dataclasses import replace

from packaging.requirements import Requirement

from kbisect.builds.interpreter import Interpreter, project_of
from kbisect.model.observation import Observation
from kbisect.model.options import BACKENDS, KNOWN_BACKENDS, Options
from kbisect.model.target import Target
from kbisect.probe import custom_objects, saved_model
from kbisect.probe.model_config import Needed
from kbisect.projects import backends, project_named
from kbisect.report.words.commands import Invocation
from kbisect.symptoms import failures, startup

_UNKNOWN_OBJECT = re.compile(r"(?:Unknown [\w ]+:|Could not locate \w+) '?([\w>]+)")


def in_environment(end: Target, run: Observation, user: Invocation) -> str | None:
    return (
        _in_the_machine(end, run)
        or _missing_code(run, user)
        or _unfit_package(end, run, user)
        or _missing_file(run)
    )


def _in_the_machine(end: Target, run: Observation) -> str | None:
    if run.usual_devices:
        return (
            "Runs on other devices cannot be compared. Check that both versions can use the GPU, "
            "or compare them on the CPU with --devices cpu:1."
        )
    if failures.out_of_gpu_memory(run.error):
        return "The GPU's memory is full. Stop whatever else holds it, then run the same again."
    name = startup.unknown_backend(run)
    if name:
        return f"Keras {end.name} has no backend called {name!r}. {KNOWN_BACKENDS}"
    if run.error and startup.needs_colab(run):
        return run.error.message
    return None


def _missing_code(run: Observation, user: Invocation) -> str | None:
    options = user.options
    python = user.python
    unknown = run.error and _UNKNOWN_OBJECT.search(run.error.message)
    if unknown and saved_model.is_named(options):
        script = custom_objects.script_for(options.probe or "", [Needed(unknown[1], module="")])
        return f"The model needs code of yours: {unknown[1]}. {script}"
    module = startup.missing_module(run)
    if module:
        project = project_of(module)
        if options.with_:
            return _lacking_with(project, options, python)
        if project in BACKENDS and python.backends and not run.imported_from:
            other = python.backends[0]
            return f"Keras is set to use {project}. Add --backend {other}, or --with {project}."
        return (
            f"Install {project} for {python.executable}, or choose another interpreter "
            "with --python."
        )
    return None


def _unfit_package(end: Target, run: Observation, user: Invocation) -> str | None:
    options = user.options
    needed = project_named(options.project).missing_companion(end, run, user.python)
    if run.error and needed:
        # An old TensorFlow may need an old Python, which only --with looks for.
        remedy = _trying(Requirement(needed).name, options, needed, anew=True)
        return f"Keras {end.name} needs the TensorFlow of its own version. {remedy}"
    module = startup.mismatched_module(run)
    if module:
        project = project_of(module)
        known = None if user.fitted else backends.KNOWN_TO_WORK.get(project)
        remedy = _trying(project, options, known)
        return f"Your {project} lacks something that {end.name} needs. {remedy}"
    return None


def _missing_file(run: Observation) -> str | None:
    if run.error and startup.missing_file(run) and re.search("drive/My ?Drive", run.error.message):
        return "Mount Google Drive before the search, or copy the data here and change that path."
    if startup.missing_file(run):
        return "Run kbisect from the folder in which you run the script, or add --setup."
    return None


def before_import(end: Target, options: Options) -> str:
    """For a run that ended before the searched package was loaded, in a way that is not known."""
    remedy = _trying("PACKAGE", options, None)
    return (
        f"{end.name} fails before {options.project} is imported, so some PACKAGE in that traceback "
        f"may be too new for it. {remedy}"
    )


def _lacking_with(project: str, options: Options, users: Interpreter) -> str:
    said = f"--with makes a new environment with only what it names, and that has no {project}."
    is_installed = users.version_of(project) or (project in BACKENDS and users.backends)
    if is_installed and not options.ray:
        backend = options.backend
        if not (backend or users.version_of(project)):
            backend = users.backends[0]
        own = options.suggestion(with_=(), override=options.with_, backend=backend)
        return f"{said} This keeps your other packages:\n  {own}"
    return f"{said} This adds it:\n  {options.suggestion(with_=(*options.with_, project))}"


def _trying(name: str, options: Options, requirement: str | None, anew: bool = False) -> str:
    """How this search can be given another version of a package. `anew` asks for --with."""
    wanted = requirement or f"a version of {name} that worked"
    if options.good_env:
        return f"Give --good-env an environment that has {wanted}."
    if options.ray:
        return f"Install {wanted} here and on every node."
    field = "with_" if options.with_ or anew else "override"
    if not requirement:
        return f"Name {wanted}, with --{field.rstrip('_')} {name}==VERSION."
    given = (*options.with_, *options.override)
    lines = (*(line for line in given if Requirement(line).name != name), requirement)
    search = replace(options, with_=(), override=()).suggestion(**{field: lines})
    return f"This tries it:\n  {search}"
