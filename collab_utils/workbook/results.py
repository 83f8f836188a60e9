"""A results folder. Its manifest has a record for each notebook: what it ran with, and what it wrote."""

import functools
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from typing import Any, Literal

import pandas as pd
from filelock import FileLock
from pydantic import BaseModel

from collab_utils._errors import InputError
from collab_utils._files import as_json, digest, digest_file, is_litter, relative, remove_file, shown, write_atomic
from collab_utils.study.model import study_name
from collab_utils.workbook.printing import Printed
from collab_utils.workbook.sources import Saved

# These belong to no one notebook.
REPORT, METHODS, INDEX, NOTICE = "report.html", "methods.md", "README.md", "OUT-OF-DATE.txt"
OUR_MARK = "<!-- Each run writes this file again. To keep your own edits, delete this line. -->"
DPI = 150  # of the figures
LOCKS = (".lock", "manifest.lock")  # held for a whole run, and for one edit
_PACKAGES = ("collabskill-workbook", "litellm", "matplotlib", "numpy", "pandas", "scipy", "seaborn", "statsmodels")


class Addition(BaseModel):
    """Something that a cell added to the report. `text` is a sentence, a title or a caption."""

    kind: Literal["section", "text", "table", "figure", "skipped"]
    topic: str
    text: str = ""
    place: float = 0  # of a section
    table: Printed | None = None
    file: str = ""  # of a figure
    outdated: bool = False


class Entry(BaseModel):
    """One notebook's record. The first five fields are its stamp."""

    code: str = ""
    parameters: dict[str, Any] = {}
    inputs: dict[str, str] = {}  # the hashes of the study's files
    version: str = ""
    builds_on: dict[str, str] = {}  # the stamps of earlier notebooks

    after_numbers: list[str] | None = None  # as `start` was given them
    replaced: dict[str, Any] = {}  # the saved cell's values of the parameters that ran with others
    by_hand: bool = False
    edits: list[str] = []  # hashes of the cells that ran by hand, and were not in the saved notebook
    edited_tables: str = ""  # a hash of what those cells changed in the tables
    finished: bool = False

    labels: list[str] = []
    outputs: list[str] = []
    outdated: list[str] = []  # files that it wrote under an earlier stamp
    tables: list[str] = []  # for later notebooks and the report
    figures: dict[str, str] = {}  # the description of each, and each table's caption, by its file
    additions: dict[str, list[Addition]] = {}  # by cell

    def begin_again(self) -> None:
        """Keep every file, but let none of it pass for new."""
        self.outdated += self.outputs
        self.outputs, self.tables, self.labels, self.edits = [], [], [], []
        self.finished, self.edited_tables = False, ""
        for additions in self.additions.values():
            for addition in additions:
                addition.outdated = True


class Results:
    """Only files that the manifest lists are ever replaced or removed."""

    def __init__(self, folder: Path, study: Path) -> None:
        self.folder, self.study, self.scratch = folder, study, folder / "run"
        self.records: dict[str, Entry] = {}  # by the notebook's file name
        self.settings: dict[str, Any] = {}  # for reading the study
        self.read()

    def read(self) -> None:
        """Take in what the manifest holds now, or refuse a folder that is not this study's."""
        folder, remedy = self.folder, "Name a new or empty folder as OUT (for collab, --out)."
        if folder.is_file():
            raise InputError(f"{shown(folder)} is a file. {remedy}")
        try:
            manifest = json.loads((folder / "manifest.json").read_bytes())
            name, records = manifest["study"], {key: Entry(**entry) for key, entry in manifest["notebooks"].items()}
        except (OSError, ValueError, LookupError, TypeError):
            found = (path for path in [*folder.glob("*"), *self.scratch.glob("*")] if path != self.scratch)
            if others := sorted(path.name for path in found if not is_litter(path.name) and path.name not in LOCKS):
                problem = f"{shown(folder)} holds files that no run wrote, such as {others[0]}"
                raise InputError(f"{problem}. {remedy}") from None
            self.records = {}
            return
        # Two studies may share a name. The note is relative, so a project that is moved or copied whole still fits.
        note = self.scratch / "study.txt"
        source = (folder / note.read_text(encoding="utf-8")).resolve() if note.is_file() else self.study
        if name != study_name(self.study) or (source != self.study and source.exists()):
            other = shown(source) if source != self.study else name
            raise InputError(f"{shown(folder)} holds the results of another study, {other}. {remedy}")
        self.records, self.settings = records, manifest.get("settings", {})

    @contextmanager
    def editing(self) -> Iterator[dict[str, Entry]]:
        """Yield the records as they are on disk, and save what is done to them. Several kernels may be at it."""
        with FileLock(self.scratch / "manifest.lock"):
            self.read()
            yield self.records
            always = {"finished", "parameters", "inputs", "labels", "outputs"}
            entries = {
                key: record.model_dump(include=always) | record.model_dump(exclude_defaults=True)
                for key, record in sorted(self.records.items())
            }
            about = {"study": study_name(self.study), "settings": self.settings, "packages": versions()}
            write_atomic(self.folder / "manifest.json", as_json(about | {"notebooks": entries}))
            if not (self.scratch / "study.txt").exists():
                write_atomic(self.scratch / "study.txt", relative(self.study, self.folder))

    def record(self, source: Saved) -> Entry:
        return self.records.get(source.key, Entry())

    def table_path(self, source: Saved, name: str) -> Path:
        return self.scratch / source.key.removesuffix(".ipynb") / f"{name}.parquet"

    def load(self, sources: Sequence[Saved], name: str) -> pd.DataFrame:
        """Return a table of the last of these notebooks to have one, or an empty one. A kept one comes first."""
        for source in reversed(sources):
            for entry in (name, f"tables/{name}"):
                if entry in self.record(source).tables:
                    return pd.read_parquet(self.table_path(source, entry))
        return pd.DataFrame()

    def parameters(self, sources: Iterable[Saved]) -> dict[str, Any]:
        return {name: value for source in sources for name, value in self.record(source).parameters.items()}

    def labels(self, sources: Iterable[Saved]) -> list[str]:
        return list(dict.fromkeys(label for source in sources for label in self.record(source).labels))

    def remove(self, names: Iterable[str]) -> None:
        for name in names:
            if (path := self.folder / name).resolve().is_relative_to(self.folder.resolve()):
                remove_file(path)

    def clear(self) -> None:
        """Remove every result. The records go last, so that a kill leaves no file unlisted."""
        with self.editing() as records:
            for record in records.values():
                record.begin_again()
        with self.editing() as records:
            self.remove([REPORT, NOTICE, *(name for record in records.values() for name in record.outdated)])
            self.remove(name for name in (METHODS, INDEX) if is_ours(self.folder / name))
            records.clear()


def is_ours(path: Path) -> bool:
    return path.is_file() and path.read_bytes().startswith(OUR_MARK.encode())


@functools.cache
def versions() -> dict[str, str]:
    return {name: metadata.version(name) for name in _PACKAGES}


@functools.cache
def package_hash() -> str:
    """Return a hash of this package's files, as they were when it was first asked for. In a clone they get edited."""
    package = Path(__file__).parents[1]
    files = [*package.rglob("*.py"), *package.glob("workbook/*.j2"), *package.glob("published/*.csv")]
    return digest([digest_file(path) for path in sorted(files)])
