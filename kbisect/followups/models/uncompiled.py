"""Whether `compile=False` gets the user their saved model in the version that they have."""

from kbisect.core.answer import Ends
from kbisect.probe import saved_model
from kbisect.probe.model import Probe
from kbisect.session.tester import Request, Tester


def works_without_training(ends: Ends, probe: Probe, tester: Tester) -> bool:
    """It has to predict there as the whole model does at the good end."""
    uncompiled = saved_model.without_training(probe)
    if not (uncompiled and ends.bad_run.failed):
        return False
    request = Request(ends.bad, ends.bad_run.limits, is_evidence=False, probe=uncompiled)
    (run,) = tester.observe([request])
    return run.exit_code == 0 and run.lines == ends.good_run.lines
