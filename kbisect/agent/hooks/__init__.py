"""Inside the probe: its training, prints, errors, seeds and tests."""
