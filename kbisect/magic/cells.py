"""The cells that a kernel has run, and those of them that another cell needs."""

import ast
import builtins
import re
from dataclasses import dataclass
from typing import Any

from kbisect.magic.names import ANY, RUN, Names
from kbisect.probe import sources
from kbisect.probe.notebooks import RUNS_ITS_BODY

# What these did is on the disk and in the kernel's environment, which a run inherits.
_DONE_ALREADY = re.compile(r"get_ipython\(\)|os\.(chdir|mkdir|makedirs|remove|system)\(|shutil\.")


@dataclass(frozen=True)
class Cell:
    """One execution of a cell. `id` tells that an edited cell is the same one, if it is known."""

    number: int
    source: str
    id: str | None = None

    def is_form_of(self, other: "Cell") -> bool:
        return (self.id and self.id == other.id) or _body(self.source) == _body(other.source)


def _body(source: str) -> str:
    return re.sub(r"\A\s*%%(kbisect|time|capture).*", "", source).strip()


class Past:
    """The last form of each cell, if that ran without an error."""

    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._cells = list[Cell]()
        self._running = Cell(0, "")
        history = shell.history_manager
        earlier = [Cell(n, source) for n, source in enumerate(history.input_hist_raw)]
        deleted = " ".join(re.findall(r"\bdel .*", "\n".join(history.input_hist_raw)))
        present = {*shell.user_ns, *re.findall(r"\w+", deleted), ANY}
        for cell in earlier:
            # Only IPython 9 records errors. Before it, a name that never came to be tells of one.
            tree = self._tree(cell.source)
            tree.body = [statement for statement in tree.body if not hasattr(statement, "orelse")]
            failed = cell.number in getattr(history, "exceptions", ())
            self._note(cell, not failed and Names(tree, {}).binds <= present)
        shell.events.register("pre_run_cell", self._before)
        shell.events.register("post_run_cell", self._after)

    def _before(self, info: Any) -> None:
        self._running = Cell(0, info.raw_cell, getattr(info, "cell_id", None))

    def _after(self, result: Any) -> None:
        self._running = Cell(0, "")
        if result and result.info:
            id = getattr(result.info, "cell_id", None)
            self._note(Cell(result.execution_count or 0, result.info.raw_cell, id), result.success)

    def _note(self, cell: Cell, worked: bool) -> None:
        self._cells = [other for other in self._cells if not other.is_form_of(cell)]
        if worked:
            self._cells.append(cell)

    def _python(self, source: str) -> str:
        return str(self._shell.transform_cell(RUNS_ITS_BODY.sub(r"\2", source)))

    def _tree(self, source: str) -> ast.Module:
        return sources.parse(self._python(source))

    def needed_by(self, source: str) -> list[Cell]:
        """The earlier cells that this one needs, in an order in which they can run."""
        cells = [cell for cell in self._cells if not cell.is_form_of(self._running)]
        imported: dict[str, str] = {}
        cells = [Cell(cell.number, _replayable(self._python(cell.source))) for cell in cells]
        names = [Names(sources.parse(cell.source), imported) for cell in cells]
        names.append(Names(self._tree(source), imported))
        known = set(self._shell.user_ns) - set(vars(builtins)) - set(self._shell.user_ns_hidden)
        return [cells[index] for index in _slice(names, known)]


def _replayable(python: str) -> str:
    lines = python.splitlines()
    for node in ast.walk(sources.parse(python)):
        if isinstance(node, ast.Expr) and node.end_lineno:
            start = node.lineno - 1
            text = lines[node.lineno - 1].lstrip()
            whole_line = len(lines[start]) - len(text) == node.col_offset and ";" not in text[-1:]
            if whole_line and _DONE_ALREADY.match(text) and not text.startswith(RUN):
                rest = [""] * (node.end_lineno - node.lineno)
                lines[start : node.end_lineno] = [lines[start][: node.col_offset] + "pass", *rest]
    return "\n".join(lines)


def _slice(cells: list[Names], known: set[str]) -> list[int]:
    """What the last of these needs. `known` holds the names that the kernel has."""
    last = len(cells) - 1

    def sources_of(name: str, reader: int) -> list[int]:
        binders = [n for n in range(last) if name in cells[n].binds]
        binders = binders or [n for n in range(last) if ANY in cells[n].binds and name in known]
        before = [n for n in binders if n < reader]
        if not before:  # its cell has been run again since
            return [n for n in binders if n > reader][:1]
        changers = [n for n in range(before[-1] + 1, reader) if name in cells[n].changes]
        return (before if name not in cells[before[-1]].binds else before[-1:]) + changers

    def needs(reader: int) -> set[int]:
        return {n for name in cells[reader].reads for n in sources_of(name, reader)}

    def late_needs(reader: int) -> set[int]:
        return {
            n for name in cells[reader].late for at in (reader, last) for n in sources_of(name, at)
        }

    wanted = sorted(needs(last) | late_needs(last))
    wanted += [n for n in range(last) if cells[n].is_setting] if wanted else []
    for index in wanted:
        wanted += (needs(index) | late_needs(index)).difference(wanted)

    order: list[int] = []
    entered: set[int] = set()

    def place(index: int) -> None:
        if index not in entered:
            entered.add(index)
            for each in sorted(needs(index)):
                place(each)
            order.append(index)

    for index in sorted(set(wanted)):
        place(index)
    return order
