"""A short search, and the files around it."""

from tests.toys import breaks_at
from tests.user import contents


def outside(user, name, text):
    return user.write(f"../drive/{name}", text).resolve()


def kept(user):
    return list(contents(user.out / "replaced").values())


def short_search(user, probe, *more, **options):
    """Its ends run warm, and its confirmation cold."""
    return user.finds(12, probe + breaks_at(12), *more, good=user.history[11], **options)
