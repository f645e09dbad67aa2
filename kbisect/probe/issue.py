"""Makes a probe of the code in a GitHub issue."""

import ast
import re
from dataclasses import replace
from pathlib import Path
from textwrap import dedent

from packaging.version import Version

from kbisect.history.issues import Issue
from kbisect.model.errors import BadInput
from kbisect.model.options import Options
from kbisect.model.privacy import printable
from kbisect.probe import sources
from kbisect.store import results
from kbisect.store.folder import PARENT

_FENCED = re.compile(r"(?ms)^[ \t]*(`{3,}|~{3,})[ \t]*([\w+-]*)[^\n]*\n(.*?)^[ \t]*\1")
_VERSION = re.compile(
    r"(?i)(?:\b([a-z][\w-]*)[ `'\":=<>*]+(?:version[ `'\":=*]+)?)?"
    r"(?<![\w.])v?([23]\.\d+(?:\.\d+)?)(?![\w]|\.\d)"
)
_OTHERS = re.compile(
    r"(?i)tensorflow.*|tf.*|python\d?|(py)?torch|jax.*|numpy"
    r"|cuda|cudnn|ubuntu|h5py|keras.(hub|nlp|cv)"
)
_WORKS = re.compile(
    r"(?i)\b(work(s|ed|ing)?|fine|ok|correct(ly)?|downgrad\w+|no (issues?|problems?|errors?))\b"
)
_FAILS = re.compile(r"(?i)n't|\b(not|longer|stop\w*|fail\w*|br[eo]a?k\w*|crash\w*)\b")


def from_issue(options: Options) -> tuple[Options, str]:
    """The options with the saved code as their probe, and that code."""
    issue = Issue.parse(options.probe or "")
    text = issue.text()
    code = code_of(text)
    if not code:
        raise BadInput(
            f"{options.probe} has no block of Python code.\nSave its code as a file, and name that."
        )
    probe = f"{PARENT}/issue-{'-'.join(filter(None, [issue.number, issue.comment]))}.py"
    results.write(Path(options.path(probe)), code)
    good, bad = (None, None) if options.good_env else versions_of(text)
    options = replace(options, probe=probe, good=options.good or good, bad=options.bad or bad)
    if options.good == options.bad:
        options = replace(options, good=None)
    return options, code


def code_of(text: str) -> str:
    """Its Python blocks in order, without control codes, so that what is shown is what runs."""
    blocks = []
    for _, language, block in _FENCED.findall(text):
        code = printable(dedent(block))
        if (
            typed := re.findall(r"(?m)^[ \t]*(?:>>>|\.\.\.)(?: (.*)|$)", code)
            if ">>>" in code
            else []
        ):
            code = "\n".join(typed)
            language = "python"
        code = re.sub(r"(?m)^([ \t]*)([!%].*)", r"\1pass  # \2", code)
        tree = sources.parse(code)
        labelled = language.lower() in ("python", "python3", "py")
        # Tracebacks and output are often fenced as Python too.
        # TensorFlow's issue form fences whatever it is given as shell.
        acts = any(isinstance(n, ast.Call | ast.Import | ast.ImportFrom) for n in ast.walk(tree))
        if tree.body and (labelled or (acts and language.lower() in ("", "shell", "pycon"))):
            blocks.append(code.strip("\n") + "\n")
    return "\n".join(blocks)


def versions_of(text: str) -> tuple[str | None, str | None]:
    """The version of Keras that is said to work, or else the oldest named, and the other one."""
    working = []
    failing = []
    named = []
    for clause in re.split(
        r"(?i)\n|[.,;] |\bbut\b|\bwhile\b", _FENCED.sub(_versions_in_code, text)
    ):
        for before, version in _VERSION.findall(clause):
            if not _OTHERS.fullmatch(before) and _is_keras(before, version):
                named.append(version)
                if _FAILS.search(clause):
                    failing.append(version)
                elif _WORKS.search(clause):
                    working.append(version)
    rest = sorted(set(named) - set(working), key=Version)
    bad = (failing or rest[-1:] or [None])[0]
    older = [version for version in rest if bad and Version(version) < Version(bad)]
    return (working or older[:1] or [None])[0], bad


def _is_keras(before: str, version: str) -> bool:
    """Two bare numbers, as in "loss 3.5", need a word that can lead to a version."""
    leads = before.lower() in ("in", "on", "to", "with", "since", "from", "and", "version", "")
    return before.lower() == "keras" or (version[0] == "3" and (leads or version.count(".") == 2))


def _versions_in_code(block: re.Match[str]) -> str:
    """In code and its output, only a line that names Keras gives a version."""
    return "\n".join(re.findall(r"(?im)\bkeras[ =:]+(?:version[ =:]+)?[\d.]+", block[3]))
