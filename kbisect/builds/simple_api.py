"""Asks an index which releases were yanked, through its API for programs (PEPs 503, 592 and 691).

pip leaves those out of its lists, yet installs them when they are pinned.
"""

import base64
import json
import ssl
import urllib.request
from collections.abc import Mapping
from contextlib import suppress
from html.parser import HTMLParser
from http.client import HTTPException
from urllib.parse import unquote, urlsplit

from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import Version

_JSON = "application/vnd.pypi.simple.v1+json"
_TIMEOUT = 15


class _Links(HTMLParser):
    """Gathers the names of the yanked files on a page."""

    def __init__(self) -> None:
        super().__init__()
        self.yanked: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        link = dict(attrs)
        if tag == "a" and "data-yanked" in link:
            self.yanked.append(unquote(urlsplit(link.get("href") or "").path.rpartition("/")[2]))


def yanked_wheels(project: str, settings: Mapping[str, str]) -> set[Version]:
    """`settings` are pip's. An index that does not answer has none, and pip reports the outage."""
    urls = [settings.get("index-url", "https://pypi.org/simple")]
    urls += settings.get("extra-index-url", "").split()
    versions = set()
    for url in urls if settings.get("no-index", "0").lower() in ("0", "false", "no") else ():
        with suppress(OSError, HTTPException, ValueError, KeyError):
            for name in _yanked_files(f"{url.rstrip('/')}/{project}/", settings.get("cert")):
                with suppress(InvalidWheelFilename):
                    versions.add(parse_wheel_filename(name)[1])
    return versions


def _yanked_files(url: str, certificates: str | None) -> list[str]:
    parts = urlsplit(url)
    login, _, host = parts.netloc.rpartition("@")
    request = urllib.request.Request(parts._replace(netloc=host).geturl())
    request.add_header("Accept", f"{_JSON}, text/html;q=0.1")
    if login:
        credentials = base64.b64encode(unquote(login).encode()).decode()
        request.add_unredirected_header("Authorization", f"Basic {credentials}")
    trust = ssl.create_default_context(cafile=certificates)
    with urllib.request.urlopen(request, timeout=_TIMEOUT, context=trust) as reply:
        page, kind = reply.read(), reply.headers.get_content_type()
    if kind == _JSON:
        return [file["filename"] for file in json.loads(page)["files"] if file.get("yanked")]
    links = _Links()
    links.feed(page.decode(errors="replace"))
    return links.yanked
