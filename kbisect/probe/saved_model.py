"""Makes a probe of a saved model, without loading it or running any code from it."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from importlib import resources
from pathlib import Path
from string import Template

from kbisect.builds.interpreter import users_python
from kbisect.history.refs import as_version
from kbisect.model.errors import BadInput
from kbisect.model.options import Options
from kbisect.probe import custom_objects, model_config, model_files, sources
from kbisect.probe.custom_objects import Definition
from kbisect.probe.model import IN_SCRATCH, Probe
from kbisect.probe.model_config import Needed
from kbisect.probe.model_files import Saved
from kbisect.store.fingerprint import Code

_SCRIPT = "load_and_predict.py"
_LAST_KERAS_2 = "2.15.0"


def is_named(options: Options) -> bool:
    if not options.probe:
        return False
    is_unzipped = model_files.is_unzipped_model(Path(options.path(options.probe)))
    return is_unzipped or options.probe.lower().endswith(model_files.SUFFIXES)


def with_its_version(options: Options) -> Options:
    """The version that saved it is the default good one."""
    if options.good or options.good_env or not is_named(options) or options.project != "keras":
        return options
    saved = as_version(_read(options).version.removesuffix("-tf"))
    if saved is None:
        return options
    # tf-keras counts on from 2.16, and the oldest Keras 2 cannot be built.
    return replace(options, good=_LAST_KERAS_2 if saved.major < 3 else saved.base_version)


def load(options: Options) -> Probe:
    typed = options.probe or ""
    folder = Path(options.cwd)
    for_model, for_training = _needs(_read(options), typed)
    definitions = custom_objects.find([*for_model, *for_training], folder)
    found = [definition.needed for definition in definitions]
    missing = [need for need in for_model if need not in found]
    if missing:
        raise BadInput(
            f"{typed} needs code of yours: {_names(missing)}.\n"
            + custom_objects.script_for(typed, missing)
        )
    notices = [_about(definitions, typed, folder)] if definitions else []
    supplies, arguments = custom_objects.supplying(definitions)
    missing = [need for need in for_training if need not in found]
    if missing:
        arguments += ", compile=False"
        notices.append(
            f"{typed} is loaded without its training settings, which need code of yours: "
            f"{_names(missing)}. {custom_objects.script_for(typed, missing)}"
        )
    template = Template(resources.files(__package__).joinpath(f"{_SCRIPT}.txt").read_text())
    if supplies:
        supplies = f"import sys\n\nsys.path.insert(0, '')\n{supplies}"
    text = template.substitute(path=repr(typed), supplies=supplies, options=arguments)
    modules = sources.local_modules(text, [folder]) if supplies else {}
    return Probe(
        name=typed,
        text=text,
        argv=[IN_SCRATCH + _SCRIPT],
        code=Code(text, (), sorted(modules.values())),
        folders=[folder],
        launcher=text,
        is_model=True,
        files={path: path.read_bytes() for path in modules},
        sources={folder / _SCRIPT: text, **modules},
        python=(text, *modules.values()),
        main={_SCRIPT: text},
        notices=notices,
    )


def without_training(probe: Probe) -> Probe | None:
    """None if it already leaves the training settings out."""
    if ", compile=False" in probe.text:
        return None
    text = re.sub(
        r"(?m)^(    return keras.models.load_model\(.*)\)$", r"\1, compile=False)", probe.text
    )
    return probe.variant(_SCRIPT, text)


def _needs(saved: Saved, typed: str) -> tuple[list[Needed], list[Needed]]:
    """What the model itself needs of the user's code, and what only its training does."""
    try:
        if saved.other_parts:
            raise model_config.NotPlain(f"may hold Python code, in {saved.other_parts[0]}")
        return model_config.needed_by(saved.model), model_config.needed_by(saved.training)
    except model_config.NotPlain as what:
        raise BadInput(
            f"{typed} {what}.\n"
            "kbisect does not load it, since old versions of Keras would run that code. "
            "If you trust the file, save this as load.py, and give kbisect that:\n"
            f"  import keras\n  keras.models.load_model({typed!r}, safe_mode=False)"
        ) from None


def _names(needed: Sequence[Needed]) -> str:
    return ", ".join(need.name for need in needed)


def _about(definitions: Sequence[Definition], typed: str, folder: Path) -> str:
    places = (
        f"{definition.needed.identifier} from {os.path.relpath(definition.path, folder)}"
        for definition in definitions
    )
    return f"{typed} needs code of yours, so the runs take {', '.join(dict.fromkeys(places))}."


def _read(options: Options) -> Saved:
    typed = options.probe or ""
    path = Path(options.path(typed))
    if not (path.is_file() or model_files.is_unzipped_model(path)):
        raise BadInput(
            f"There is no file {typed} in {options.cwd}.\nName the file of your saved model."
        )
    try:
        return model_files.read(path, lambda: users_python(options))
    except model_files.Unusable as why:
        raise BadInput(f"{typed} {why}") from None
