"""A short search, and the files around it."""

from tests.toys import breaks_at
from tests.user import contents, eventually


def outside(user, name, text):
    return user.write(f"../drive/{name}", text).resolve()


def kept(user):
    return list(contents(user.out / "replaced").values())


def short_search(user, probe, *more, **options):
    """Its ends run warm, and its confirmation cold."""
    return user.finds(12, probe + breaks_at(12), *more, good=user.history[11], **options)


WAIT = "os.system('touch $SIGNALS/waiting; until [ -e $SIGNALS/go ]; do sleep 0.05; done')"


def waiting(user, *more, **options):
    """Starts a search, and returns it once its first run has got to `WAIT`."""
    process = user.start(*user.arguments(*more, good=user.history[11], **options))
    assert eventually((user.signals / "waiting").exists)
    return process


def held(user, writes, *more):
    user.write("probe.py", f"import os\n{writes}\n{WAIT}\n" + breaks_at(12))
    return waiting(user, *more)


def release(user, process, status=0):
    (user.signals / "go").touch()
    return user.finish(process, status)
