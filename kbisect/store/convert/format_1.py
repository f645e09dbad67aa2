"""The fingerprint of format 1.

It hashed Python's own spelling of tuples and lists, and its keys were the words of a message.
"""

from kbisect.model.target import digest
from kbisect.store.fingerprint import Code, Fingerprint, Setting

_KEYS = {
    "the probe, its imports or its arguments": "probe",
    "the set-up": "setup",
    "the Python version": "python",
    "the installed packages": "packages",
    "the backend": "backend",
    "the package under test": "project",
    "the devices": "devices",
}


def hashed(*parts: object) -> str:
    return digest(*map(str, parts))


def upgraded(stored: Fingerprint, setting: Setting) -> Fingerprint:
    """The stored fingerprint in today's form, in each part that fits this setting."""

    def code(each: Code) -> str:
        return hashed(each.text, *([each.args] if each.args is not None else []), each.sources)

    today = setting.fingerprint()
    devices = setting.devices
    spelled = devices and f"Devices(kind='{devices.kind}', count={devices.count})"
    then = today | {
        "probe": code(setting.probe),
        "setup": hashed(code(setting.setup), setting.good) if setting.setup else "",
        "packages": hashed(setting.packages),
        "devices": hashed(spelled, setting.gpus),
    }
    parts = {_KEYS[key]: value for key, value in stored.items()}
    return {key: today[key] if value == then[key] else value for key, value in parts.items()}
