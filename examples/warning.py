"""A model whose one input is in a list warns when it is called with a bare array.

kbisect run --good 3.5.0 --bad 3.6.0 --backend jax --bad-if warning:structure examples/warning.py
"""

import keras
import numpy as np

x = keras.Input((4,))
keras.Model([x], keras.layers.Dense(1)(x))(np.ones((2, 4), "float32"))
