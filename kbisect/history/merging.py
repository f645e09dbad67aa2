"""Merges texts as git merges files."""

from pathlib import Path
from tempfile import TemporaryDirectory

from kbisect.history.git import Git, GitFailed


def merged(ours: str, base: str, theirs: str) -> str | None:
    """`ours`, with the changes from `base` to `theirs`. None if they conflict."""
    if ours == base:
        return theirs
    with TemporaryDirectory() as folder:
        texts = {"ours": ours, "base": base, "theirs": theirs}
        for name, text in texts.items():
            Path(folder, name).write_text(f"{text}\n", "utf-8")
        try:
            return Git(Path(folder)).raw("merge-file", "--stdout", *texts).decode().rstrip("\n")
        except GitFailed:
            return None
