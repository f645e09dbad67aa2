"""Says what `shrink` came to."""

from kbisect.followups.shrink.reducing import OwnFault, Refusal, Shrunk
from kbisect.model.units import listing, plural

_REFUSALS = {
    Refusal.FLAKY: "the bug shows only sometimes, so one run cannot tell whether a shorter script "
    "still has it. Make it show every time, as with more epochs, and search again.",
    Refusal.UNCHECKABLE: "a script cannot check for a time, a size or your own judgement on "
    "another machine. Send your script as it is.",
    Refusal.NOT_SHOWN: "no single script that kbisect could write shows the symptom. Send your "
    "script with `kbisect report --zip`.",
    Refusal.BUDGET: "the time budget ended first. Run the same command to go on.",
}


def why_not(refusal: Refusal | OwnFault) -> str:
    why = _own_fault(refusal.what) if isinstance(refusal, OwnFault) else _REFUSALS[refusal]
    return f"There is no reproducer, because {why}"


def about(shrunk: Shrunk, path: str) -> str:
    lines = plural(shrunk.script.count("\n"), "line")
    said = [f"{path} shows it in {lines}, found in {plural(shrunk.runs, 'run')}."]
    if shrunk.stands_alone:
        said.append("It runs alone, and holds none of your data.")
    else:
        said.append(_why_it_reads(shrunk))
    if shrunk.checks_data:
        said.append("Its check holds values that come from there, so read it before you post it.")
    if not shrunk.is_whole:
        said.append("The time budget ended before its last check. Run the same command to go on.")
    if shrunk.misjudged:
        versions = listing(shrunk.misjudged, 5)
        said.append(
            f"It tells the culprit from its parent, but is unlike your script at {versions}."
        )
    return " ".join(said)


def _why_it_reads(shrunk: Shrunk) -> str:
    reads = listing(shrunk.reads, 5)
    if shrunk.own_fault:
        return f"It still reads {reads}, because {_own_fault(shrunk.own_fault)}"
    if shrunk.needs_data:
        return f"The bug needs your data, so it still reads {reads}."
    return f"It still reads {reads}, since kbisect could not make up data that the script accepts."


def _own_fault(what: str) -> str:
    return f"kbisect has a fault in recording your script ({what}). Please report that."
