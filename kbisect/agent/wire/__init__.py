"""The job that goes to a run, and the events that come back."""
