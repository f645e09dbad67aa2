"""Many people know only TensorFlow's version numbers, and get the command that takes them."""

import re
from dataclasses import replace

from kbisect.builds.interpreter import Interpreter
from kbisect.history import refs
from kbisect.model.errors import BadInput
from kbisect.model.options import Options

# The newest Keras on the day of each TensorFlow 2.N.0, since the two have had other numbers.
_KERAS_OF_TENSORFLOW = {16: "3.0.5", 17: "3.4.1", 18: "3.6.0", 19: "3.9.0", 20: "3.11.2"}


def refuse_tensorflows_numbers(options: Options, users: Interpreter | None) -> None:
    """Up to 2.15 Keras had TensorFlow's numbers, and it has had no 2.x since."""
    typed = {end: ref for end in ("good", "bad") if (ref := getattr(options, end))}
    versions = {end: refs.as_version(refs.tidy(ref)) for end, ref in typed.items()}
    theirs = {end: v for end, v in versions.items() if v and v.major == 2}
    later = [v for v in theirs.values() if v.minor >= min(_KERAS_OF_TENSORFLOW)]
    if not later:
        return
    said = f"{later[0]} is a version of TensorFlow. Since 2.16, Keras has had numbers of its own.\n"
    if theirs.keys() == typed.keys():
        package = "tensorflow-cpu" if users and "tensorflow-cpu" in users.packages else "tensorflow"
        # TensorFlow 2.16.0 was never published.
        ends = {end: re.sub(r"^2\.16(\.0)?$", "2.16.1", str(v)) for end, v in theirs.items()}
        search = replace(options, repo=None, releases=True, package=package).suggestion(**ends)
        raise BadInput(
            f"{said}This searches TensorFlow's releases, each with its Keras:\n  {search}"
        )
    newest = max(_KERAS_OF_TENSORFLOW)
    ends = {
        end: _KERAS_OF_TENSORFLOW[v.minor] if v.minor <= newest else "latest"
        for end, v in theirs.items()
        if v in later
    }
    raise BadInput(f"{said}This names the Keras of that day:\n  {options.suggestion(**ends)}")
