"""Recognises the files in which people and their tools keep keys."""

from __future__ import annotations

import re

_CREDENTIALS = re.compile(
    r"""(?ix) /(
        \.env(\.[\w.-]+|rc)? | [^/]+\.env | [._]netrc | \.pgpass | \.pypirc | \.npmrc
        | kaggle\.json | id_(rsa|ed25519|ecdsa) | [^/]+\.key | \.docker/config\.json
        | \.?([^/]*[._-])?
          (credentials?|creds|secrets?|passwords?|auth|(api[_-]?)?key|api[_-]?keys|token
           |stored_tokens|service[_-]?account([_-][^/.]*)?)
          (\.(json|ya?ml|toml|ini|cfg|conf|txt|pem))?
        | \.?(credentials|secrets)/[^/]+
    )$"""
)
_TEMPLATE = re.compile(r"\.(example|sample|template|dist|pyc?)$")


def holds_credentials(path: str) -> bool:
    return bool(_CREDENTIALS.search(path)) and not _TEMPLATE.search(path)
