import io
import os
import random
import re
import shutil
import subprocess
import zipfile
from collections import Counter
from html import unescape
from urllib.parse import parse_qs, urlsplit

import cmarkgfm
import pytest
from cmarkgfm.cmark import Options
from hypothesis import given, settings
from hypothesis import strategies as st

from kbisect.model.report import Code, Heading, Position, Prose, Report, Section, Table
from kbisect.report import archive, markdown
from kbisect.store import results
from tests.report.conftest import HOSTILE, TOKEN
from tests.user import need

OUR_TAGS = [
    "h2",
    "h3",
    "p",
    "a",
    "pre",
    "code",
    "table",
    "thead",
    "tbody",
    "tr",
    "th",
    "td",
    "details",
    "summary",
]


def as_github_shows(text):
    page = cmarkgfm.markdown_to_html_with_extensions(
        text, Options.CMARK_OPT_UNSAFE, ["table", "autolink", "strikethrough"]
    )
    assert set(re.findall(r"<(\w+)", page)) <= set(OUR_TAGS)
    assert page.count("<details>") == page.count("</details>")
    live = re.sub(r"(?s)<(code|a)\b.*?</\1>", "", page)
    assert not re.search(r"[@#]\w|:tada:|\$", live)
    return page


def test_markdown_keeps_hostile_text_inert_and_fits_an_issue(hostile):
    page = as_github_shows(hostile.report)

    assert len(hostile.report) <= 65_536
    assert f"<code>{HOSTILE} (#77)</code>" in unescape(page)
    assert re.findall(r'href="(.*?)"', page)[0] == "https://github.com/keras-team/keras/pull/77"
    assert "<summary>Every run</summary>" in page
    assert (hostile.folder / "culprit.diff").stat().st_size > 5_000_000


PIECES = [*"`\\|*_<>[]()!#@$~&\n -", "```", "a", "    ", "1.", "<b>", "www.a.com", ":tada:"]


@settings(max_examples=500, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_no_text_becomes_markup(text):
    blocks = [Heading(f"A {text}"), Prose(f"A {text}", text), Code(text), Table([["A"], [text]])]
    sections = [Section(Position.ANSWER, blocks), Section(Position.END, [Code(text, "diff")], text)]
    page = as_github_shows(markdown.render(Report(f"A {text}", sections)))
    assert "<a " not in page
    assert page.count("</td>") == 1


def test_the_terminal_obeys_nothing_from_a_commit_or_a_probe(hostile):
    assert HOSTILE in hostile.out
    assert "\x1b" not in hostile.text
    assert len(hostile.out) < 10_000


def test_report_prints_what_the_folder_holds_and_fills_the_step_summary(user, hostile):
    summary = user.write("summary", "")
    user.env["GITHUB_STEP_SUMMARY"] = str(summary)
    assert user.kbisect("report", hostile.folder).out == summary.read_text() == hostile.report
    as_json = user.kbisect("report", "--format", "json", hostile.folder.parent).out
    assert as_json == (hostile.folder / "result.json").read_text()


def test_the_archive_holds_no_secret_and_fits_an_attachment(user, hostile):
    shutil.copytree(hostile.folder, user.out)
    archive = user.kbisect("report", user.out, "--zip").out.strip()

    with zipfile.ZipFile(archive) as packed:
        assert {"report.md", "probe/probe.py", "culprit.diff"} < set(packed.namelist())
        text = b"".join(map(packed.read, packed.namelist())).decode()
    assert "~/data" in text
    assert not re.search(f"{TOKEN}|correct horse|{hostile.folder.parent.parent}", text)


def test_large_logs_are_cut_until_the_archive_fits(user, hostile, monkeypatch):
    monkeypatch.setattr(archive, "LARGEST", 500_000)
    shutil.copytree(hostile.folder, user.out)
    for number in range(56):
        user.write(f"out/logs/{number}.log", random.Random(number).randbytes(10_000).hex(" ", 30))
    path = archive.pack(results.finished(user.out), user.out)
    assert path.stat().st_size <= 500_000
    with zipfile.ZipFile(path) as packed:
        assert "cut to fit" in io.TextIOWrapper(packed.open("logs/55.log")).read()


def test_the_link_to_a_new_issue_fits_githubs_limit(user, hostile):
    link = user.kbisect("report", hostile.folder, "--new-issue").out.strip()
    assert len(link) < 8192
    assert link.startswith("https://github.com/keras-team/keras/issues/new?")
    assert hostile.culprit[:12] in parse_qs(urlsplit(link).query)["body"][0]


def in_chromium(page):
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync --dump-dom"
    flags += " --disable-background-networking --disable-component-update"
    flags += " --no-sandbox" * (os.geteuid() == 0)
    command = [need("chromium"), *flags.split(), f"--user-data-dir={page}.profile", page.as_uri()]
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout


@pytest.mark.slow
def test_the_page_is_self_contained_and_shows_every_run(user, hostile):
    page = user.write("page.html", user.kbisect("report", hostile.folder, "--format", "html").out)

    shown = in_chromium(page)

    assert "<title>Since Keras 3.1.0: AssertionError" in shown
    assert f"The first bad commit is {hostile.culprit[:12]}." in shown
    assert not re.search(r"<(script|link|img|iframe)\b", shown)
    assert HOSTILE in unescape(shown)
    dots = re.findall(r'class="dot (\w+)"', shown)
    assert Counter(dots) == Counter(run["verdict"] for run in hostile.runs())


def test_a_numeric_symptom_gets_a_plot_of_its_value(user):
    user.finds(
        12, "import keras\nprint('score:', 14 * (1 + keras.N // 12))", "--bad-if", "value:score"
    )
    plot = user.kbisect("report", user.out, "--format", "html").out.split("<svg")[2]
    assert re.findall(r">([^<]+)</text>", plot)[:3] == ["score", "28", "14"]
