"""Rescaling by one factor per channel must keep the shape of its input.

kbisect run --good 3.10.0 --bad 3.11.1 --backend jax examples/error.py
"""

import keras

scaled = keras.layers.Rescaling([0.5, 1.0, 2.0])(keras.Input((8, 8, 3)))
assert scaled.shape == (None, 8, 8, 3)
