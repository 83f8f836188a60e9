"""Where the notebooks, a study and its results are."""

import json
import os
import shlex
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from collab_utils._errors import InputError, did_you_mean
from collab_utils._files import relative, shown, write_atomic
from collab_utils.study import Study, load_study
from collab_utils.study.config import as_flag
from collab_utils.study.model import study_name

NOTEBOOKS = {
    "01": "01_ingest_sessions.ipynb",
    "02": "02_generate_rubrics.ipynb",
    "03": "03_judge_deliverables.ipynb",
    "04": "04_filter_skills.ipynb",
    "05": "05_human_factors.ipynb",
    "06": "06_paper_tables.ipynb",
}
PLANNER = "plan_a_study.ipynb"
CHECKOUT = Path(__file__).resolve().parents[2]  # only where the package is installed from a clone
_IN_WHEEL = Path(__file__).resolve().parents[1] / "starter"
SHIPPED = _IN_WHEEL if _IN_WHEEL.is_dir() else CHECKOUT  # holds notebooks/ and data/example
RUN_VARIABLE = "COLLAB_RUN"  # how `collab run` tells a kernel, so that two runs at once do not cross


def project_root() -> Path:
    """Return the folder that holds notebooks/: this one, one above it, or the clone that the package is in."""
    here = Path.cwd().resolve()
    for folder in (here, *here.parents, CHECKOUT):
        if (folder / "notebooks" / NOTEBOOKS["01"]).is_file():
            return folder
    raise InputError("There are no notebooks here. Make a working copy with `collab init DIR`, and run in that folder.")


def data_folder() -> Path:
    """Return where studies that are known by name live."""
    try:
        return project_root() / "data"
    except InputError:
        return Path.cwd() / "data"


def find_study(name: str) -> Path:
    """Return the study that a name under data/, or a path, stands for."""
    data = data_folder()
    places = [Path(name).expanduser(), data / name, data.parent / name]
    found = list(dict.fromkeys(path.resolve() for path in places if path.exists()))
    if len(found) > 1:  # figures/example is not the example
        studies = [p for p in found if p.is_file() or any(p.glob("sessions.*")) or (p / "study.toml").exists()]
        found = studies or found[:1]
    if len(found) > 1:
        raise InputError(f"{name} could be {found[0]} or {found[1]}. Give the whole path.")
    if not found:
        hint = did_you_mean(name, (path.name for path in data.glob("*")))
        raise InputError(f"There is no study {name}: it is neither a path nor a name under data/.{hint}")
    return found[0]


@dataclass(frozen=True)
class Run:
    """A study, the settings given for reading it, and the folder for its results."""

    root: Path
    study: Path
    out: Path
    overrides: dict[str, Any] = field(default_factory=dict)
    scheduler: str | None = None

    @classmethod
    def of(cls, name: str, out: Path | None = None, **settings: Any) -> "Run":
        root, study = project_root(), find_study(name)
        return cls(root, study, (out or root / "figures" / study_name(study)).resolve(), **settings)

    @classmethod
    def current(cls) -> "Run":
        """Return the run that `collab run` is making, or else the last one, or else the example's."""
        root = project_root()
        if RUN_VARIABLE in os.environ:
            return cls._parse(root, os.environ[RUN_VARIABLE])
        if (note := root / "figures" / ".current").is_file():
            return cls._parse(root, note.read_text(encoding="utf-8"))
        return cls.of("example")

    @classmethod
    def _parse(cls, root: Path, text: str) -> "Run":
        fields = json.loads(text)
        return cls(root, (root / fields.pop("study")).resolve(), (root / fields.pop("out")).resolve(), **fields)

    def as_text(self) -> str:
        paths = {"study": relative(self.study, self.root), "out": relative(self.out, self.root)}
        return json.dumps({**paths, "overrides": self.overrides, "scheduler": self.scheduler})

    def remember(self) -> None:
        """Make this the run that a notebook opened by hand is on."""
        write_atomic(self.root / "figures" / ".current", self.as_text())

    def load(self) -> Study:
        return load_study(self.study, **self.overrides)

    def command(self, settings: str = "") -> str:
        """Return the command that runs this study again with `settings` such as "FROM=04 K=2"."""
        study, out = shown(self.study, self.root).removeprefix("data/"), shown(self.out, self.root)
        out = "" if self.out == self.root / "figures" / study_name(self.study) else shell_word(out)
        if (self.root / "Makefile").is_file() and not self.overrides:
            named = "" if study == "example" else f"STUDY={shell_word(study)}"
            return " ".join(filter(None, ["make reproduce", named, out and f"OUT={out}", settings]))
        program = ".venv/bin/collab" if (self.root / ".venv/bin/collab").is_file() else "collab"
        flags = [as_flag(name, value) for name, value in self.overrides.items()]
        flags += [s.replace("FROM=", "--from ") if s.startswith("FROM=") else f"--set {s}" for s in settings.split()]
        return " ".join(filter(None, [program, "run", shell_word(study), out and f"--out {out}", *flags]))


def shell_word(text: str) -> str:
    return subprocess.list2cmdline([text]) if os.name == "nt" else shlex.quote(text)
