"""Makes the folder above this one importable under this name."""

import os

__path__ = [os.path.dirname(os.path.dirname(os.path.abspath(__file__)))]
