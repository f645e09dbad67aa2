"""Keeps the user's files as they are: the private view, and the undo log."""
