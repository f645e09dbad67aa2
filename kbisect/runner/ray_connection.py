"""Connects to a Ray cluster, or starts one that keeps to this machine."""

import logging
import os
import site
from pathlib import Path
from typing import Any

from kbisect.model.errors import EnvironmentProblem


def private_cluster(home: Path) -> dict[str, str]:
    """The environment for a cluster on the loopback interface that reports to nobody."""
    home.mkdir()
    # Without this file Ray asks cloud metadata services where it runs, even with statistics off.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    return {
        "HOME": str(home),
        "PYTHONUSERBASE": site.getuserbase(),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on Linux too, this means loopback only
        "RAY_USAGE_STATS_ENABLED": "0",
    }


def connect(address: str, scratch: Path) -> tuple[Any, bool]:
    """The `ray` module, and whether the connection is new and so ours to close."""
    from unittest.mock import patch  # loads asyncio, which no other search needs

    local = address == "local"
    settings = private_cluster(scratch / "ray") if local else {"RAY_USAGE_STATS_ENABLED": "0"}
    with patch.dict(os.environ, settings):
        try:
            import ray
        except ImportError:
            raise EnvironmentProblem(
                "--ray needs Ray, which is not installed.\n"
                "Install the version that your cluster runs: pip install 'ray==VERSION'"
            ) from None
        if ray.is_initialized():
            return ray, False
        try:
            own = {"include_dashboard": False} if local else {}
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **own)
        except Exception as error:  # Ray has no one kind of error for this
            raise EnvironmentProblem(
                f"The Ray cluster at {address} cannot be reached: {error}\n"
                "Check `ray status`, and that both sides run the same Ray and Python versions."
            ) from None
    return ray, True
