"""A scratch copy of the project, and its commands run as a user runs them."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd

ROOT = Path(__file__).parents[1]
RELEASE = ROOT / "tests/fixtures/release-f0ab926"
SCORES = "human_id,agent_id,task_id,score\n" + "".join(
    f"h{i % 7},{'abc'[i % 3]},t{i % 4},{40 + 9 * (i % 3) + i * 37 % 23}\n" for i in range(30)
)


def project(folder, example=False):
    """The notebooks and the Makefile. `make` there uses the environment that runs these tests."""
    shutil.copytree(ROOT / "notebooks", folder / "notebooks")
    shutil.copy(ROOT / "Makefile", folder)
    (folder / "data").mkdir()
    if example:
        shutil.copytree(ROOT / "data/example", folder / "data/example")
    return folder


def environment(**more):
    inherited = ("MAKE", "MFLAGS", "OPENAI_", "ANTHROPIC_", "GEMINI_")
    own = {name: value for name, value in os.environ.items() if not name.startswith(inherited)}
    return own | {"CONDA_DEFAULT_ENV": "collabskill", "CONDA_PREFIX": sys.prefix} | more


def run(folder, *command, status=0, **variables):
    """Run `make ...` or `collab ...`, check its exit status, and return all that it printed."""
    words = [sys.executable, "-m", "collab_utils.cli", *command[1:]] if command[0] == "collab" else command
    done = subprocess.run(
        words,
        cwd=folder,
        env=environment(**variables),
        input="yes\n",
        capture_output=True,
        encoding="utf-8",
        timeout=1200,
    )
    said = done.stdout + done.stderr
    assert done.returncode == status, said
    assert "Traceback" not in said and "Warning:" not in said, said
    return said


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


def said_in(notebook):
    """The text of each code cell's outputs. A figure counts by its description."""
    cells = [cell for cell in json.loads(notebook)["cells"] if cell["cell_type"] == "code"]
    return ["\n".join("".join(o.get("text") or o["data"]["text/plain"]) for o in cell["outputs"]) for cell in cells]
