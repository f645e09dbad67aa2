"""An answer that was stored judges runs as it did before."""

import json
import math
from dataclasses import replace

import pytest

from kbisect.core.stored import as_stored, restored
from kbisect.model.observation import Tested as Outcome
from kbisect.store.journal import Journal
from tests.core.fakes import PASSES, FakeCatalog, FakeTester, answer_of, prints, raises

ERROR = raises().error
NAN = replace(PASSES, values={"loss": math.nan}, nonfinite={"loss": 3}, stopped="symptom")
SYMPTOMS = {
    "an error": (PASSES, raises()),
    "a missing error": (raises(), PASSES),
    "a caught error": (prints("fine"), prints("failed", caught=(ERROR,))),
    "a NaN": (replace(PASSES, values={"loss": 1.0}), NAN),
    "a number": (prints("size 3"), prints("size 4")),
    "a line": (prints("scores"), prints("None")),
    "a warning": (PASSES, replace(PASSES, warnings=("UserWarning: old",))),
    "a test": (
        replace(PASSES, tests={"a.py::test": Outcome("passed")}),
        replace(raises(), tests={"a.py::test": Outcome("failed", ERROR)}),
    ),
}


@pytest.mark.parametrize("symptom", SYMPTOMS)
def test_comes_back_as_it_was(tmp_path, symptom):
    good, bad = SYMPTOMS[symptom]
    tester = FakeTester(lambda name, _: bad if int(name) >= 3 else good)
    answer = answer_of(0, 4, FakeCatalog("0 1 2 3 4"), tester)
    journal = Journal(tmp_path)
    journal.records = {record.number: record for record in tester.records()}

    findings = restored(json.loads(json.dumps(as_stored(answer, journal))), journal).findings

    assert findings == answer.findings
    again = findings[0]
    assert again.suspects == ("3",)
    verdicts = {
        record.target.id: again.symptom.verdict_on(record.run) for record in tester.records()
    }
    assert (verdicts["2"], verdicts["3"]) == ("good", "bad")


def test_data_cannot_name_a_class_that_has_no_place_there(tmp_path):
    assert (
        restored({"class": "Answer", "compared": {"class": "Journal"}}, Journal(tmp_path)) is None
    )
