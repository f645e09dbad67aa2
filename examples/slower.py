"""fit() on NumPy arrays takes twice as long on the torch backend.

kbisect run --good 3.0.2 --bad 3.0.3 --backend torch --bad-if slower examples/slower.py
"""

import keras
import numpy as np

model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(1)])
model.compile("sgd", "mse")
x, y = np.ones((100_000, 4), "float32"), np.ones((100_000, 1), "float32")
model.fit(x, y, batch_size=1000, verbose=0)
