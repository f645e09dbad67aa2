"""Losses given by output name add up to 14, or to 28 when Keras swaps them.

kbisect run --good 3.4.1 --bad 3.5.0 --backend jax --bad-if value:total examples/value.py
"""

import keras
import numpy as np

feed = keras.Input((1,))
zeta = keras.layers.Rescaling(3.0, name="zeta")(feed)
alpha = keras.layers.Rescaling(5.0, name="alpha")(feed)
model = keras.Model(feed, [zeta, alpha])
model.compile("sgd", {"zeta": "mse", "alpha": "mae"})

x = np.ones((4, 1), "float32")
print("total:", model.evaluate(x, [0 * x, 0 * x], verbose=0, return_dict=True)["loss"])
