"""Notebooks, and real kernels to run them."""

import sys

import nbformat
from jupyter_client import KernelManager
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_notebook


def notebook(*sources):
    return new_notebook(cells=[new_code_cell(source) for source in sources])


def saved(*sources):
    return nbformat.writes(notebook(*sources))


def kernel_for(cells, python=sys.executable):
    manager = KernelManager()
    manager.kernel_spec.argv = [str(python), "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    return NotebookClient(cells, manager, timeout=600, startup_timeout=180, allow_errors=True)


def execute(client, user, folder=None):
    """What each code cell shows, as text and HTML."""
    env = {**user.env, "IPYTHONDIR": str(user.folder.parent / "ipython")}
    client.execute(cwd=str(folder or user.folder), env=env, cleanup_kc=True)
    return [
        "\n".join(
            text
            for output in cell.outputs
            for text in (
                output.get("text", ""),
                *output.get("data", {}).values(),
                *output.get("traceback", ()),
            )
        )
        for cell in client.nb.cells
        if cell.cell_type == "code"
    ]
