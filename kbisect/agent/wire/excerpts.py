"""Shortens text so that no part of a secret is left that could not be recognised."""

import re

_LONGEST_SECRET = 500


def head(text: str, length: int) -> str:
    """At most so many characters from the start, without half a word."""
    if len(text) <= length:
        return text
    word = re.match(rf"\S{{0,{_LONGEST_SECRET}}}", text[:length][::-1])
    return text[: length - (word.end() if word else 0)]


def tail(text: str, length: int) -> str:
    """From the end, and without half a line: a secret's name stands before it."""
    if len(text) <= length:
        return text
    return re.sub(rf"\A(.{{0,{_LONGEST_SECRET}}}\n|\S{{0,{_LONGEST_SECRET}}})", "", text[-length:])
