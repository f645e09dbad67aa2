"""Which files of a repository can end up in its wheel."""

import re

# A list of what never ships, so that an unknown file in a fork counts as shipped.
NEVER_SHIPS = re.compile(r"(\.[^/]+|docs?|tests)/|[^/]+\.(md|rst|cff)$")
REQUIREMENTS = r"requirements[^/ ]*\.txt"


def module_path(path: str) -> str:
    """The same name for a file in a checkout of any era and in its wheel."""
    return re.sub(r"^(tf_)?keras/(src/)?", "", path)
