"""Packs a search into one file that GitHub accepts as an attachment."""

import zipfile
from pathlib import Path

from kbisect.model.privacy import scrub
from kbisect.model.result import SearchResult
from kbisect.report import html, markdown
from kbisect.store import results

LARGEST = 25_000_000


def pack(result: SearchResult, folder: Path) -> Path:
    archive = folder / results.ARCHIVE
    files = results.attachments(folder)
    longest = 8_000_000
    texts = {file: scrub(file.read_bytes().decode(errors="replace")) for file in files}
    while True:
        with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as out:
            out.writestr(results.REPORT, markdown.render(result._report))
            out.writestr(results.PAGE, html.page(result._report))
            out.writestr(results.RESULT, results.as_json(result))
            for file, text in texts.items():
                out.writestr(str(file.relative_to(folder)), _middle_cut(text, longest))
        if archive.stat().st_size <= LARGEST or not longest:
            return archive
        longest = min(longest, LARGEST // max(1, len(files)) * 2) // 2


def _middle_cut(text: str, longest: int) -> str:
    if len(text) <= longest:
        return text
    return f"{text[: longest // 2]}\n[cut to fit the archive]\n{text[len(text) - longest // 2 :]}"
