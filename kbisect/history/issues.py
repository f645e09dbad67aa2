"""Reads an issue on GitHub and comments on it, through the user's own `gh`."""

import json
import os
import re
import shutil
import subprocess
from dataclasses import dataclass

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
        if not shutil.which("gh"):
            raise EnvironmentProblem(
                "kbisect reaches GitHub through `gh`, which is not installed.\n"
                "Get it from https://cli.github.com, or copy the text by hand."
            )
        comment = "".join(re.findall(r"#issuecomment-(\d+)", url))
        return cls(match[1].lower().removeprefix("www."), match[2], match[3], comment)

    def text(self) -> str:
        which = f"comments/{self.comment}" if self.comment else self.number
        issue = json.loads(self._api(f"repos/{self.repository}/issues/{which}"))
        return f"{issue.get('title', '')}\n{issue['body'] or ''}".replace("\r\n", "\n")

    def post(self, text: str, marker: str) -> tuple[str, bool]:
        """The comment's link, and whether it replaced one that ends in `marker`. Never retries."""
        issues = f"repos/{self.repository}/issues"
        me = self._login()
        listed = self._api(f"{issues}/{self.number}/comments", "--paginate", "--jq", ".[] | @json")
        earlier = [
            comment["id"]
            for comment in map(json.loads, filter(None, listed.split("\n")))
            if re.fullmatch(me, (comment["user"] or {}).get("login", ""))
            and comment["body"].rstrip().endswith(marker)
        ]
        path = f"{issues}/comments/{earlier[0]}" if earlier else f"{issues}/{self.number}/comments"
        body = json.dumps({"body": text})
        reply = self._api(path, "-X", "PATCH" if earlier else "POST", "--input", "-", feed=body)
        return json.loads(reply)["html_url"], bool(earlier)

    def _login(self) -> str:
        """A pattern for the user's name. The token of GitHub Actions may not ask who it is."""
        try:
            return re.escape(str(json.loads(self._api("user"))["login"]))
        except EnvironmentProblem as refusal:
            if "HTTP 403" not in str(refusal) or "rate limit" in str(refusal):
                raise
            return r".*\[bot\]"

    def _api(self, *arguments: str, feed: str = "") -> str:
        command = ["gh", "api", "--hostname", self.host, *arguments]
        env = {name: text for name, text in os.environ.items() if name not in _FORCE_COLOUR}
        done = subprocess.run(command, input=feed, capture_output=True, encoding="utf-8", env=env)
        if done.returncode:
            said = scrub(done.stderr.strip())
            remedy = next(text for sign, text in _REMEDIES.items() if re.search(sign, said))
            raise EnvironmentProblem(f"The request to GitHub failed:\n  {said}\n{remedy}")
        return done.stdout
