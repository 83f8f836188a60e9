"""Where the notebooks, a study and its results are, and which study a notebook that is opened by hand is on."""

import contextlib
import json
import os
import shlex
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from collab_utils._errors import InputError, did_you_mean
from collab_utils._files import relative, shown, write_atomic
from collab_utils.study import Study
from collab_utils.study.config import Overrides, as_flag
from collab_utils.study.loading import check_study
from collab_utils.study.model import study_name
from collab_utils.workbook.parameters import CHOICE, checked
from collab_utils.workbook.results import Results
from collab_utils.workbook.sources import OURS, Saved

FIRST, PLANNER = f"notebooks/{OURS[0]}.ipynb", "notebooks/plan_a_study.ipynb"
CHECKOUT = Path(__file__).resolve().parents[2]  # only where the package is installed from a clone
_IN_WHEEL = Path(__file__).resolve().parents[1] / "starter"
SHIPPED = _IN_WHEEL if _IN_WHEEL.is_dir() else CHECKOUT  # holds notebooks/ and data/example
# How a run tells a kernel what it is part of, so that two runs at once do not cross.
RUN_VARIABLE, NOTEBOOK_VARIABLE = "COLLAB_RUN", "COLLAB_NOTEBOOK"
_LAST = "figures/.current"


def project_root() -> Path:
    """Return the folder that holds notebooks/: this one, one above it, or the clone that the package is in.

    A folder in a project's data/ is a study, whatever notebooks it brings.
    """
    here = Path.cwd().resolve()
    found = [folder for folder in (here, *here.parents, CHECKOUT) if (folder / FIRST).is_file()]
    for folder in found:
        if not any(folder.is_relative_to(outer / "data") for outer in found):
            return folder
    raise InputError("There are no notebooks here. Make a working copy with `collab init DIR`, and run in that folder.")


def data_folder() -> Path:
    """Return where studies that are known by name live."""
    try:
        return project_root() / "data"
    except InputError:
        return Path.cwd() / "data"


def find_study(name: str) -> Path:
    """Return the study that a name under data/, or a path, stands for. Lab uploads a sheet beside the notebooks."""
    data = data_folder()
    places = [Path(name).expanduser(), data / name, data.parent / name]
    found = list(dict.fromkeys(path.resolve() for path in places if path.exists()))
    if not found and (uploaded := data.parent / "notebooks" / name).exists():
        return uploaded.resolve()
    if len(found) > 1:  # figures/example is not the example
        studies = [p for p in found if p.is_file() or any(p.glob("sessions.*")) or (p / "study.toml").exists()]
        found = studies or found[:1]
    if len(found) > 1:
        raise InputError(f"{name} could be {found[0]} or {found[1]}. Give the whole path.")
    if not found:
        near = (path.name for folder in (data, data.parent, data.parent / "notebooks") for path in folder.glob("*"))
        hint = did_you_mean(name, near)
        raise InputError(f"There is no study {name}: it is neither a path nor a name under data/.{hint}")
    return found[0]


@dataclass(frozen=True)
class Run:
    """A study, the folder for its results, and how to read it: by `flags` of a command, and `settings` in a cell."""

    root: Path
    study: Path
    out: Path
    flags: dict[str, Any] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    scheduler: str | None = None
    in_notebook: bool = False  # where its messages are read

    @classmethod
    def of(cls, name: str, out: Path | None = None, **fields: Any) -> "Run":
        root, study = project_root(), find_study(name)
        return cls(root, study, (out or root / "figures" / study_name(study)).resolve(), **fields)

    @classmethod
    def chosen(cls, cell: Mapping[str, Any]) -> "Run | None":
        """Return the run that the parameters of notebook 01 name. Flags that the study was last run with still hold."""
        name, out, settings = cell.get("STUDY"), cell.get("OUT"), checked_settings(cell.get("SETTINGS"))
        if not name:
            if settings or out:
                raise InputError("Notebook 01 gives SETTINGS or OUT, but no STUDY. Name the study that they are for.")
            return None
        run = cls.of(str(name), project_root() / Path(out).expanduser() if out else None)
        return replace(run, flags=run.as_before().flags, settings=settings)

    @classmethod
    def current(cls) -> "Run":
        """Return the run that is being made, or else the last one, unless notebook 01 was saved with another since."""
        root = project_root()
        if RUN_VARIABLE in os.environ:
            return cls._parse(root, json.loads(os.environ[RUN_VARIABLE]))
        note, choice = _last(root), saved_choice(root)
        if note.get("choice") != repr(choice) and (run := cls.chosen(choice)):
            return run
        return cls._parse(root, note) if note else cls.of("example")

    @classmethod
    def _parse(cls, root: Path, note: dict[str, Any]) -> "Run":
        study, out = ((root / note[name]).resolve() for name in ("study", "out"))
        more = note.get("settings", {}), note["scheduler"], note.get("in_notebook", False)
        return cls(root, study, out, note["overrides"], *more)

    def as_before(self) -> "Run":
        """Return this run with the flags and settings that its study was last read with."""
        if (note := _last(self.root)) and (last := self._parse(self.root, note)).study == self.study:
            return replace(self, flags=last.flags, settings=last.settings)
        with contextlib.suppress(InputError):  # the folder is another study's, which the run itself will say
            given = Results(self.out, self.study).settings
            return replace(self, flags=given.get("flags", {}), settings=given.get("cell", {}))
        return self

    def as_text(self, **more: Any) -> str:
        paths = {"study": relative(self.study, self.root), "out": relative(self.out, self.root)}
        given = {"overrides": self.flags, "settings": self.settings, "scheduler": self.scheduler}
        return json.dumps(paths | given | more)

    def remember(self) -> None:
        """Make this the run that a notebook opened by hand is on."""
        write_atomic(self.root / _LAST, self.as_text(choice=repr(saved_choice(self.root))))

    @property
    def overrides(self) -> dict[str, Any]:
        return {name: value for name, value in (self.flags | self.settings).items() if value is not None}

    def load(self) -> Study:
        # The first release's notebook 01 has no cell for settings, so there the advice is still a flag.
        in_cell = self.in_notebook and "SETTINGS" in saved_choice(self.root)
        return check_study(self.study, in_notebook=in_cell, **self.overrides).sound_study()

    def command(self, settings: str = "") -> str:
        """Return the command that runs this study again with `settings` such as "FROM=04 K=2"."""
        study, out = shown(self.study, self.root).removeprefix("data/"), shown(self.out, self.root)
        out = "" if self.out == self.root / "figures" / study_name(self.study) else shell_word(out)
        flags = [as_flag(name, value) for name, value in self.overrides.items() if value]
        if (self.root / "Makefile").is_file() and not flags:
            named = "" if study == "example" else f"STUDY={shell_word(study)}"
            return " ".join(filter(None, ["make reproduce", named, out and f"OUT={out}", settings]))
        program = ".venv/bin/collab" if (self.root / ".venv/bin/collab").is_file() else "collab"
        flags += [s.replace("FROM=", "--from ") if s.startswith("FROM=") else f"--set {s}" for s in settings.split()]
        return " ".join(filter(None, [program, "run", shell_word(study), out and f"--out {out}", *flags]))


def saved_choice(root: Path) -> dict[str, Any]:
    """Return what the saved notebook 01 says of the study to run."""
    return {name: value for name, value in Saved(root / FIRST).parameters.items() if name in CHOICE}


def checked_settings(settings: Any) -> dict[str, Any]:
    """Return SETTINGS as they are after a trip through JSON. Their values are checked with the study."""
    settings = checked("SETTINGS", settings or {}, like={})
    known = list(Overrides.__annotations__)
    if unknown := [str(name) for name in settings if name not in known]:
        hint = did_you_mean(unknown[0], known) or f" It takes {', '.join(known)}."
        raise InputError(f"SETTINGS has {unknown[0]}, which is not a setting for reading a study.{hint}")
    return json.loads(json.dumps(settings, default=list))


def shell_word(text: str) -> str:
    return subprocess.list2cmdline([text]) if os.name == "nt" else shlex.quote(text)


def _last(root: Path) -> dict[str, Any]:
    return json.loads((root / _LAST).read_bytes()) if (root / _LAST).is_file() else {}
