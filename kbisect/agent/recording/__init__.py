"""Inside a probe: what it asks of the package under test, and the values that come back."""
