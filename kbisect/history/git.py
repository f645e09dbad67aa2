"""Runs git. Every call is its own process, so threads may share a `Git`."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryFile

from kbisect.agent import tether
from kbisect.model.errors import EnvironmentProblem

# The user's git settings must not change what we parse or what we build.
_SETTINGS = [
    "core.autocrlf=false",
    "core.eol=lf",
    "core.safecrlf=false",
    "core.symlinks=true",
    f"core.attributesFile={os.devnull}",
    f"core.hooksPath={os.devnull}",
    "init.templateDir=",
    "safe.bareRepository=all",  # each one is ours, or was named by the user
    "core.quotePath=false",
    "core.fsmonitor=false",
    "core.sparseCheckout=false",
    "core.splitIndex=false",
    "color.ui=never",
    "diff.suppressBlankEmpty=false",
    "log.showSignature=false",
    "log.showRoot=true",
    "i18n.logOutputEncoding=UTF-8",
    "apply.whitespace=nowarn",
    "gc.auto=0",
]
_ENVIRONMENT = {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", "GIT_ATTR_NOSYSTEM": "1"}
# Set inside git hooks, where they would point every call at the user's own repository.
_FOREIGN = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


class GitFailed(EnvironmentProblem):
    """A git command ended with an error."""

    def __init__(self, command: str, status: int, stderr: str) -> None:
        super().__init__(
            f"git {command} failed:\n  {stderr.strip()}\n"
            "Finished runs are kept. Fix that, then run the same command again."
        )
        self.status = status
        self.stderr = stderr.strip()


def _command_line(arguments: Sequence[str], env: Mapping[str, str]) -> list[str]:
    unset = [word for name in _FOREIGN if name in os.environ for word in ("-u", name)]
    settings = [word for setting in _SETTINGS for word in ("-c", setting)]
    assigned = [f"{name}={value}" for name, value in {**_ENVIRONMENT, **env}.items()]
    return ["env", *unset, *assigned, "git", *settings, *arguments]


class Git:
    """Runs git commands in one folder, with `env` added to each."""

    def __init__(self, folder: Path, env: Mapping[str, str] = {}) -> None:
        try:
            from git.cmd import Git as Command
        except ImportError:  # GitPython looks for git as it is imported
            raise EnvironmentProblem(
                "git is not installed, and kbisect reads the history with it.\n"
                "Install it (apt install git, brew install git), or search published "
                "versions with --releases."
            ) from None
        self.folder = folder
        self.env = env
        self._command = Command(folder)

    def download(self, *arguments: str) -> None:
        """For a clone or fetch, which must not go on after kbisect has been killed."""
        status, output = tether.run(_command_line(arguments, {}), cwd=self.folder)
        if status:
            raise GitFailed(arguments[0], status, output)

    def raw(self, *arguments: str, feed: bytes = b"", env: Mapping[str, str] = {}) -> bytes:
        with TemporaryFile() as stdin:
            stdin.write(feed)
            stdin.seek(0)
            status, stdout, stderr = self._command.execute(
                _command_line(arguments, {**self.env, **env}),
                istream=stdin,
                with_extended_output=True,
                with_exceptions=False,
                stdout_as_string=False,
                strip_newline_in_stdout=False,
            )
        if status:
            raise GitFailed(arguments[0], status, stderr)
        return bytes(stdout)

    def __call__(self, *arguments: str) -> str:
        return self.raw(*arguments).decode(errors="replace").strip("\n")

    def ask(self, *arguments: str) -> str | None:
        """For commands whose status 1 means "no"."""
        try:
            return self(*arguments)
        except GitFailed as failure:
            if failure.status == 1:
                return None
            raise
