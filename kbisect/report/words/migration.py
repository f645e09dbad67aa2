"""What to write in Keras 3 in place of the habits of Keras 2 that most often fail."""

import re

from kbisect.model.observation import Observation

# A pattern for the script's text, one for an error of Keras 3, and what to write.
_CHANGES = (
    (
        r"\binput_length\s*=",
        r"input_length",
        "Embedding(..., input_length=n): leave input_length out.",
    ),
    (
        r"(?ms)^\s*(\w+) = [^\n]*[A-Z]\w*\([^\n]*\)\(\w+\)$.*?\btf\.(?!keras)[a-z_.]+\(\1\b",
        r"A KerasTensor cannot be used as input to a TensorFlow function",
        "tf.reduce_max(x) and the like on a layer's output: write keras.ops.max(x).",
    ),
    (
        r"optimizers\.legacy\b",
        r"optimizers\.legacy",
        "optimizers.legacy.Adam: write optimizers.Adam.",
    ),
    (
        r"\b(Adam\w*|SGD|RMSprop|Adagrad|Nadam)\([^)]*\b(lr|decay)\s*=",
        r"not recognized: \{'(lr|decay)'",
        "lr= and decay= of an optimizer: write learning_rate=, with a schedule for decay.",
    ),
    (
        r"""save_weights\(\s*f?["'][^"']*(?<!\.weights\.h5)["']""",
        r"must end in `\.weights\.h5`",
        'save_weights("name"): end the name in .weights.h5.',
    ),
    (
        r"""(?<!np)(?<!torch)\.save\(\s*f?["'][^"'.]*["']|save_format\s*=""",
        r"Invalid filepath extension for saving",
        'model.save("folder"): write model.save("name.keras"), or model.export("folder").',
    ),
    (
        None,
        r"File format not supported.*SavedModel",
        'load_model("folder") of a SavedModel: write keras.layers.TFSMLayer("folder").',
    ),
    (
        r"\.(fit|predict|evaluate)_generator\(",
        r"no attribute '(fit|predict|evaluate)_generator'",
        "fit_generator(), predict_generator(): write fit(), predict().",
    ),
    (
        r"\.(fit|predict|evaluate)\([^)]*\b(workers|use_multiprocessing)\s*=",
        r"unexpected keyword argument '(workers|use_multiprocessing|max_queue_size)'",
        "workers= and use_multiprocessing= of fit(): pass them to your keras.utils.PyDataset.",
    ),
    (
        r"layers\.experimental\b",
        r"no attribute 'experimental'",
        "layers.experimental.preprocessing.Rescaling: write layers.Rescaling.",
    ),
    (
        r"\.reset_states\(",
        r"no attribute 'reset_states'",
        "metric.reset_states(): write metric.reset_state().",
    ),
    (
        None,
        r"module 'keras[\w.]*backend' has no attribute",
        "keras.backend.mean(x) and the like: write keras.ops.mean(x).",
    ),
    (
        None,
        r"tf2xla conversion failed|unsupported operations when trying to compile",
        "An operation that XLA lacks: pass jit_compile=False to compile().",
    ),
)


def what_to_write(code: str, runs: list[Observation]) -> list[str]:
    """`runs` are of Keras 3. A first error hides later ones, so the code is searched too."""
    errors = [error for run in runs for error in (run.error, *run.caught) if error]
    messages = "\n".join(error.message for error in errors)
    return [
        advice
        for in_code, in_error, advice in _CHANGES
        if (in_code and re.search(in_code, code)) or re.search(in_error, messages, re.DOTALL)
    ]
