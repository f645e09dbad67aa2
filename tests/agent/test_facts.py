import math
from dataclasses import asdict

import pytest

from kbisect.agent.supervise.facts import Watch
from kbisect.model.observation import Limits


def watch(*chunks, **limits):
    paths = {"files": {"work": "/scratch"}, "cwd": "/work", "site": "/site", "agent": "/agent"}
    paths["scratch"] = "/scratch"
    watch = Watch(
        {"early_differences": [], "limits": asdict(Limits(**limits)), "wanted": "", **paths}
    )
    for chunk in (*chunks, b""):
        watch.output(chunk)
    return watch.summary("")


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ("total: 1.5", 1.5),
        ("step 3, total=1e-3, more=2", 0.001),
        ("total: -inf", -math.inf),
        ("total: tf.Tensor(14.0, shape=(), dtype=float32)", 14),
        ("total: <tf.Tensor: shape=(), dtype=float32, numpy=14.0>", 14),
        ("total = tensor(2.5, grad_fn=<AddBackward0>)", 2.5),
        ("{'total': np.float32(0.25)}", 0.25),
        ("total: Array(7., dtype=float32)", 7),
        ("total: 1,234,567", 1234567),
        ("\x1b[1mtotal\x1b[0m: 3\r", 3),
        ("total: 1\ntotal: 2", 2),
    ],
)
def test_reads_the_last_printed_value(line, value):
    assert watch(line.encode())["values"]["total"] == value


@pytest.mark.parametrize("line", ["mode: inference", "name: nano", "at: 12:30:01", "v: 3.7.0"])
def test_words_times_and_versions_are_no_values(line):
    assert watch(line.encode())["values"] == {}


def test_a_line_may_arrive_in_pieces():
    assert watch(b"lo", b"ss: n", b"an\n")["nonfinite"] == {"loss": 1}


def test_each_printed_loss_is_a_step():
    facts = watch(b"loss: 1\n" * 10, steps=4)
    assert (facts["steps"], facts["stopped"]) == (4, "steps")
