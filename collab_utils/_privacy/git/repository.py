"""A git repository's own files. They are written directly, since a container that runs notebooks may have no git."""

import re
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from collab_utils._files import write_atomic


class Repository(NamedTuple):
    top: Path  # of the working tree
    folder: Path  # .git, or for a linked working tree the main one's

    @classmethod
    def of(cls, root: Path) -> "Repository":
        """Return the repository that holds a folder, or else the one that `git init` would make there."""
        for top in (root, *root.parents):
            git = top / ".git"
            if git.is_file():  # a linked working tree, or a submodule
                git = top / git.read_text(encoding="utf-8").removeprefix("gitdir:").strip()
            if (git / "HEAD").is_file():
                common = git / "commondir"
                return cls(top, git / common.read_text(encoding="utf-8").strip() if common.is_file() else git)
        return cls(root, root / ".git")  # `git init` keeps what it finds there

    def pattern(self, path: Path) -> str:
        """Return the pattern that matches a path and no other. That of the working tree's top is empty."""
        return "".join("/" + re.sub(r"([\\*?\[ ])", r"\\\1", part) for part in path.relative_to(self.top).parts)


def ask_git(folder: Path, *words: str) -> bytes:
    """Return what a command prints, which is nothing without git or a repository."""
    with suppress(OSError):
        return subprocess.run(["git", *words], cwd=folder, capture_output=True, check=False).stdout
    return b""


def quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def lines_of(path: Path) -> list[str]:
    content = path.read_bytes() if path.exists() else b""
    return [line.decode("utf-8-sig", "surrogateescape") for line in content.splitlines()]


def add_lines(path: Path, lines: Sequence[str]) -> None:
    """Append to one of git's files the lines that it lacks. The user's own stay as they are."""
    present = lines_of(path)
    if missing := [line for line in lines if line not in present]:
        write_lines(path, [*present, *missing])


def write_lines(path: Path, lines: Sequence[str]) -> None:
    end = "\r\n" if path.exists() and b"\r\n" in path.read_bytes() else "\n"
    write_atomic(path.resolve(), "".join(line + end for line in lines).encode(errors="surrogateescape"))
