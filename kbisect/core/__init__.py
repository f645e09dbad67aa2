"""Two ends and a probe in, an `Answer` out. `search.py` is the page to read first."""
