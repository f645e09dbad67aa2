"""`--bad-if differs`."""

from kbisect.symptoms.base import BadIf


class IfDiffers(BadIf):
    """Asks for whatever the ends print differently, and chance does not explain."""

    usage = "differs"
    any_output = is_relative = True
