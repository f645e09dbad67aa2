"""Starts the agent in the probe and in every Python that the probe starts."""

import os
import sys


def _start() -> None:
    # The environment may have a sitecustomize of its own, which this file hides.
    here = os.path.dirname(__file__)
    this = sys.modules.pop(__name__)
    path = sys.path[:]
    sys.path[:] = [entry for entry in path if entry != here]
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.path.insert(0, here)
        sys.modules.setdefault(__name__, this)
        if "KBISECT_JOB" in os.environ:
            __import__("_kbisect_agent.hooks.startup", fromlist=["start"]).start_new_python()


_start()
