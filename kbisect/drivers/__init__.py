"""The steps of a search. Each takes what it uses and returns how it ended."""
