"""The lines of a journal of format 1 or 2, as format 3 has them."""

from typing import Any

Entry = dict[str, Any]

_BACKENDS_THAT_FIT = {"jax": "jax==0.4.35", "tensorflow": "tensorflow==2.18.0"}


def converted(entry: Entry) -> Entry:
    if "options" in entry:
        return _options(entry["options"])
    if "pin" in entry:
        return {"ref": entry["pin"], "target": entry["target"]}
    if "record" in entry:
        return {"record": _record(entry["record"])}
    return entry


def _options(stored: Entry) -> Entry:
    options = {"cwd": stored.get("folder", "."), **stored}
    options["follow_ups"] = [name for name in ("explain", "shrink") if stored.get(name)]
    fitted = list(stored.get("fitted", ()))
    if stored.get("refit"):
        fitted.insert(0, _BACKENDS_THAT_FIT[stored["refit"]])
    return {"options": options, "fitted": fitted}


def _record(stored: Entry) -> Entry:
    is_evidence = stored["phase"] not in ("explain", "shrink")
    phase = stored["phase"] if is_evidence else "search"
    return {**stored, "phase": phase, "is_evidence": is_evidence, "run": _run(stored["run"])}


def _run(stored: Entry) -> Entry:
    observed = stored.get("observed", {}).items()
    hooks = {
        "calls": stored.get("recording"),
        "models": stored.get("models"),
        "observed": [{"expression": key, "literal": literal} for key, literal in observed],
        "eager": [{"took_effect": True}] if stored.get("made_eager") else None,
    }
    return {
        **stored,
        "draws": stored.get("dice", ""),
        "first_logs": stored.get("opening", {}),
        "hooks": {name: items for name, items in hooks.items() if items},
    }
