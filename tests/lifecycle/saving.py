"""Run All and Save, on a real kernel, by a client that saves the widgets' state."""

import nbformat
from nbclient import NotebookClient
from projects import environment


def run_and_save(path, **options):
    notebook = nbformat.read(path, as_version=4)
    client = NotebookClient(notebook, kernel_name="python3", store_widget_state=True, **options)
    client.execute(cwd=str(path.parent), env=environment(JPY_SESSION_NAME=str(path)))
    nbformat.write(notebook, path)
    return notebook
