"""Versions of the backends on which most of Keras 3 runs, and their builds for a GPU."""

from packaging.requirements import Requirement
from packaging.version import Version

from kbisect.builds.interpreter import Interpreter
from kbisect.history.refs import as_version

# Keras up to 3.9.2 trains with jax.spmd_mode, which later JAX lacks. Keras 3 needs TensorFlow 2.16.
FITTING = {"jax": "jax==0.4.35", "tensorflow": "tensorflow==2.18.0"}
# The extra that brings CUDA from the index, and the first version that has it. torch needs none.
_CUDA = {"jax": ("cuda12", Version("0.4.26")), "tensorflow": ("and-cuda", Version("2.14"))}
_OTHERS = {"libtpu": "TPU", "rocm": "ROCm", "-metal": "Metal"}


def other_accelerator(python: Interpreter) -> str | None:
    installed = " ".join(f"{name} {version}" for name, version in python.packages.items())
    return next((name for mark, name in _OTHERS.items() if mark in installed), None)


def requirements(backend: str, python: Interpreter) -> list[str]:
    """Empty if the user's version is not the trouble, or if theirs drives a TPU or an AMD GPU."""
    version = as_version(python.version_of(backend) or "")
    if version is None or other_accelerator(python):
        return []
    if backend == "jax":
        return [FITTING[backend]] if version >= Version("0.5") else []
    name = "tensorflow-cpu" if "tensorflow-cpu" in python.packages else backend
    return [FITTING[backend].replace(backend, name)] if version < Version("2.16") else []


def with_cuda(line: str) -> str:
    wanted = Requirement(line)
    if wanted.name.lower() in _CUDA and not (wanted.extras or wanted.url):
        extra, first = _CUDA[wanted.name.lower()]
        ceilings = (s.version.removesuffix(".*") for s in wanted.specifier if s.operator[0] in "=<")
        if all(Version(ceiling) >= first for ceiling in ceilings):
            wanted.extras = {extra}
    return str(wanted)


def lacks_cuda(line: str) -> bool:
    wanted = Requirement(line)
    return wanted.name.lower() in (*_CUDA, "tensorflow-cpu") and not wanted.extras
