"""An answer as `answer.json` holds it. It names its runs by their numbers in the journal."""

import json
from typing import Any

from kbisect.core.answer import Answer
from kbisect.model.records import dump, load
from kbisect.store.journal import Journal


def as_stored(answer: Answer, journal: Journal) -> Any:
    numbers = {id(record.run): {"run number": record.number} for record in journal.records.values()}
    return dump(answer, stand_in=lambda value: numbers.get(id(value)))


def restored(stored: Any, journal: Journal) -> Answer | None:
    """None if it cannot be read. The search can then be made again from the journal."""

    def with_run(data: dict[str, Any]) -> Any:
        return journal.records[data["run number"]].run if "run number" in data else data

    try:
        return load(Answer, json.loads(json.dumps(stored), object_hook=with_run))
    except (KeyError, TypeError, ValueError):
        return None
