"""Which files of a repository can end up in its wheel."""

import re

# A list of what never ships, so that an unknown file in a fork counts as shipped.
_NEVER_SHIPS = re.compile(r"(\.[^/]+|docs?|tests)/|[^/]+\.(md|rst|cff)$")
_NEVER_SHIPS_IN_KERAS = re.compile(
    r"(\.[^/]+|benchmarks|docs?|examples|guides|integration_tests|shell|tests|third_party)/"
    r"|(\.[^/]+|[^/]+\.(md|cff)|LICENSE|codecov\.yml|WORKSPACE"
    r"|conftest\.py|api_gen\.py)$"
    r"|(.*/)?([^/]*_test\.py|BUILD|[^/]+\.(bzl|pbtxt))$"
    r"|(tf_)?keras/(integration_test|kokoro|tools)/"
)


REQUIREMENTS = r"requirements[^/ ]*\.txt"


def ships(path: str, requirements: bool = False, in_keras: bool = True) -> bool:
    """`requirements`: the build reads its list of them from a requirements file."""
    if re.fullmatch(REQUIREMENTS, path):
        return requirements
    return not (_NEVER_SHIPS_IN_KERAS if in_keras else _NEVER_SHIPS).match(path)


def module_path(path: str) -> str:
    """The same name for a file in a checkout of any era and in its wheel."""
    return re.sub(r"^(tf_)?keras/(src/)?", "", path)
