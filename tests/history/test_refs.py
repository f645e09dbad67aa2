import pytest

from kbisect.history import refs
from kbisect.history.clones import open_local
from kbisect.model.errors import BadInput


def resolve(history, typed):
    return open_local(history.folder).resolve(refs.tidy(typed)).id


@pytest.mark.parametrize(
    "typed",
    [
        "3.1",
        "V3.1.0",
        " v3.1.0 ",
        "keras==3.1.0",
        "Keras 3.1",
        "'3.1.0'",
        "latest",
        "Master",
        "HEAD",
    ],
)
def test_takes_versions_as_people_type_them(line, typed):
    assert resolve(line, typed) == line[12]


def test_takes_hashes_and_their_links(line):
    link = f"https://github.com/keras-team/keras/commit/{line[5]}?diff=split#diff-1"
    assert {resolve(line, typed) for typed in (line[5][:8].upper(), link, "v3.1.0~7")} == {line[5]}


@pytest.mark.parametrize(("typed", "number"), [("2024-01-05", 4), ("3.1.0.dev2024010503", 3)])
def test_a_date_or_a_nightly_means_the_last_commit_before_it(line, typed, number):
    assert resolve(line, typed) == line[number]


@pytest.mark.parametrize(
    ("typed", "message"),
    [("mastr", "nearest names are master"), ("2024-13-01", "not a real date"), ("-x", "dash")],
)
def test_says_what_is_wrong_with_a_ref(line, typed, message):
    with pytest.raises(BadInput, match=message):
        resolve(line, typed)
