"""The ways of protecting files, each brought about as a real machine would."""

import ctypes
import errno
import os

from kbisect.agent.files import syscalls
from tests.user import need_view

_CAP_SETFCAP, _DROP_FROM_BOUNDING_SET = 31, 24


def drop_rights():
    """Root then meets the permissions that any user does, and may still enter a user namespace."""
    for capability in set(range(41)) - {_CAP_SETFCAP}:
        ctypes.CDLL(None).prctl(_DROP_FROM_BOUNDING_SET, capability, 0, 0, 0)


def refuse_listeners():
    """As gVisor does."""
    syscalls.install(
        [
            (syscalls.LOAD, 0, 0, 0),
            (syscalls.IF_EQUAL, 0, 1, syscalls.SECCOMP[os.uname().machine]),
            (syscalls.RETURN, 0, 0, syscalls.FAIL_WITH | errno.EINVAL),
            (syscalls.RETURN, 0, 0, syscalls.ALLOW),
        ],
        0,
    )


def choose(way, user, ordinary=False):
    """`way` is "view", "listener" or "hooks"."""
    need_view() if way == "view" else user.without_view()

    def prepare():
        if ordinary:
            drop_rights()
        if way == "hooks":
            refuse_listeners()

    user.start = lambda *words, start=user.start: start(*words, preexec_fn=prepare)
    if ordinary or way == "hooks":  # a command that is forked from the tests' Python skips that
        user.start_afresh()
    return way
