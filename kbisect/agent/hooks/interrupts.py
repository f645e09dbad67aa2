"""Keeps a signal from failing a call that would never wait, were it not for the listener.

Until the listener has received a call, a signal with a handler ends it with EINTR. Python tries
again only where it expects a wait. SA_RESTART would mend that, but would also keep an alarm from
ending a blocked read.
"""

from __future__ import annotations

import os
from typing import Any, Callable

from .imports import Importer
from .stand_ins import stand_in_for

_CALLS = (
    *("mkdir", "rmdir", "remove", "unlink", "rename", "replace", "link", "symlink", "truncate"),
    *("chmod", "fchmod", "chown", "fchown", "lchown", "utime", "setxattr", "removexattr"),
)


def retry_interrupted_calls(importer: Importer) -> None:
    for name in _CALLS:
        stand_in_for(name, _retrying(getattr(os, name)))
    importer.after("socket", _retry_bind)


def _retry_bind(socket: Any) -> None:
    socket.socket.bind = _retrying(socket.socket.bind)


def _retrying(call: Callable[..., Any]) -> Callable[..., Any]:
    def retrying(*args: Any, **kwargs: Any) -> Any:
        while True:
            try:
                return call(*args, **kwargs)
            except InterruptedError as error:
                if error.__traceback__ and error.__traceback__.tb_next:  # the handler raised it
                    raise

    return retrying
