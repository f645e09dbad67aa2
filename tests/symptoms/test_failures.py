import pytest

from kbisect.model.observation import Limits, Observation, Raised
from kbisect.symptoms import table
from kbisect.symptoms.failures import same_failure
from kbisect.symptoms.kinds.error import Failure
from tests.core.fakes import PASSES, raises


def raised(message, kind="ValueError"):
    return Observation(exit_code=1, error=Raised(kind, message))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("<Dense at 0x7f3a10> has no shape", "<Dense at 0x7e99c0> has no shape"),
        ("Bad input {{node dense_1/MatMul_3}} here", "Bad input {{node dense/MatMul}} here"),
        ("Shapes (None, 3) and (4,) are incompatible", "Shapes (8, 8, 2) and () are incompatible"),
        ("Layer dense_12 is not built", "Layer dense is not built"),
    ],
)
def test_addresses_nodes_and_shapes_do_not_make_another_failure(one, other):
    assert same_failure(raised(one), raised(other))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (raised("No module named 'a'"), raised("No module named 'b'")),
        (raised("no"), raised("no", "TypeError")),
        (raised("no"), Observation(exit_code=1)),
        (Observation(exit_code=1), Observation(exit_code=2)),
        (Observation(signal="SIGABRT"), Observation(signal="SIGSEGV")),
    ],
)
def test_tells_other_failures_apart(one, other):
    assert not same_failure(one, other)


def test_a_full_gpu_is_a_verdict_only_if_the_bad_end_filled_it_too():
    full = raised("CUDA out of memory. Tried to allocate 2 GiB", "OutOfMemoryError")
    assert Failure(description="", limits=Limits()).judge(full) is None
    assert Failure(description="", limits=Limits(), like=full).judge(full).value == "bad"


@pytest.mark.parametrize(
    "message",
    ["INTERNAL: Out of memory while trying to allocate 8 bytes.", "Dst tensor is not initialized."],
)
def test_a_full_gpu_is_no_verdict(message):
    symptom = table.parse("error").derive(PASSES, raises(), Limits())
    assert symptom.judge(raises("InternalError", message)) is None
