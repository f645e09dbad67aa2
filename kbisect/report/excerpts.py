"""Shortens a block that is too long for its format."""


def cut(text: str, longest: int) -> str:
    if len(text) <= longest:
        return text.rstrip("\n")
    kept = text[:longest].rpartition("\n")[0] or text[:longest]
    return f"{kept}\n[cut here; the result folder has the rest]"
