from types import SimpleNamespace

import pytest

from kbisect.agent.hooks import fit_logs
from kbisect.agent.wire import channel


@pytest.mark.parametrize("batches", [[0, 4, 8], [3, 7, 11]], ids=["before 3.11", "since"])
def test_groups_of_steps_count_alike_however_keras_numbers_them(monkeypatch, batches):
    sent = []
    monkeypatch.setattr(channel, "send", lambda event, steps, values: sent.append(steps))
    callbacks = SimpleNamespace(model=SimpleNamespace(steps_per_execution=4), params={"steps": 10})
    watcher = fit_logs._Watcher(lambda: None, lambda: None, read_values=True)
    for batch in batches:
        watcher.on_train_batch_end(callbacks, batch)
    assert sent == [4, 4, 2]
