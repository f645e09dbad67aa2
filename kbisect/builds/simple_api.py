"""Asks an index for its wheels, through its API for programs (PEPs 503, 592 and 691).

pip leaves yanked ones out of its lists, yet installs them when they are pinned.
"""

import base64
import json
import ssl
import urllib.request
from collections.abc import Mapping
from contextlib import suppress
from html.parser import HTMLParser
from http.client import HTTPException
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import Version

_JSON = "application/vnd.pypi.simple.v1+json"
_TIMEOUT = 15


class Wheel(NamedTuple):
    """One file of a release."""

    version: Version
    is_pure: bool
    is_yanked: bool


class _Links(HTMLParser):
    """Gathers the names of the files on a page, and whether each was yanked."""

    def __init__(self) -> None:
        super().__init__()
        self.files: dict[str, bool] = {}

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        link = dict(attrs)
        if tag == "a":
            name = unquote(urlsplit(link.get("href") or "").path.rpartition("/")[2])
            self.files[name] = "data-yanked" in link


def wheels_of(project: str, settings: Mapping[str, str]) -> list[Wheel]:
    """`settings` are pip's. An index that does not answer has none, and pip reports the outage."""
    urls = [settings.get("index-url", "https://pypi.org/simple")]
    urls += settings.get("extra-index-url", "").split()
    wheels = []
    if settings.get("no-index", "0").lower() in ("0", "false", "no"):
        for url in urls:
            with suppress(OSError, HTTPException, ValueError, KeyError):
                for name, yanked in _files(
                    f"{url.rstrip('/')}/{project}/", settings.get("cert")
                ).items():
                    with suppress(InvalidWheelFilename):
                        version = parse_wheel_filename(name)[1]
                        wheels.append(Wheel(version, name.endswith("-none-any.whl"), yanked))
    return wheels


def _files(url: str, certificates: str | None) -> dict[str, bool]:
    parts = urlsplit(url)
    login, _, host = parts.netloc.rpartition("@")
    request = urllib.request.Request(parts._replace(netloc=host).geturl())
    request.add_header("Accept", f"{_JSON}, text/html;q=0.1")
    if login:
        credentials = base64.b64encode(unquote(login).encode()).decode()
        request.add_unredirected_header("Authorization", f"Basic {credentials}")
    trust = ssl.create_default_context(cafile=certificates)
    with urllib.request.urlopen(request, timeout=_TIMEOUT, context=trust) as reply:
        page = reply.read()
        kind = reply.headers.get_content_type()
    if kind == _JSON:
        return {file["filename"]: bool(file.get("yanked")) for file in json.loads(page)["files"]}
    links = _Links()
    links.feed(page.decode(errors="replace"))
    return links.files
