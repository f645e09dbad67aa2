import os

import pytest

from kbisect.store import folder
from kbisect.store.journal import FILE
from kbisect.store.results import RESULT


@pytest.mark.parametrize(
    ("times", "latest"),
    [
        ({f"a/{FILE}": 1, f"a/{RESULT}": 2, f"b/{FILE}": 3, f"b/{RESULT}": 4}, "b"),
        ({f"a/{FILE}": 1, f"a/{RESULT}": 5, f"b/{FILE}": 3, f"b/{RESULT}": 4}, "a"),
        ({f"a/{FILE}": 1, f"a/{RESULT}": 2, f"b/{FILE}": 3}, "b"),
        ({f"a/{FILE}": 1, f"check-b/{FILE}": 3}, "a"),
    ],
    ids=["made last", "typed again", "cut off", "no search"],
)
def test_with_no_folder_named_it_is_the_search_that_was_typed_last(tmp_path, times, latest):
    for name, time in times.items():
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.touch()
        os.utime(path, (time, time))

    assert folder.find(str(tmp_path)) == tmp_path / latest
