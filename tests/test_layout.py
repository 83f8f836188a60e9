"""Imports point one way, the package starts light, and the manual lists what the notebooks use."""

import ast
import json
import re
import subprocess
import sys

import pytest
from projects import ROOT

SHARED = {"_errors", "_files", "_former_keys", "_line_ends", "_long_steps", "_privacy", "_scratch", "_text", "words"}
MAY_IMPORT = {
    "rating": {"stats"},
    "study": set(),
    "logs": set(),
    "documents": set(),
    "stats": set(),
    "published": set(),
    "_reading": {"documents", "logs", "study"},
    "grading": {"documents", "logs", "study", "_reading", "stats"},
    "plots": set(),
    "workbook": {"_reading", "grading", "rating", "study"},
    "_commands": {"_reading", "documents", "grading", "logs", "study", "workbook"},
    **{name: set() for name in SHARED},
}
STUDY_ORDER = [
    *("ids", "fields", "outcomes", "config", "flags", "questions", "findings", "model"),  # for every stage
    *("tables", "sectors", "_sheets", "attributes", "answers", "loading", "__init__"),
]


def imports(path):
    """Yield what a module imports. `_privacy` lies under `study`, and may name its types in annotations only."""
    tree = ast.parse(path.read_bytes())
    if "_privacy" in path.parts:
        tree.body = [node for node in tree.body if not ast.unparse(node).startswith("if TYPE_CHECKING:")]
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_imports_point_one_way():
    package, wrong = ROOT / "collab_utils", []
    for path in package.rglob("*.py"):
        part = path.relative_to(package).parts[0].removesuffix(".py")
        used = {name.split(".")[1] for name in imports(path) if name.startswith("collab_utils.")}
        if part != "__init__":
            wrong += [(path.name, name) for name in used - MAY_IMPORT[part] - SHARED - {part}]
    assert wrong == []


def test_a_stage_of_reading_a_study_imports_no_later_one():
    wrong = []
    for path in (study := ROOT / "collab_utils/study").rglob("*.py"):
        stage = STUDY_ORDER.index(path.relative_to(study).parts[0].removesuffix(".py"))
        used = {name.split(".")[2] for name in imports(path) if name.startswith("collab_utils.study.")}
        wrong += [(path.name, name) for name in used - set(STUDY_ORDER[: stage + 1])]
    assert wrong == []


def test_only_one_module_imports_litellm():
    users = [path.name for path in (ROOT / "collab_utils").rglob("*.py") if "litellm" in set(imports(path))]
    assert users == ["provider.py"]


def test_the_public_names_load_neither_litellm_nor_a_plotting_library():
    script = "import sys; from collab_utils import load_study, rating, logs, documents, grading; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "pandas" in loaded and not {"litellm", "matplotlib"} & set(loaded)


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/[01p]*.ipynb")), ids=lambda path: path.stem)
def test_all_that_a_notebook_uses_or_sets_is_in_the_reference(path):
    cells = [cell for cell in json.loads(path.read_bytes())["cells"] if cell["cell_type"] == "code"]
    code = "\n".join("".join(cell["source"]) for cell in cells)
    used = re.findall(
        r"(?<![\w.])(?:nb|llm|rating|grading|stats|plots|published|sectors|planning|words|workbook)\.(\w+)", code
    )
    parameters = re.findall(r"^([A-Z_]+) =", "".join(cells[0]["source"]), re.MULTILINE) if path.name[0] != "p" else []
    reference = "".join((ROOT / f"docs/{page}.md").read_text(encoding="utf-8") for page in ("reference", "api"))
    assert [name for name in {*used, *parameters} if not re.search(rf"[`.]{name}\b", reference)] == []


def test_the_reference_lists_every_table():
    cells = [cell for path in ROOT.glob("notebooks/[01]*.ipynb") for cell in json.loads(path.read_bytes())["cells"]]
    code = ast.parse("\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"))
    calls = [node for node in ast.walk(code) if isinstance(node, ast.Call) and ast.unparse(node.func) == "nb.table"]
    names = {call.args[1].value for call in calls if isinstance(call.args[1], ast.Constant)}
    reference = (ROOT / "docs/reference.md").read_text(encoding="utf-8")
    assert len(names) > 70 and [name for name in names if f"`{name}`" not in reference] == []
