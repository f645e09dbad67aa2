"""Linux's calls that change a file, its names or its mode, and a filter that stops them.

Calls that need a descriptor which is open for writing, such as write, ftruncate, fallocate and
mmap, are not here: the open comes first.
"""

from __future__ import annotations

import ctypes
import errno
import os
import struct
from typing import NamedTuple, Tuple

WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_ARCHITECTURES = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}
# A call that is newer than this list seems not to exist. So does any of a 32-bit program.
LAST_KNOWN = 468


class Call(NamedTuple):
    """Its numbers, what it does, and what its arguments are.

    `p` is a path, and `d` the descriptor of a folder or, with no path after it, of the file itself.
    `f` is flags, `m` a mode, `h` openat2's struct, `a` a socket's address, and `-` anything else.
    """

    x86_64: int
    aarch64: int | None
    does: str
    arguments: str = ""


CALLS = {
    "open": Call(2, None, "open", "pfm"),
    "creat": Call(85, None, "create", "p"),
    "openat": Call(257, 56, "open", "dpfm"),
    "openat2": Call(437, 437, "open", "dph"),
    "truncate": Call(76, 45, "truncate", "p"),
    "unlink": Call(87, None, "remove", "p"),
    "unlinkat": Call(263, 35, "remove", "dp"),
    "rmdir": Call(84, None, "remove", "p"),
    "rename": Call(82, None, "move", "pp"),
    "renameat": Call(264, 38, "move", "dpdp"),
    "renameat2": Call(316, 276, "move", "dpdpf"),
    "mkdir": Call(83, None, "make", "pm"),
    "mkdirat": Call(258, 34, "make", "dpm"),
    "mknod": Call(133, None, "make", "p"),
    "mknodat": Call(259, 33, "make", "dp"),
    "symlink": Call(88, None, "make", "-p"),
    "symlinkat": Call(266, 36, "make", "-dp"),
    "bind": Call(49, 200, "make", "-a"),
    "link": Call(86, None, "link", "-p"),
    "linkat": Call(265, 37, "link", "--dp"),
    "chmod": Call(90, None, "touch", "p"),
    "fchmod": Call(91, 52, "touch", "d"),
    "fchmodat": Call(268, 53, "touch", "dp"),
    "fchmodat2": Call(452, 452, "touch", "dp-f"),
    "chown": Call(92, None, "touch", "p"),
    "fchown": Call(93, 55, "touch", "d"),
    "lchown": Call(94, None, "touch link", "p"),
    "fchownat": Call(260, 54, "touch", "dp--f"),
    "utime": Call(132, None, "touch", "p"),
    "utimes": Call(235, None, "touch", "p"),
    "futimesat": Call(261, None, "touch", "dp"),
    "utimensat": Call(280, 88, "touch", "dp-f"),
    "setxattr": Call(188, 5, "touch", "p"),
    "lsetxattr": Call(189, 6, "touch link", "p"),
    "fsetxattr": Call(190, 7, "touch", "d"),
    "setxattrat": Call(463, 463, "touch", "dpf"),
    "removexattr": Call(197, 14, "touch", "p"),
    "lremovexattr": Call(198, 15, "touch link", "p"),
    "fremovexattr": Call(199, 16, "touch", "d"),
    "removexattrat": Call(466, 466, "touch", "dpf"),
    # These write past any filter, or with no path. Programs do without the first.
    "io_uring_setup": Call(425, 425, "refuse"),
    "open_by_handle_at": Call(304, 265, "refuse"),
    "acct": Call(163, 89, "refuse"),
    "swapon": Call(167, 224, "refuse"),
    "quotactl": Call(179, 60, "refuse"),
    "quotactl_fd": Call(443, 443, "refuse"),
}
SECCOMP = {"x86_64": 317, "aarch64": 277}

LOAD = 0x20
IF_EQUAL = 0x15
IF_ABOVE = 0x25
IF_ANY_BIT = 0x45
RETURN = 0x06
ALLOW = 0x7FFF0000
NOTIFY = 0x7FC00000
FAIL_WITH = 0x00050000
# Offsets in struct seccomp_data.
_NUMBER = 0
_ARCHITECTURE = 4
_ARGUMENTS = 16
Instruction = Tuple[int, int, int, int]  # the code, where to jump if true and if false, the value


def by_number(machine: str) -> dict[int, Call]:
    calls = ((getattr(call, machine), call) for call in CALLS.values())
    return {number: call for number, call in calls if number is not None}


def program(machine: str) -> list[Instruction]:
    """Classic BPF. An open for reading goes straight through."""
    allow = (RETURN, 0, 0, ALLOW)
    notify = (RETURN, 0, 0, NOTIFY)
    refuse = (RETURN, 0, 0, FAIL_WITH | errno.ENOSYS)
    code = [(LOAD, 0, 0, _ARCHITECTURE), (IF_EQUAL, 1, 0, _ARCHITECTURES[machine]), refuse]
    code += [(LOAD, 0, 0, _NUMBER), (IF_ABOVE, 0, 1, LAST_KNOWN), refuse]
    for number, call in by_number(machine).items():
        answer = [refuse if call.does == "refuse" else notify]
        if call.does == "open" and "f" in call.arguments:
            flags = _ARGUMENTS + 8 * call.arguments.index("f")
            answer = [(LOAD, 0, 0, flags), (IF_ANY_BIT, 0, 1, WRITING), notify, allow]
        code += [(IF_EQUAL, 0, len(answer), number), *answer]
    return [*code, allow]


def install(code: list[Instruction], flags: int) -> int:
    """For this process and all that it starts, for good."""
    libc = ctypes.CDLL(None, use_errno=True)
    packed = ctypes.create_string_buffer(
        b"".join(struct.pack("HBBI", *instruction) for instruction in code)
    )
    header = struct.pack("HP", len(code), ctypes.addressof(packed))
    libc.prctl(38, *map(ctypes.c_ulong, (1, 0, 0, 0)))  # PR_SET_NO_NEW_PRIVS
    words = map(ctypes.c_long, (SECCOMP[os.uname().machine], 1, flags))  # SET_MODE_FILTER
    result = libc.syscall(*words, header)
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return int(result)
