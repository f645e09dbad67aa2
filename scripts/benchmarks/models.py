"""What it costs to examine a model layer by layer."""

import argparse
from collections.abc import Iterator
from pathlib import Path

from .measuring import Row, measure

SCRIPT = """\
import time, keras, numpy
from kbisect.agent.recording.examination import examine
from kbisect.agent.recording.models import first_batch
model = keras.applications.ResNet50(weights=None)
x = numpy.random.default_rng(0).random((8, 224, 224, 3), "float32")
begun = time.monotonic()
{work}
print("\\n", time.monotonic() - begun)
"""
PREDICT = "model.predict(x, verbose=0)"
EXAMINE = "assert 'outputs' in examine(model, first_batch(model, 'predict', (x,), {}), False, {})"


def models(given: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    """ResNet50 with a batch of 8. The memory is the whole process's peak."""
    yield "Backend", "Predicting", "Examining", "Ratio of times", "Ratio of memory"
    for backend in ("tensorflow", "jax", "torch"):
        costs = []
        for work in (PREDICT, EXAMINE):
            script = SCRIPT.format(work=work)
            cost = measure(given.python, "-c", script, cwd=scratch, KERAS_BACKEND=backend)
            costs.append((float(cost.output.split()[-1]), cost.megabytes))
        ratios = (f"{ours / plain:.1f}" for plain, ours in zip(*costs, strict=True))
        yield backend, *(f"{seconds:.1f} s, {size:,.0f} MB" for seconds, size in costs), *ratios
