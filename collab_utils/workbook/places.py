"""Where the notebooks, a study and its results are, and which study a notebook that is opened by hand is on."""

import contextlib
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from collab_utils._errors import InputError, did_you_mean
from collab_utils._files import digest, read_json, relative, shown, write_atomic
from collab_utils.study import Study
from collab_utils.study.answers import answers_path, for_columns, read_answers, save_answers, updated
from collab_utils.study.config import CHOICES, SETTINGS
from collab_utils.study.flags import as_flags, shell_word
from collab_utils.study.loading import Report, check_study
from collab_utils.study.model import study_name
from collab_utils.workbook.answers import Given, Settings, claim_cell, from_manifest
from collab_utils.workbook.parameters import CHOICE, checked
from collab_utils.workbook.results import Results
from collab_utils.workbook.sources import OURS, Saved

FIRST = f"notebooks/{OURS[0]}.ipynb"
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
    root, upload = data.parent, data.parent / "notebooks" / name
    is_bare = name == Path(name).name  # ./ratings.csv says which of two is meant
    places = [Path(name).expanduser(), *([data / name] if not name.startswith(".") else []), root / name]
    places += [upload] if (is_bare and upload.is_file()) or not any(map(Path.exists, places)) else []
    found = list(dict.fromkeys(path.resolve() for path in places if path.exists()))
    if len(found) > 1:  # figures/example is not the example
        studies = [p for p in found if p.is_file() or any(p.glob("sessions.*")) or (p / "study.toml").exists()]
        found = studies or found[:1]
    if len(found) > 1:
        lines = [f"  {_as_path(path, root)}, changed {_changed(path):%Y-%m-%d %H:%M}" for path in found]
        raise InputError("\n".join([f"Which {name} do you mean? Name one of these, or delete the other:", *lines]))
    if not found:
        near = (path.name for folder in (data, root, root / "notebooks") for path in folder.glob("*"))
        hint = did_you_mean(name, near)
        raise InputError(f"There is no study {name}, nor any file or folder of that name.{hint}")
    return found[0]


def _as_path(path: Path, root: Path) -> str:
    return f"./{path.name}" if path.parent == root else shown(path, root)


def _changed(path: Path) -> datetime:
    return datetime.fromtimestamp(path.stat().st_mtime)


@dataclass(frozen=True)
class Run:
    """A study, the folder for its results, and the settings that are `given` for reading it."""

    root: Path
    study: Path
    out: Path
    given: Given = field(default_factory=Given)
    scheduler: str | None = None
    in_notebook: bool = False  # where its messages are read

    @classmethod
    def of(cls, name: str, out: Path | None = None, **fields: Any) -> "Run":
        root, study = project_root(), find_study(name)
        return cls(root, study, (out or root / "figures" / study_name(study)).resolve(), **fields)

    @classmethod
    def named_in(cls, cell: Mapping[str, Any]) -> "Run | None":
        """Return the run that the parameters of notebook 01 name, as yet without settings."""
        name, out = cell.get("STUDY"), cell.get("OUT")
        if not name and (cell.get("SETTINGS") or out):
            raise InputError("Notebook 01 gives SETTINGS or OUT, but no STUDY. Name the study that they are for.")
        return cls.of(str(name), project_root() / Path(out).expanduser() if out else None) if name else None

    @classmethod
    def chosen(cls, cell: Mapping[str, Any]) -> "Run | None":
        """Return the run that the parameters of notebook 01 name, with its settings."""
        run = cls.named_in(cell)
        return run and run.with_settings(cell=cell.get("SETTINGS") or {})

    @classmethod
    def last(cls) -> "Run":
        """Return the last run, or else the example's, as yet without settings."""
        root = project_root()
        note = read_json(root / _LAST)
        return cls._parse(root, note) if note else cls.of("example")

    @classmethod
    def current(cls) -> "Run":
        """Return the run that is being made, or else the last one, unless notebook 01 was saved with another since."""
        root = project_root()
        if RUN_VARIABLE in os.environ:
            return cls._parse(root, json.loads(os.environ[RUN_VARIABLE]))
        choice = saved_choice(root)
        if read_json(root / _LAST).get("choice") != digest(repr(choice)) and (run := cls.chosen(choice)):
            return run
        return cls.last().with_settings()

    @classmethod
    def _parse(cls, root: Path, note: dict[str, Any]) -> "Run":
        study, out = ((root / note[name]).resolve() for name in ("study", "out"))
        return cls(root, study, out, Given(**note.get("given", {})), note["scheduler"], note.get("in_notebook", False))

    def remembered(self) -> Given:
        """Return what this study was last read with: for these results, or else for others of its own."""
        last = self._parse(self.root, note) if (note := read_json(self.root / _LAST)) else self
        elsewhere = [last.out] if last.study == self.study else []
        for folder in [self.out, *elsewhere, self.root / "figures" / study_name(self.study)]:
            with contextlib.suppress(InputError):  # the folder is another study's, which the run itself will say
                if (folder / "manifest.json").is_file():
                    return from_manifest(self.study, Results(folder, self.study).settings)
        return Given()

    def with_settings(
        self, flags: Settings | None = None, cell: Any = None, *, keep_choices: bool = True, fresh: bool = False
    ) -> "Run":
        """Return this run with new `flags` and the `cell`'s SETTINGS, over what is remembered unless it is `fresh`."""
        before = self.remembered()
        if fresh or not keep_choices:  # answers that are in no file yet must not be lost
            before = Given(answers={} if fresh else None if answers_path(self.study).exists() else before.answers)
        if cell is not None:
            cell = dict(checked("SETTINGS", cell, like={}))
            owner = cell.pop("study", None)
            if owner is not None and find_study(str(owner)) != self.study:
                problem = f"SETTINGS in notebook 01 are for {owner}, and STUDY is {shown(self.study, self.root)}"
                raise InputError(f"{problem}.\nEmpty SETTINGS, or name this study in them.")
            cell = checked_settings(cell)
            if not claim_cell(self.root, self.study, cell, confirmed=owner is not None):
                before = before.next({}, None)
        elif keep_choices and not flags:  # all goes on as it was
            cell = before.cell
        return replace(self, given=before.next(flags or {}, cell))

    def as_text(self) -> str:
        return json.dumps(self._places() | {"given": self.given.model_dump(), "in_notebook": self.in_notebook})

    def _places(self) -> dict[str, Any]:
        paths = {"study": relative(self.study, self.root), "out": relative(self.out, self.root)}
        return paths | {"scheduler": self.scheduler}

    def remember(self) -> None:
        """Make this the run that a notebook opened by hand is on."""
        write_atomic(self.root / _LAST, json.dumps(self._places() | {"choice": digest(repr(saved_choice(self.root)))}))

    @property
    def overrides(self) -> Settings:
        return self.given.overrides

    def check(self) -> Report:
        command = self._collab_run() + " --fresh" * (self.given.answers == {})
        return check_study(self.study, in_notebook=self.in_notebook, command=command, **self.overrides)

    def load(self) -> Study:
        """Return the study, or raise its problems and open questions."""
        report = self.check()
        if report.study is None or report.questions:
            raise InputError(report.obstacles)
        return report.study

    def answers(self, headers: Mapping[str, str]) -> Settings:
        """Return the answers that this run goes by, the facts that it was given among them."""
        held = self.given.answers
        return updated(read_answers(self.study) if held is None else held, self.given.facts, headers)

    def flags(self, study: Study) -> str:
        """Return all that the study is read with besides study.toml, as flags."""
        return as_flags(for_columns(self.answers(study.headers), study.headers) | self.given.choices().overrides)

    def settled(self, study: Study) -> "Run":
        """Return this run without the facts that are saved already, which so change no stamp."""
        answers = self.answers(study.headers)
        is_saved = (self.given.answers is None and not self.given.facts) or answers == read_answers(self.study)
        return replace(self, given=self.given.choices(None if is_saved else answers))

    def saving_answers(self, study: Study) -> "Run":
        """Save the facts that this run was given with the study, and say so. Returns the run, `settled`."""
        path = answers_path(self.study)
        if self.given.facts or self.given.answers:
            saved = read_answers(self.study)
            answers = updated(saved, self.given.facts, study.headers) if path.exists() else self.answers(study.headers)
            try:
                if answers != saved:
                    save_answers(self.study, answers)
                    print(f"Saved the answers in {shown(path, self.root)}.", flush=True)
            except OSError as error:
                why = error.strerror or "it is read-only"
                print(
                    f"{shown(path, self.root)} cannot be written: {why}. The answers stay with the results.", flush=True
                )
        return self.settled(study)

    def _name(self) -> str:
        name = shown(self.study, self.root).removeprefix("data/")
        with contextlib.suppress(InputError):
            if find_study(name) == self.study:
                return shell_word(name)
        return shell_word(_as_path(self.study, self.root))

    def _other_out(self) -> str:
        return (
            "" if self.out == self.root / "figures" / study_name(self.study) else shell_word(shown(self.out, self.root))
        )

    def _collab_run(self) -> str:
        program = ".venv/bin/collab" if (self.root / ".venv/bin/collab").is_file() else "collab"
        return f"{program} run {self._name()}" + (f" --out {out}" if (out := self._other_out()) else "")

    def command(self, settings: str = "") -> str:
        """Return the command that runs this study again with `settings` such as "FROM=04 K=2"."""
        choices = as_flags({name: value for name, value in self.overrides.items() if name in CHOICES})
        if (self.root / "Makefile").is_file() and not choices:
            study, out = self._name(), self._other_out()
            named = "" if study == "example" else f"STUDY={study}"
            return " ".join(filter(None, ["make reproduce", named, out and f"OUT={out}", settings]))
        flags = [s.replace("FROM=", "--from ") if s.startswith("FROM=") else f"--set {s}" for s in settings.split()]
        return " ".join(filter(None, [self._collab_run(), choices, *flags]))


def saved_choice(root: Path) -> dict[str, Any]:
    """Return what the saved notebook 01 says of the study to run."""
    return {name: value for name, value in Saved(root / FIRST).parameters.items() if name in CHOICE}


def checked_settings(settings: Any) -> dict[str, Any]:
    """Return SETTINGS as they are after a trip through JSON. Their values are checked with the study."""
    settings = checked("SETTINGS", settings or {}, like={})
    known = list(SETTINGS)
    if unknown := [str(name) for name in settings if name not in known]:
        hint = did_you_mean(unknown[0], known) or f" It takes {', '.join(known)}."
        raise InputError(f"SETTINGS has {unknown[0]}, which is not a setting for reading a study.{hint}")
    return json.loads(json.dumps(settings, default=list))
