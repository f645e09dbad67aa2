import pytest

from kbisect.history import repository
from kbisect.history.clones import open_local
from kbisect.history.suspicion import Trace, score_commits
from kbisect.model.errors import BadInput
from kbisect.model.observation import Frame, Observation, Raised

SOURCE = '''\
LIMIT = 0


class Layer:
    def both(self):
        """Words."""
        return 1

    def bad_only(self):
        return 2

    def raising(self):
        def inner():
            return 3


def unused():
    return 4
'''


def test_scores_a_commit_by_how_its_functions_ran(history):
    source = SOURCE
    history.commit("Add", {"keras/src/layer.py": source})
    for old, new in [
        ("1", "10"),
        ("2", "20"),
        ("3", "30"),
        ("4", "40"),
        ("Words", "Prose"),
        ("= 0", "= 9"),
    ]:
        source = source.replace(old, new)
        history.commit("Change", {"keras/src/layer.py": source})
    history.commit("Change all", {"keras/src/layer.py": SOURCE})
    ran = [f"keras/src/layer.py:Layer.{name}" for name in ("both", "raising", "bad_only")]
    error = Raised("ValueError", "", (Frame("keras/src/layer.py", 13, "raising"),))
    trace = Trace.of(Observation(executed=ran[:2]), Observation(executed=ran, error=error))
    opened = open_local(history.folder)

    scores = score_commits(opened, opened.span(history[1], history[-1]), trace)

    assert sorted(scores, key=scores.get) == [*history[2:5], history[-1]]


def test_a_range_past_the_limit_is_refused(line, monkeypatch):
    monkeypatch.setattr(repository, "MOST_COMMITS", 11)
    with pytest.raises(BadInput, match="holds 12 commits"):
        open_local(line.folder).span(line[0], line[12])
