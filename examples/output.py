"""The bug of error.py, in a script that only prints: three channels turn into one.

kbisect run --good 3.10.0 --bad 3.11.1 --backend jax --bad-if 'output:8, 8, 1' examples/output.py
"""

import keras

print("shape", keras.layers.Rescaling([0.5, 1.0, 2.0])(keras.Input((8, 8, 3))).shape)
