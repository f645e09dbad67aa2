"""Saving a model holds a second copy of its weights in memory.

kbisect run --good 3.4.1 --bad 3.5.0 --backend jax --bad-if memory examples/memory.py
"""

import keras

layers = [keras.layers.Dense(2000, kernel_initializer="zeros") for _ in range(25)]
keras.Sequential([keras.Input((2000,)), *layers]).save("model.keras")
