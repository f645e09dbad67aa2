"""Recognises secrets by what they are called, by their issuer's prefix, or by their randomness."""

import os
import re
import unicodedata
import zlib
from collections.abc import Callable, Collection, Iterator
from functools import lru_cache
from itertools import pairwise

HIDDEN = "[hidden]"

_ISSUED = re.compile(
    r"\b(?:gh[pousr]_\w{20,}|github_pat_\w{20,}|glpat-[\w-]{20,}|hf_[A-Za-z0-9]{20,}|KGAT_\w{16,}"
    r"|sk-[\w-]{20,}|xox[a-z]-[\w-]{10,}|(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{30,}"
    r"|pypi-[\w-]{40,}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w.-]*)"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*(?:-----END [A-Z ]*PRIVATE KEY-----)?"
)
_INTRODUCED = re.compile(
    r"(://)[^/\s@]{1,300}(?=@)|((?:Bearer|Basic|Token) )(?=[a-z]*[A-Z\d])[\w.~+/=-]{12,}"
    r"|( (?:-u|--user) ['\"]?[\w.@-]+:)[^\s'\"]+|( login +)(?=[a-z]*\d)[\w-]{20,}"
    r"|(hooks\.slack\.com/services/|/api/webhooks/)[\w/-]+"
)
# What follows a name in an assignment, a header, an option or a URL.
_BOUND = re.compile(
    r"""(?P<sign> \\?["']? \]? [ \t]* (?: :[ ]*str[ ]*= | [:=] ) [ \t]* | [ ] )
        (?: [bfru]? \\? (?P<quote>["']) (?P<text> [^"'\n\\]{1,500} )
          | (?P<bare> [^\s"'&;,()\[\]{}<>\\]+ )(?![(\[\w]) )""",
    re.VERBOSE,
)
_LOWER = {
    code: code + 32 for code in range(ord("A"), ord("Z") + 1)
}  # unlike `lower`, keeps offsets
_HINT = re.compile(r"(?:token|secret|pass|pwd|cred|auth|key|sig|cookie)[\w-]{0,30}")
_PASSWORD = re.compile(
    r"(^|_)(passw(or)?d|passphrase|pwd|secret)(_|$)|(db|user|admin)_pass$|password$"
)
_TOKEN = re.compile(
    r"(^|_)(credentials?|creds|auth|authorization|signature|sig|cookie)$|token$"
    r"|(api|access|private|account|license|subscription|kaggle|wandb|openai)_?key(_id)?$"
)
_SPECIAL_TOKEN = re.compile(r"(^|_)(pad|unk|oov|mask|[be]os|cls|sep|start|end|next|stop)_token$")
_LONG_WORD = re.compile(r"[A-Za-z0-9+/_-]{20,}")
_SYLLABLES = re.compile(r"[A-Z]?[a-z]{0,3}[aeiouy][a-z]+|[AEIOU][a-z]{2,}")
_HASHED = re.compile(r"(?i)sha|md5|hash|digest|checksum")
# Random letters and digits change their class at nearly half of all places, and words rarely do.
_RANDOM_ENOUGH = 0.3
_MOSTLY_WORDS = 0.5


def is_secret(name: str, value: str, quoted: bool = True) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", name).lower().strip("_")
    mixed = bool(re.search(r"\d", value) and re.search("[A-Za-z]", value))
    is_a_name = re.fullmatch(r"[A-Z_]+_[A-Z]+|\$\w*|\{.*\}", value)
    if is_a_name or HIDDEN[:-1] in value or name in ("PWD", "OLDPWD"):
        return False
    if _PASSWORD.search(words):
        return len(value) >= 4 and (quoted or mixed)
    if _TOKEN.search(words) and not _SPECIAL_TOKEN.search(words):
        # A special token, a path, or a ufunc's signature.
        is_syntax = value[0] in "<[/" or "->" in value
        return len(value) >= 8 and not is_syntax and (quoted or mixed)
    return words.endswith("key") and mixed and bool(re.fullmatch(r"[\w+/=-]{20,}", value))


def _is_made_of_words(text: str) -> bool:
    """As the name of a graph node is, such as `MobileNetV3Small/Conv2D_1/FusedBatchNormV3`."""
    in_words = sum(len(word) for word in _SYLLABLES.findall(text) if len(word) >= 3)
    return in_words >= _MOSTLY_WORDS * len(re.sub(r"[+/_-]", "", text))


def _is_random(word: str) -> bool:
    """A hash, which is hexadecimal, is left readable."""
    letters = re.sub(r"[+/_-]", "", word)
    classes = [unicodedata.category(letter) for letter in letters]
    if len(set(classes)) < 3:
        whole = letters == word and len(word) >= 28 and not re.fullmatch("(?i)[0-9a-fx]+", word)
        if not whole:
            return False
    elif _is_made_of_words(word):
        return False
    changes = sum(one != other and (one, other) != ("Lu", "Ll") for one, other in pairwise(classes))
    separators = len(word) - len(letters)
    return changes > _RANDOM_ENOUGH * len(letters) and separators <= len(word) / 8


def _bound(text: str) -> Iterator[tuple[int, int]]:
    """Where the text gives a value to a secret-looking name."""
    lower = text.translate(_LOWER)
    for hint in _HINT.finditer(lower):
        match = _BOUND.match(text, hint.end())
        if not match:
            continue
        before = text[max(0, hint.start() - 60) : hint.end()]
        name = re.split(r"[^\w-]", before)[-1]
        group = "text" if match["quote"] else "bare"
        # An option, a variable of the shell or a URL's parameter is no name of Python's.
        literal = name.startswith("--") or (match["sign"] == "=" and name.isupper())
        literal |= before[: -len(name)].endswith(("?", "&"))
        if match["sign"] == " " and not (name.isupper() or literal):
            continue
        if is_secret(name, match[group], quoted=bool(match["quote"]) or literal):
            yield match.span(group)


def marked(secret: str) -> str:
    """`HIDDEN` with a tiny digest, so that two runs with other secrets still differ."""
    digest = zlib.crc32(secret.encode(errors="replace"))
    return f"{HIDDEN[:-1]} {''.join(chr(97 + digest // 26**n % 26) for n in range(3))}]"


def hide(
    text: str, known: Collection[str] = (), mask: Callable[[str], str] = lambda _: HIDDEN
) -> str:
    """`known` holds secrets that were recognised elsewhere, and may stand here without a name."""
    from_variables = [os.environ[name] for name in os.environ if names_a_secret(name)]
    from_variables = [value for value in from_variables if len(value) >= 8]
    for value in sorted({*known, *from_variables}, key=len, reverse=True):
        if value in text:  # a short one could be any word, unless it stands in quotes
            pattern = (
                re.escape(value) if len(value) >= 6 else rf"(?<=['\"]){re.escape(value)}(?=['\"])"
            )
            text = re.sub(pattern, mask(value), text)
    text = _ISSUED.sub(lambda found: mask(found[0]), text)
    text = _INTRODUCED.sub(lambda found: found[found.lastindex or 0] + mask(found[0]), text)
    pieces = []
    done = 0
    for start, end in _bound(text):
        if start >= done:
            pieces += [text[done:start], mask(text[start:end])]
            done = end
    text = "".join([*pieces, text[done:]])

    def if_random(word: re.Match[str]) -> str:
        called_a_hash = _HASHED.search(text, max(0, word.start() - 20), word.start() + 8)
        return mask(word[0]) if not called_a_hash and _is_random(word[0]) else word[0]

    return _LONG_WORD.sub(if_random, text)


@lru_cache(maxsize=1000)
def names_a_secret(variable: str) -> bool:
    return is_secret(variable, "a1" * 10)


def in_text(text: str) -> set[str]:
    return {text[start:end] for start, end in _bound(text)}
