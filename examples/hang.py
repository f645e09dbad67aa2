"""Two tiny epochs from a threaded PyDataset never end.

kbisect run --good 3.5.0 --bad 3.6.0 --backend jax --bad-if hang examples/hang.py
"""

import keras
import numpy as np


class Batches(keras.utils.PyDataset):
    def __len__(self):
        return 6

    def __getitem__(self, index):
        return np.ones((4, 2), "float32"), np.zeros((4, 1), "float32")


model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)])
model.compile("adam", "mae")
model.fit(Batches(workers=2), epochs=2, verbose=0)
