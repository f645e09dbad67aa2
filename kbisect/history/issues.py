"""Reads and writes issues on GitHub, through the user's own `gh`."""

import json
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from typing import Any

from kbisect.model.errors import BadInput, EnvironmentProblem
from kbisect.model.privacy import scrub

_ISSUE = re.compile(r"(?:https?://)?([\w.-]+)/([\w.-]+/[\w.-]+)/(?:issues|pull)/(\d+)(?:[/?#].*)?")
_FORCE_COLOUR = ("CLICOLOR_FORCE", "GH_FORCE_TTY")  # `gh` would colour its JSON
_REMEDIES = {
    "rate limit": "GitHub limits how often you may post. Wait a while, then run the same again.",
    "auth login|HTTP 401": "Log in with `gh auth login`, then run the same command again.",
    "HTTP 404": "Check the link, and that your account can see that issue.",
    "HTTP 403": "The issue may be locked, or your token may not write there: see `gh auth status`.",
    "": "Run the same command again. If the comment did arrive, it is updated and not repeated.",
}


def is_issue(typed: str) -> bool:
    return bool(_ISSUE.fullmatch(typed.strip())) and "://" in typed


@dataclass(frozen=True)
class Issue:
    """An issue or pull request on GitHub."""

    host: str
    repository: str
    number: str
    comment: str = ""  # the id of one, if the link leads to it

    @classmethod
    def parse(cls, url: str) -> "Issue":
        match = _ISSUE.fullmatch(url.strip())
        if not match:
            raise BadInput(
                f"{url!r} is not the link of an issue.\n"
                "Write it like https://github.com/keras-team/keras/issues/20568."
            )
        _require_gh()
        comment = "".join(re.findall(r"#issuecomment-(\d+)", url))
        return cls(match[1].lower().removeprefix("www."), match[2], match[3], comment)

    def text(self) -> str:
        which = f"comments/{self.comment}" if self.comment else self.number
        issue = json.loads(_api(self.host, f"repos/{self.repository}/issues/{which}"))
        return f"{issue.get('title', '')}\n{issue['body'] or ''}".replace("\r\n", "\n")

    def post(self, text: str, marker: str) -> tuple[str, bool]:
        """The comment's link, and whether it replaced one that ends in `marker`. Never retries."""
        issues = f"repos/{self.repository}/issues"
        me = _login(self.host)
        listed = _api(
            self.host, f"{issues}/{self.number}/comments", "--paginate", "--jq", ".[] | @json"
        )
        earlier = [
            comment["id"]
            for comment in map(json.loads, filter(None, listed.split("\n")))
            if re.fullmatch(me, (comment["user"] or {}).get("login", ""))
            and comment["body"].rstrip().endswith(marker)
        ]
        path = f"{issues}/comments/{earlier[0]}" if earlier else f"{issues}/{self.number}/comments"
        body = json.dumps({"body": text})
        reply = _api(
            self.host, path, "-X", "PATCH" if earlier else "POST", "--input", "-", feed=body
        )
        return json.loads(reply)["html_url"], bool(earlier)


@dataclass(frozen=True)
class Posted:
    """An issue that the user opened."""

    number: int
    url: str
    body: str
    is_open: bool


@dataclass(frozen=True)
class Tracker:
    """The issues of one repository. Nothing is retried, since that could post twice."""

    repository: str
    host: str

    @classmethod
    def named(cls, typed: str) -> "Tracker":
        if not re.fullmatch(r"\w[\w.-]*/(?!\.+$)[\w.-]+", typed):
            raise BadInput(
                f"{typed!r} does not name a repository.\nWrite it like --issue-in me/my-library."
            )
        _require_gh()
        return cls(typed, os.environ.get("GH_HOST") or "github.com")

    def own(self) -> list[Posted]:
        """Newest first. GitHub's search lags, so they are listed. Anyone could copy a marker."""
        me = _login(self.host)
        path = f"repos/{self.repository}/issues?state=all&per_page=100"
        listed = _api(self.host, path, "--paginate", "--jq", ".[] | @json")
        return [
            Posted(
                issue["number"], issue["html_url"], issue["body"] or "", issue["state"] == "open"
            )
            for issue in map(json.loads, filter(None, listed.split("\n")))
            if "pull_request" not in issue
            if re.fullmatch(me, (issue["user"] or {}).get("login", ""))
        ]

    def open(self, title: str, body: str) -> str:
        """Returns its link."""
        return str(self._send("POST", "", title=title, body=body)["html_url"])

    def edit(self, issue: Posted, **fields: str) -> None:
        self._send("PATCH", f"/{issue.number}", **fields)

    def comment(self, issue: Posted, text: str) -> None:
        self._send("POST", f"/{issue.number}/comments", body=text)

    def _send(self, method: str, below: str, **fields: str) -> Any:
        path = f"repos/{self.repository}/issues{below}"
        return json.loads(
            _api(self.host, path, "-X", method, "--input", "-", feed=json.dumps(fields))
        )


def _require_gh() -> None:
    if not shutil.which("gh"):
        raise EnvironmentProblem(
            "kbisect reaches GitHub through `gh`, which is not installed.\n"
            "Get it from https://cli.github.com, or copy the text by hand."
        )


def _login(host: str) -> str:
    """A pattern for the user's name. The token of GitHub Actions may not ask who it is."""
    try:
        return re.escape(str(json.loads(_api(host, "user"))["login"]))
    except EnvironmentProblem as refusal:
        if "HTTP 403" not in str(refusal) or "rate limit" in str(refusal):
            raise
        return r".*\[bot\]"


def _api(host: str, *arguments: str, feed: str = "") -> str:
    command = ["gh", "api", "--hostname", host, *arguments]
    env = {name: text for name, text in os.environ.items() if name not in _FORCE_COLOUR}
    done = subprocess.run(command, input=feed, capture_output=True, encoding="utf-8", env=env)
    if done.returncode:
        said = scrub(done.stderr.strip())
        remedy = next(text for sign, text in _REMEDIES.items() if re.search(sign, said))
        raise EnvironmentProblem(f"The request to GitHub failed:\n  {said}\n{remedy}")
    return done.stdout
