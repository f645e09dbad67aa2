"""Finds the search that `--resume-from` means: in a folder, in a zip, or in a notebook's output."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from kbisect.model.errors import BadInput
from kbisect.store.journal import FILE

# Kaggle mounts an output at notebooks/OWNER/SLUG. Going deeper would walk through data sets.
_ABOVE = ("", "*/", "*/*/", "*/*/*/")
_INSIDE = ("", "*/", "kbisect-out/*/")
Stored = Path | zipfile.Path


def name_of(journal: Stored) -> str:
    return Path(str(journal)).parent.name


def searches_in(place: Path) -> list[Stored]:
    """The journals of the searches in this place."""
    places = [place] if place.exists() else list(place.parent.glob(f"*/*/{place.name}"))
    patterns = [inside + FILE for inside in _INSIDE]
    patterns += [f"{above}kbisect-out/*/{FILE}" for above in _ABOVE]
    journals: list[Stored] = [
        path for p in places for pattern in patterns for path in p.glob(pattern)
    ]
    archives = [path for p in places for above in _ABOVE for path in p.glob(f"{above}_output_.zip")]
    for archive in filter(zipfile.is_zipfile, [*archives, place]):
        with zipfile.ZipFile(archive) as files:
            names = [name for name in files.namelist() if Path(name).name == FILE]
        journals += [zipfile.Path(archive, name) for name in names]
    aside = ("earlier-", "check-")
    return [j for j in journals if j == place / FILE or not name_of(j).startswith(aside)]


@contextmanager
def opened(place: Path, name: str) -> Iterator[Path]:
    """The folder itself if it is a search, or else the longest of this name, or else the latest."""
    journals = [place / FILE] if (place / FILE).exists() else searches_in(place)
    if not journals:
        raise BadInput(
            f"There is no search in {place}.\n"
            "Name the folder that holds its report.md, or leave --resume-from out."
        )
    namesakes = [journal for journal in journals if name_of(journal) == name]
    if namesakes:
        journal = max(namesakes, key=lambda path: len(path.read_bytes()))
    else:
        journal = max(journals, key=lambda j: j.stat().st_mtime if isinstance(j, Path) else 0)
    if isinstance(journal, Path):
        yield journal.parent
        return
    inside = journal.at.removesuffix(FILE)
    with TemporaryDirectory() as copy, journal.root as archive:
        archive.extractall(
            copy, [n for n in archive.namelist() if n.startswith(inside) and n[-1] != "/"]
        )
        yield Path(copy, inside)
