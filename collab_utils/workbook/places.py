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
from collab_utils.study.config import SETTINGS, overridden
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


def working_root() -> Path:
    """Return the folder for data/ and figures/: the project's root, or outside a project the working folder."""
    try:
        return project_root()
    except InputError:
        return Path.cwd()


def find_study(name: str) -> Path:
    """Return the study that a name under data/, or a path, stands for. Lab uploads a sheet beside the notebooks."""
    root = working_root()
    data, upload = root / "data", root / "notebooks" / name
    is_bare = name == Path(name).name  # ./ratings.csv says which of two is meant
    places = [Path(name).expanduser(), *([data / name] if not name.startswith(".") else []), root / name]
    places += [upload] if (is_bare and upload.is_file()) or not any(map(Path.exists, places)) else []
    found = list(dict.fromkeys(path.resolve() for path in places if path.exists()))
    studies = [
        path for path in found if path.is_file() or any(path.glob("sessions.*")) or (path / "study.toml").exists()
    ]
    found = studies or found[:1]  # figures/example is not the example
    if len(found) > 1:
        lines = [
            f"  {_as_path(path, root)}, changed {datetime.fromtimestamp(path.stat().st_mtime):%Y-%m-%d %H:%M}"
            for path in found
        ]
        raise InputError("\n".join([f"Which {name} do you mean? Name one of these, or delete the other:", *lines]))
    if not found:
        near = (path.name for folder in (data, root, root / "notebooks") for path in folder.glob("*"))
        hint = did_you_mean(name, near)
        raise InputError(f"There is no study {name}, nor any file or folder of that name.{hint}")
    return found[0]


def _as_path(path: Path, root: Path) -> str:
    return f"./{path.name}" if path.parent == root else shown(path, root)


def _usual_out(root: Path, study: Path) -> Path:
    return root / "figures" / study_name(study)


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
    def of(cls, name: str, out: Path | None = None) -> "Run":
        root, study = working_root(), find_study(name)
        return cls(root, study, (out or _usual_out(root, study)).resolve())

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
        return cls._parse(read_json(working_root() / _LAST) or {"study": "data/example", "out": "figures/example"})

    @classmethod
    def current(cls) -> "Run":
        """Return the run that is being made, or else the last one, unless notebook 01 was saved with another since."""
        root = project_root()
        if RUN_VARIABLE in os.environ:
            return cls._parse(json.loads(os.environ[RUN_VARIABLE]))
        choice = saved_choice(root)
        if read_json(root / _LAST).get("choice") != digest(repr(choice)) and (run := cls.chosen(choice)):
            return run
        return cls.last().with_settings()

    @classmethod
    def _parse(cls, note: dict[str, Any]) -> "Run":
        root = working_root()
        study, out = ((root / note[name]).resolve() for name in ("study", "out"))
        return cls(
            root, study, out, Given(**note.get("given", {})), note.get("scheduler"), note.get("in_notebook", False)
        )

    def results_folders(self) -> list[Path]:
        """Return where this study's results may be: in this run's folder, in the last run's, or in the usual one."""
        last = self.last()
        return [self.out, last.out if last.study == self.study else self.out, _usual_out(self.root, self.study)]

    def remembered(self) -> Given:
        """Return what this study was last read with: for these results, or else for others of its own."""
        for folder in self.results_folders():
            with contextlib.suppress(InputError):  # the folder is another study's, which the run itself will say
                if (folder / "manifest.json").is_file():
                    return from_manifest(self.study, Results(folder, self.study).settings)
        return Given()

    def with_settings(
        self, flags: Settings | None = None, cell: Any = None, *, keep_choices: bool = True, fresh: bool = False
    ) -> "Run":
        """Return this run with new `flags` and the `cell`'s SETTINGS, over what is remembered unless it is `fresh`.

        `cell` is None unless notebook 01 names this study.
        """
        before = Given(answers={}) if fresh else self.remembered()
        if not (keep_choices or fresh):  # answers that are in no file yet must not be lost
            before = Given(answers=None if answers_path(self.study).exists() else before.answers)
        if cell is None:
            cell = before.cell
        else:
            cell = dict(checked("SETTINGS", cell, like={}))
            owner = cell.pop("study", None)
            if owner is not None and find_study(str(owner)) != self.study:
                raise InputError(
                    f"SETTINGS in notebook 01 are for {owner}, and STUDY is {shown(self.study, self.root)}.\n"
                    "Empty SETTINGS, or name this study in them."
                )
            cell = checked_settings(cell)
            if not claim_cell(self.root, self.study, cell, confirmed=owner is not None):
                # The cell was on another study since, so an entry that is gone from it was not taken back.
                before.flags = overridden(before.flags, before.cell)
        return replace(self, given=before.next(checked_settings(flags), cell))

    def as_text(self) -> str:
        return self._note(given=self.given.model_dump(), in_notebook=self.in_notebook)

    def _note(self, **more: Any) -> str:
        study, out = relative(self.study, self.root), relative(self.out, self.root)
        return json.dumps({"study": study, "out": out, "scheduler": self.scheduler} | more)

    def remember(self) -> None:
        """Make this the run that a notebook opened by hand is on."""
        write_atomic(self.root / _LAST, self._note(choice=digest(repr(saved_choice(self.root)))))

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
        return replace(self, given=self.given.choices(None if answers == read_answers(self.study) else answers))

    def saving_answers(self, study: Study) -> "Run":
        """Save the facts that this run was given with the study, and say so. Returns the run, `settled`."""
        path, saved = answers_path(self.study), read_answers(self.study)
        answers = updated(saved, self.given.facts, study.headers) if path.exists() else self.answers(study.headers)
        if answers != saved:
            name = shown(path, self.root)
            try:
                save_answers(self.study, answers)
                said = f"Saved the answers in {name}."
            except OSError as error:
                why = error.strerror or "it is read-only"
                said = f"{name} cannot be written: {why}. The answers stay with the results."
            print(said, flush=True)
        return self.settled(study)

    def _name(self) -> str:
        name = shown(self.study, self.root).removeprefix("data/")
        with contextlib.suppress(InputError):
            if find_study(name) == self.study:
                return shell_word(name)
        return shell_word(_as_path(self.study, self.root))

    def _other_out(self, prefix: str) -> str:
        return "" if self.out == _usual_out(self.root, self.study) else prefix + shell_word(shown(self.out, self.root))

    def _collab_run(self) -> str:
        program = ".venv/bin/collab" if (self.root / ".venv/bin/collab").is_file() else "collab"
        return f"{program} run {self._name()}{self._other_out(' --out ')}"

    def command(self, settings: str = "") -> str:
        """Return the command that runs this study again with `settings` such as "FROM=04 K=2"."""
        choices = as_flags(self.given.choices().overrides)
        if choices or not (self.root / "Makefile").is_file():
            words = [self._collab_run(), choices, settings.replace("FROM=", "--from ")]
        else:
            study = self._name()
            words = ["make reproduce", f"STUDY={study}" * (study != "example"), self._other_out("OUT="), settings]
        return " ".join(filter(None, words))


def saved_choice(root: Path) -> dict[str, Any]:
    """Return what the saved notebook 01 says of the study to run."""
    return {name: value for name, value in Saved(root / FIRST).parameters.items() if name in CHOICE}


def checked_settings(settings: Any) -> dict[str, Any]:
    """Return SETTINGS as they are after a trip through JSON. Their values are checked with the study."""
    settings = checked("SETTINGS", settings or {}, like={})
    for name in map(str, settings):
        if name not in SETTINGS:
            hint = did_you_mean(name, SETTINGS) or f" It takes {', '.join(SETTINGS)}."
            raise InputError(f"SETTINGS has {name}, which is not a setting for reading a study.{hint}")
    return json.loads(json.dumps(settings, default=list))
