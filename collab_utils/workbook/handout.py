"""A run reads its study once, and hands a copy to each notebook for as long as the study's files are untouched."""

import os
import pickle
import secrets
from collections.abc import Iterator
from pathlib import Path

from collab_utils._files import digest, is_hidden, write_atomic
from collab_utils.study import Study
from collab_utils.workbook.places import Run

# A pickle can run code, so the copy's name holds a secret that only this process and its kernels know.
SECRET_VARIABLE = "COLLAB_HANDOUT"
_OWN_SECRET = secrets.token_hex()
_NOT_READ = ("prompts", "replies", "rubrics")  # which a run adds to


def secret() -> str:
    return os.environ.get(SECRET_VARIABLE) or _OWN_SECRET  # a forked kernel is given it after its imports


class Handout:
    """Making one reads the `study`, or takes the copy that the run has given out."""

    def __init__(self, run: Run) -> None:
        key = digest([secret(), run.as_text(), run.in_notebook, sorted(_stamps(run.study))])
        self._path = run.out / "run" / "cache" / f"study-{key[:32]}.pickle"
        self.study: Study = pickle.loads(self._path.read_bytes()) if self._path.is_file() else run.load()

    def give_out(self) -> None:
        if not self._path.is_file():
            write_atomic(self._path, pickle.dumps(self.study, pickle.HIGHEST_PROTOCOL))

    def take_back(self) -> None:
        """Remove the copy, and any that a killed run left."""
        for path in self._path.parent.glob("study-*.pickle"):
            path.unlink()


def _stamps(study: Path) -> Iterator[tuple[str, int, int]]:
    paths = [str(study)] if study.is_file() else []
    for folder, folders, files in os.walk(study):
        folders[:] = [
            name for name in folders if not is_hidden(name) and (folder != str(study) or name not in _NOT_READ)
        ]
        paths += [f"{folder}/{name}" for name in files if not is_hidden(name)]
    for path in filter(os.path.exists, paths):
        stat = Path(path).stat()
        yield path, stat.st_size, stat.st_mtime_ns
