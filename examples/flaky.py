"""Workers read a PyDataset while on_epoch_begin refreshes it, in about half of the runs.

kbisect run --good 3422977a5e38 --bad 3.15.0 --backend jax --flaky examples/flaky.py
"""

import random
import time

import keras
import numpy as np

dice, stale = random.SystemRandom(), []


class Refreshed(keras.utils.PyDataset):
    ready = True

    def __len__(self):
        return 3

    def on_epoch_begin(self):
        self.ready = False
        if dice.random() < 0.2:
            time.sleep(0.05)
        self.ready = True

    def __getitem__(self, index):
        if not self.ready:
            stale.append(index)
        return np.ones((2, 1), "float32"), np.ones((2, 1), "float32")


model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)])
model.compile("sgd", "mse")
model.fit(Refreshed(workers=2), epochs=3, verbose=0)
assert not stale, "a batch was read during the refresh"
