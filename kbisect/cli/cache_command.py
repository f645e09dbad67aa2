"""`kbisect cache`, and what every command tidies up first."""

import click


def finish_restores() -> None:
    from kbisect.builds.cache import Cache

    store = Cache().backups
    if not (any(store.glob("undo/*/log")) or any(store.glob("*/*/lock"))):
        return
    from kbisect.model.events import Notice
    from kbisect.report.progress import Display
    from kbisect.runner import restores

    emit = Display(verbose=False).emit
    try:
        restores.finish_restores(store, emit)
    except restores.NotPutBack as failure:  # only a run has to wait for that
        emit(Notice(str(failure)))


@click.command()
@click.option("--clear", is_flag=True, help="Delete it all. Result folders are not touched.")
def cache(clear: bool) -> None:
    """Show or clear the cache. KBISECT_CACHE moves it."""
    from kbisect.builds.cache import Cache
    from kbisect.model.report import Prose, Table
    from kbisect.model.units import size
    from kbisect.report import terminal

    store = Cache()
    usage = store.usage()
    if clear:
        store.clear()
        return terminal.show([Prose(f"Freed {size(sum(usage.values()))} in {store.root}.")])
    rows = [[name, size(count)] for name, count in {**usage, "total": sum(usage.values())}.items()]
    terminal.show([Prose(str(store.root)), Table([["Part", "Size"], *rows])])
