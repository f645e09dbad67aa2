"""The files that hold a search's answer."""

import json
import os
from collections.abc import Mapping
from dataclasses import asdict, fields
from pathlib import Path

from kbisect.agent.files.keeping import keep
from kbisect.model.errors import BadInput
from kbisect.model.records import load
from kbisect.model.result import SCHEMA, Findings
from kbisect.store.journal import Journal, refuse_newer

REPORT, RESULT, DIFF, PATCH = "report.md", "result.json", "culprit.diff", "suggested.patch"
COMMIT = "commit-search"  # the result folder of the search that follows one of environments
REPRODUCER = "reproducer.py"
REPLACED = "replaced"  # contents of the user's files that could not stay in their place
ARCHIVE, PAGE = "report.zip", "report.html"


def as_json(findings: Findings) -> str:
    data = asdict(findings)
    for symptom in data["symptoms"]:
        if symptom["changes"] is None:  # an older result reads as it was stored
            del symptom["changes"]
    keys = ("schema", *(field.name for field in fields(Findings)))
    return json.dumps({key: data[key] for key in keys}, indent=2, allow_nan=False) + "\n"


def write(path: Path, text: str) -> None:
    """Writes the file whole, or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    partial.write_text(text, encoding="utf-8", errors="surrogateescape", newline="")
    os.replace(partial, path)


def save(folder: Path, findings: Findings, report: str, diff: str, patch: str) -> None:
    texts = {DIFF: diff, PATCH: patch, REPRODUCER: findings._story.reproducer, REPORT: report}
    earlier = stored_findings(folder)
    if earlier and _is_edited(folder / REPRODUCER, earlier._story.reproducer):
        if findings._story.reproducer == earlier._story.reproducer:
            del texts[REPRODUCER]
        else:
            keep(str(folder / REPRODUCER), REPRODUCER, str(folder / REPLACED), may_move=True)
    for name, text in (texts | {RESULT: as_json(findings)}).items():
        if text:
            write(folder / name, text)
        else:
            (folder / name).unlink(missing_ok=True)


def _is_edited(path: Path, written: str) -> bool:
    return path.is_file() and path.read_bytes() != written.encode(errors="surrogateescape")


def save_sources(folder: Path, sources: Mapping[Path, str]) -> None:
    root = os.path.commonpath([path.parent for path in sources]) if sources else ""
    for path, text in sources.items():
        write(folder / "probe" / path.relative_to(root), text)


def attachments(folder: Path) -> list[Path]:
    """The files that may be shared beside the report."""
    files = [folder / DIFF, folder / PATCH, folder / REPRODUCER, *folder.glob("probe/**/*")]
    files += [
        log for each in (folder, folder / COMMIT) for log in sorted(each.glob("logs/[0-9]*.log"))
    ]
    return [file for file in files if file.is_file() and not file.is_symlink()]


def stored_patch(folder: Path, name: str = PATCH) -> str:
    patch = folder / name
    return patch.read_bytes().decode(errors="surrogateescape") if patch.exists() else ""


def stored_findings(folder: Path) -> Findings | None:
    try:
        data = json.loads((folder / RESULT).read_bytes())
        refuse_newer(folder, data["schema"], SCHEMA)
        return load(Findings, data)
    except (OSError, ValueError, KeyError, TypeError):
        return None


def finished(folder: Path) -> Findings:
    if findings := stored_findings(folder):
        return findings
    options = Journal(folder).options
    raise BadInput(
        f"The search in {folder} has no result yet.\n"
        f"Finish it with: {options.command_line() if options else 'kbisect run'}"
    )
