"""Sentences about the facts of a search, which the last screen and the report share."""
