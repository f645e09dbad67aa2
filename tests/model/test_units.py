import pytest

from kbisect.model.errors import BadInput
from kbisect.model.units import parse_duration


@pytest.mark.parametrize(
    ("typed", "seconds"),
    [("90", 90), ("90s", 90), ("1.5h", 5400), ("1h30m", 5400), (" 10 Min ", 600), (2.5, 2.5)],
)
def test_reads_durations_as_people_type_them(typed, seconds):
    assert parse_duration(typed, "--budget") == seconds


@pytest.mark.parametrize("typed", ["", "soon", "-5m", "0", "1h30", "1,5h", "10ms", "nan"])
def test_refuses_what_could_be_misread(typed):
    with pytest.raises(BadInput, match="--budget 90s"):
        parse_duration(typed, "--budget")
