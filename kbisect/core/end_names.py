"""Turns what the user typed for the ends into targets."""

from kbisect.builds.interpreter import Interpreter
from kbisect.model.errors import BadInput
from kbisect.model.events import Emit, Notice
from kbisect.model.options import Options
from kbisect.model.target import Target
from kbisect.session.catalog import Catalog


def name_ends(
    options: Options, users: Interpreter, catalog: Catalog, emit: Emit
) -> tuple[Target | None, Target]:
    """`users` is the user's own Python, whichever one the probe runs in."""
    ref = options.bad or users.version_of(options.project)
    if ref is None:
        raise BadInput(
            f"--bad defaults to the installed {options.project}, and {users.executable} "
            "has none.\nName the version that fails, as in --bad 3.7.0."
        )
    if options.setup and not options.good:
        raise BadInput("--setup runs on the good version.\nName it with --good.")
    good = catalog.named(options.good) if options.good else None
    bad = catalog.named(ref.partition("+")[0] if not options.bad else ref)
    if not options.bad:
        emit(Notice(f"The bad version is the installed {options.project}, {bad.name}."))
    if good and good.id == bad.id:
        raise BadInput(
            f"{good.name} and {bad.name} are the same {catalog.noun}.\n"
            "Give a version that works as --good, and one that does not as --bad."
        )
    if good:
        catalog.merge_base(good, bad)  # refuses unrelated ends before any run
    return good, bad
