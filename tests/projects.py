"""A scratch copy of the project, and its commands run as a user runs them."""

import contextlib
import html
import io
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

import nbformat
import pandas as pd
from kernels import Kernel, in_this_process

from collab_utils._commands.cli import main
from collab_utils.workbook.sources import OURS

ROOT = Path(__file__).parents[1]
GOLDEN = ROOT / "tests/fixtures/golden"
COLLAB = [sys.executable, "-m", main.__module__]
SCORES = "human_id,agent_id,task_id,score\n" + "".join(
    f"h{i % 7},{'abc'[i % 3]},t{i % 4},{40 + 9 * (i % 3) + i * 37 % 23}\n" for i in range(30)
)


def _users_own(_, names):
    """The tutorial has its reader put a sheet among the notebooks."""
    return [name for name in names if name != "report" and not name.endswith((".ipynb", ".j2"))]


def project(folder, example=False):
    """The notebooks and the Makefile. `make` there uses the environment that runs these tests."""
    shutil.copytree(ROOT / "notebooks", folder / "notebooks", ignore=_users_own)
    shutil.copy(ROOT / "Makefile", folder)
    (folder / "data").mkdir()
    if example:
        shutil.copytree(ROOT / "data/example", folder / "data/example")
    return folder


def environment(**more):
    inherited = ("MAKE", "MFLAGS", "OPENAI_", "ANTHROPIC_", "GEMINI_")
    own = {name: value for name, value in os.environ.items() if not name.startswith(inherited)}
    return own | {"CONDA_DEFAULT_ENV": "collabskill", "CONDA_PREFIX": sys.prefix} | more


def run(folder, *command, status=0, draw=False, **variables):
    """Run `make ...` or `collab ...` with its notebooks in this process, and return all that it printed.

    make is the real one, and hands its words to a stand-in for `collab`.
    """
    if command[0] not in ("make", "collab"):
        return really(folder, *command, status=status, **variables)
    words = command[1:]
    if command[0] == "make":
        with tempfile.TemporaryDirectory() as prefix:
            (program := Path(prefix, "bin/collab")).parent.mkdir()
            program.write_text('#!/bin/sh\nprintf "%s\\0" "$@"')
            program.chmod(0o755)
            words = really(folder, "make", "--silent", *words, CONDA_PREFIX=prefix).split("\0")[:-1]
    with (
        contextlib.chdir(folder),
        contextlib.redirect_stdout(said := io.StringIO()),
        contextlib.redirect_stderr(said),
        mock.patch.dict(os.environ, environment(**variables), clear=True),
        mock.patch("builtins.input", return_value="yes"),
        in_this_process(draw),
    ):
        return _checked(main(words), status, said.getvalue())


def really(folder, *command, status=0, **variables):
    """Run a command in a process of its own, with papermill and real kernels, and return all that it printed."""
    words = [*COLLAB, *command[1:]] if command[0] == "collab" else command
    options = {"input": "yes\n", "capture_output": True, "encoding": "utf-8", "timeout": 1200}
    done = subprocess.run(words, cwd=folder, env=environment(**variables), **options)
    return _checked(done.returncode, status, done.stdout + done.stderr)


def _checked(status, expected, said):
    assert status == expected, said
    assert "Traceback" not in said and "Warning:" not in said, said
    return said


def report(results):
    """The report's text, with its pictures and its stylesheet cut out."""
    page = (results / "report.html").read_text(encoding="utf-8")
    return html.unescape(re.sub(r"(?s)data:image[^\"]*|<style>.*?</style>", "", page))


def top(results):
    """The paragraphs in the box at the top of the report, one to a line."""
    box = report(results).partition('class="verdict"')[2].partition("</section>")[0]
    return "\n".join(re.findall("<p>(.*)</p>", box))


def advice(results):
    """What a trial advises of the agent that heads its report."""
    first = table(results, "advice").iloc[0]
    assert first["agent_id"] in top(results).splitlines()[0]
    return first["advice"]


def manifest(results):
    """The records of the notebooks by their file's name, and of ours by their number too."""
    records = json.loads((results / "manifest.json").read_bytes())["notebooks"]
    return records | {name[:2]: record for name, record in records.items() if name.removesuffix(".ipynb") in OURS}


def table(results, name):
    return pd.read_csv(results / "tables" / f"{name}.csv", dtype={"agent_id": str, "human_id": str})


def outputs(results):
    """The bytes of all that a run wrote, but for its scratch folder."""
    files = {path.relative_to(results).as_posix(): path for path in results.rglob("*") if path.is_file()}
    return {name: path.read_bytes() for name, path in files.items() if not name.startswith("run/")}


def edit(folder, step, old, new):
    (path,) = folder.glob(f"notebooks/{step}*.ipynb")
    notebook = json.loads(path.read_bytes())
    cell = next(c for c in notebook["cells"] if c["cell_type"] == "code" and old in "".join(c["source"]))
    cell["source"] = "".join(cell["source"]).replace(old, new)
    path.write_text(json.dumps(notebook))


def notebook(folder, name, *cells, parameters=None):
    """Save a notebook of the user's own. A cell that starts with "## " is a heading."""
    made = [nbformat.v4.new_markdown_cell(c) if c.startswith("##") else nbformat.v4.new_code_cell(c) for c in cells]
    made[:0] = [nbformat.v4.new_code_cell(parameters, metadata={"tags": ["parameters"]})] if parameters else []
    (path := folder / "notebooks" / f"{name}.ipynb").parent.mkdir(exist_ok=True, parents=True)
    nbformat.write(nbformat.v4.new_notebook(cells=made), path)
    return path


def opened(folder, name):
    """Open the first notebook whose name starts so."""
    return Kernel(min(folder.glob(f"notebooks/{name}*.ipynb")))


def said_in(notebook):
    """The text of each code cell's outputs. A figure counts by its description."""
    cells = [cell for cell in json.loads(notebook)["cells"] if cell["cell_type"] == "code"]
    return ["\n".join("".join(o.get("text") or o["data"]["text/plain"]) for o in cell["outputs"]) for cell in cells]
