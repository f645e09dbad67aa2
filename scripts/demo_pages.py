#!/usr/bin/env python3
"""Runs `kbisect demo` in a terminal, and writes docs/demo-report.md and docs/run.svg from it."""

import io
import re
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pexpect
from rich._export_format import CONSOLE_SVG_FORMAT
from rich.console import Console
from rich.text import Text

DOCS = Path(__file__).parent.parent / "docs"
COLUMNS = 80
# rich's own template loads a font from the web.
SVG = re.sub(r"(?s)@font-face \{\{.*?\}\}", "", CONSOLE_SVG_FORMAT)


def report_page(report: str) -> str:
    without_diff = re.sub(r"(?s)```diff\n.*?```", "(The diff stands here.)", report)
    without_id = re.sub(r"\n*<!-- kbisect \w+ -->\n", "\n", without_diff)
    return (
        "# The demo's report\n\n"
        "This is the `report.md` of `kbisect demo`, without its diff, which is Keras's code.\n\n"
        f"---\n\n{without_id}"
    )


def picture(screen: str) -> str:
    answer = screen[screen.rindex("Symptom:") :].replace("\r", "")
    answer = re.sub(r"\S+ -m pip", "python -m pip", answer)
    console = Console(record=True, width=COLUMNS, file=io.StringIO())
    console.print(Text.from_ansi(answer.rstrip()))
    return console.export_svg(title="kbisect demo", code_format=SVG, unique_id="run")


def main() -> None:
    with TemporaryDirectory() as folder:
        arguments = ["-m", "kbisect", "demo", "--python", sys.executable]
        demo = pexpect.spawn(
            sys.executable, arguments, cwd=folder, timeout=1800, dimensions=(24, COLUMNS)
        )
        screen = demo.read().decode()
        if demo.wait():
            sys.exit(screen)
        report = Path(folder, "kbisect-out/demo/report.md").read_text()
    (DOCS / "demo-report.md").write_text(report_page(report))
    (DOCS / "run.svg").write_text(picture(screen))


if __name__ == "__main__":
    main()
