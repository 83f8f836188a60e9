"""How `collab init` sets git up. It ignores unknown files in an empty folder, and only studies beside other work."""

import difflib
from pathlib import Path

from collab_utils._files import shown
from collab_utils._privacy.git import EXAMPLES, keep_out_of_git
from collab_utils._privacy.git.repository import Repository, add_lines, ask_git, lines_of, write_lines

_NO_WORK = {".git", ".venv", ".DS_Store"}
_IGNORED = [
    "# Whatever is uploaded here may hold people's data. To track a file of your own, add a line such as !/scripts/",
    *("/*", "!/.gitignore", "!/.gitattributes", "!/*.md", "!/notebooks/", "!/data/"),
    *("/notebooks/*", "!/notebooks/*.ipynb", "!/notebooks/*.py", "!/notebooks/*.j2", "!/notebooks/report/"),
    *("/data/*", "!/data/example/", "!/data/halie-quiz/"),
]
_LINE_ENDS = "# Git must not change line ends in a study: it takes some PDFs for text."
# The first and the last of the lines that 0.2.0 added to a .gitignore.
_FORMER = (
    "# Studies and their results hold people's data, and so may whatever is uploaded here or beside the notebooks.",
    "!/data/halie-quiz/",
)


def set_up_git(root: Path) -> list[str]:
    """Prepare a folder that is about to become a project. Returns what to tell of the changes."""
    repository, ignore, attributes = Repository.of(root), root / ".gitignore", root / ".gitattributes"
    if {path.name for path in root.glob("*")} <= _NO_WORK:
        add_lines(ignore, _IGNORED)
        add_lines(attributes, [_LINE_ENDS, "data/** -text"])
        keep_out_of_git(root)
        return ["Git will take only notebooks, Markdown and the examples from there. To add more, see its .gitignore."]

    settings = [repository.folder / name for name in ("config", "info/exclude", "info/attributes")]
    before = {path: lines_of(path) for path in (ignore, attributes, repository.top / ".gitattributes", *settings)}
    _stop_ignoring_other_work(root)
    if "data/** -text" not in lines_of(attributes):
        add_lines(attributes, [_LINE_ENDS, *(f"{study}/** -text" for study in EXAMPLES)])
    keep_out_of_git(root, *(path.parent for path in root.glob("data/*/study.toml")))

    changes = []
    for path, old in before.items():
        if lines := [f"  {line}" for line in difflib.ndiff(old, lines_of(path)) if line.startswith(("-", "+"))]:
            changes += [f"Changed {shown(path)}:", *lines]
    return changes


def _stop_ignoring_other_work(root: Path) -> None:
    """Remove what 0.2.0 wrote, if the user had a .gitignore before it or git tracks files that it ignores."""
    ignore, attributes = root / ".gitignore", root / ".gitattributes"
    lines = lines_of(ignore)
    if not set(_FORMER) <= set(lines):
        return
    first, last = map(lines.index, _FORMER)
    had_their_own = "/*" not in lines[first:]
    if had_their_own or ask_git(root, "ls-files", "--cached", "--ignored", "--exclude-per-directory=.gitignore"):
        write_lines(ignore, lines[:first] + lines[max(first, last) + 1 :])
        write_lines(attributes, [line for line in lines_of(attributes) if line != "data/** -text"])
