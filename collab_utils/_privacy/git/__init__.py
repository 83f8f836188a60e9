"""Keeping a user's study out of git, automatically, without changing how git treats their other files.

A filter's command cannot be defined in a tracked file, so each repository is set up on first use, in its .git folder.
"""

import shlex
import sys
from contextlib import suppress
from pathlib import Path

from collab_utils._files import write_atomic
from collab_utils._privacy.git import output_filter
from collab_utils._privacy.git.repository import Repository, add_lines, ask_git, lines_of, quoted, write_lines

EXAMPLES = ("data/example", "data/halie-quiz")  # the studies that are public
_FIRST_NOTEBOOK = "notebooks/01_ingest_sessions.ipynb"
_PRIVATE_ANYWHERE = ("*.answers.toml", "*.withdrawn.toml")
_PRIVATE_IN_A_PROJECT = (
    *(".env", "**/.ipynb_checkpoints", "**/.*.part"),
    *("data/*/answers.toml", "data/*/withdrawn.toml"),
    *("figures/example", "figures/halie-quiz", "figures/.[!g]*"),  # our hidden files there, but no .gitkeep
)
_FILTER = """\
[filter "collab"]
\tclean = {command}
\tsmudge = cat
\trequired = true
"""
_GUARD = """\
# These notebooks have been run on a study, so their outputs may hold people's data.
# This file makes `git add` fail in a repository that cannot yet leave the outputs out. Run a notebook there first.
*.ipynb working-tree-encoding=RUN-A-NOTEBOOK-IN-THIS-REPOSITORY-FIRST
"""


def keep_out_of_git(root: Path, *private: Path) -> None:
    """See to it that git takes neither the outputs saved in the workbook's notebooks nor these `private` paths.

    They are a study, its results or a sample of its work. A `!` line in a .gitignore still lets one in.
    """
    root = root.resolve()
    examples = [root / folder / Path(study).name for study in EXAMPLES for folder in ("data", "figures")]
    paths = [path for path in map(Path.resolve, private) if path not in examples]
    guard = root / "notebooks" / ".gitattributes"
    with suppress(OSError):  # where it cannot be written, no notebook can be saved
        if paths and not guard.exists():
            write_atomic(guard, _GUARD)
    with suppress(OSError):  # a .git that is someone else's, or outside a container. Then the guard applies
        repository = Repository.of(root)
        if lines_of(guard) == _GUARD.splitlines():
            paths.append(guard)
        _exclude(repository, root, paths)
        _define_filter(repository)
        _stop_filtering_everything(repository, root)
        _filter_notebooks(repository, root)


def keep_out_of_git_here(*private: Path) -> None:
    """Do the same for the project that the working folder is in, if it is in one."""
    here = Path.cwd()
    if root := next((folder for folder in (here, *here.parents) if (folder / _FIRST_NOTEBOOK).is_file()), None):
        keep_out_of_git(root, *private)


def _exclude(repository: Repository, root: Path, paths: list[Path]) -> None:
    lines = [*_PRIVATE_ANYWHERE, *(f"{repository.pattern(root)}/{pattern}" for pattern in _PRIVATE_IN_A_PROJECT)]
    for path in paths:
        if path.is_relative_to(repository.top) and not root.is_relative_to(path):
            lines.append(repository.pattern(path))
    add_lines(repository.folder / "info/exclude", lines)


def _define_filter(repository: Repository) -> None:
    python = shlex.quote(Path(sys.executable).resolve().as_posix()).replace("%", "%%")
    command = (
        f'"$(command -v {python} || command -v python3 || echo python)" -I -S '
        '"$(git rev-parse --git-common-dir)/collab/output_filter.py" %f'
    )
    files = {
        "output_filter.py": Path(output_filter.__file__).read_bytes(),
        "config": _FILTER.format(command=quoted(command)).encode(),
    }
    for name, content in files.items():
        path = repository.folder / "collab" / name
        if not path.is_file() or path.read_bytes() != content:
            write_atomic(path, content)
    add_lines(repository.folder / "config", ["[include] path = collab/config"])


def _filter_notebooks(repository: Repository, root: Path) -> None:
    """Apply the filter, unless the user has their own, and disable `_GUARD`. Any line of the user's overrides ours."""
    notebooks = quoted(f"{repository.pattern(root)}/notebooks/**/*.ipynb")
    attributes, line = repository.top / ".gitattributes", f"{notebooks} filter=collab"
    if line not in (lines := lines_of(attributes)):
        chosen = ask_git(root, "check-attr", "filter", _FIRST_NOTEBOOK)  # it may be in their global attributes
        if chosen.split()[-1:] in ([], [b"unspecified"]):
            write_lines(attributes, [line, *lines])
    add_lines(repository.folder / "info/attributes", [f"{notebooks} !working-tree-encoding"])


def _stop_filtering_everything(repository: Repository, root: Path) -> None:
    """Remove the lines by which 0.2.0 filtered every notebook of a project, over the user's own attributes."""
    project, attributes = repository.pattern(root), repository.folder / "info/attributes"
    former = [
        f"{quoted(f'{project}/**/*.ipynb')} filter=collab !working-tree-encoding",
        f"{quoted(f'{project}/data/**/*.ipynb')} !filter",
    ]
    if former[0] in (lines := lines_of(attributes)):
        write_lines(attributes, [line for line in lines if line not in former])
        for path in filter(Path.is_file, root.rglob("*.ipynb")):
            if not (path.is_relative_to(root / "notebooks") and output_filter.uses_the_workbook(path.read_bytes())):
                path.touch()  # or git would take it for unchanged, and overwrite outputs that it does not have
