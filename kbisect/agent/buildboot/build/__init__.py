"""Stands in for the `build` package while a `pip_build.py` runs."""
