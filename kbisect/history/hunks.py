"""A commit's diff as pieces that can be ordered, left out and reversed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby, islice

from unidiff import Hunk

from kbisect.history.repository import Repository
from kbisect.history.suspicion import Trace, functions_at


@dataclass(frozen=True)
class Piece:
    """One hunk, or a whole file's change where that has no hunks."""

    path: str
    header: str
    text: str
    order: int
    ran: bool = False  # it changes a function that ran
    reached: bool = False  # that, or something else that can have an effect on the run
    ships: bool = True

    def reversed(self) -> "Piece":
        text = re.sub(r"^@@ -(\S+) \+(\S+)", r"@@ -\2 +\1", self.text)
        text = re.sub(r"(?m)^[-+]", lambda sign: "+" if sign[0] == "-" else "-", text)
        # Removed lines go first, as in any other diff.
        text = re.sub(r"(?m)((?:^\+.*\n(?:\\.*\n)?)+)((?:^-.*\n(?:\\.*\n)?)+)", r"\2\1", text)
        old = "/dev/null" if "\n+++ /dev/null" in self.header else f"a/{self.path}"
        new = "/dev/null" if "\n--- /dev/null" in self.header else f"b/{self.path}"
        return replace(self, header=f"--- {old}\n+++ {new}\n", text=text)


def most_telling(repository: Repository, commit: str, trace: Trace) -> list[Piece]:
    """The hunks that ran, or failing that the nearest to those. They are only for reading."""
    pieces = pieces_of(repository, commit, trace, "--ignore-all-space", "--unified=2")
    if not any(piece.ships and piece.text for piece in pieces):  # indentation matters in Python
        pieces = pieces_of(repository, commit, trace)
    ran = [piece for piece in pieces if piece.ran]
    reached = [piece for piece in pieces if piece.reached]
    chosen = ran or reached or pieces
    return [replace(piece, header=f"--- a/{piece.path}\n+++ b/{piece.path}\n") for piece in chosen]


def pieces_of(repository: Repository, commit: str, trace: Trace, *options: str) -> list[Piece]:
    """Hunks that ran come first, then other shipped ones, then tests and the rest."""
    pieces: list[Piece] = []
    for file in repository.diff(commit, *options):
        header = str(file).partition("\n@@ ")[0].rstrip("\n") + "\n"
        ships = repository.layout.ships(file.path)
        if not len(file):
            pieces.append(Piece(file.path, header, "", len(pieces), reached=ships, ships=ships))
        imported = trace.name_of(file.path) in trace.imported
        sources = ["", ""]
        if imported or trace.name_of(file.path) in trace.files:
            names = [f"{commit}^:{file.path}", f"{commit}:{file.path}"]
            blobs = repository.blobs(names)
            sources = [blobs.get(name, b"").decode(errors="replace") for name in names]
        for hunk in file:
            functions = functions_at(sources[0], [n.source_line_no for n in hunk if n.is_removed])
            functions |= functions_at(sources[1], [n.target_line_no for n in hunk if n.is_added])
            ran = trace.score(file.path, functions) > 0
            # Packaging decides what the probe can import, and data files are read untraced.
            is_code = re.fullmatch(r".*/.*\.py", file.path)
            reached = ran or (imported and _outside_functions(hunk, sources)) or not is_code
            reached = bool(reached and repository.layout.ships(file.path, requirements=True))
            pieces.append(Piece(file.path, header, str(hunk), len(pieces), ran, reached, ships))
    return sorted(pieces, key=lambda piece: (not piece.ran, not piece.ships))


def _outside_functions(hunk: Hunk, sources: list[str]) -> bool:
    """Whether it changes a line that runs as its file is imported."""
    changed = (line for line in hunk if not line.is_context and line.value.strip()[:1] not in "#")
    for line in islice(changed, 200):
        source = sources[1] if line.is_added else sources[0]
        if not functions_at(source, [line.target_line_no or line.source_line_no or 0]):
            return True
    return False


def joined(pieces: Sequence[Piece]) -> str:
    """The pieces in the order given, for reading."""
    groups = groupby(pieces, key=lambda piece: piece.header)
    return "".join(header + "".join(piece.text for piece in group) for header, group in groups)


def as_patch(pieces: Sequence[Piece]) -> str:
    """Files in the order given, each with its hunks in the order that `git apply` needs."""
    rank = {path: n for n, path in enumerate(dict.fromkeys(piece.path for piece in pieces))}
    return joined(sorted(pieces, key=lambda piece: (rank[piece.path], piece.order)))
