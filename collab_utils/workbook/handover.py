"""A study is parsed once, and handed to the notebooks as Parquet and JSON, under a hash of what it was read from."""

import contextlib
import json
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from collab_utils._errors import InputError
from collab_utils._files import digest, relative, shown
from collab_utils.study import Study
from collab_utils.study.config import Config, Item
from collab_utils.study.model import Source
from collab_utils.study.outcomes import Outcome
from collab_utils.workbook.places import Run
from collab_utils.workbook.results import package_hash
from collab_utils.workbook.stamps import Status

_AS_THEY_ARE = ("notes", "guesses", "headers")


def ingest(run: Run) -> tuple[Run, Study]:
    """Return the study as its files are now, and the run once the facts that it was given are saved with them."""
    without_facts = replace(run, given=run.given.choices(run.given.answers))
    study = _load(run, Status(without_facts).study_files) if (run.out / "run" / "study").is_dir() else None
    if study and run.settled(study) == without_facts:
        return run.saving_answers(study), study
    study, touched = _parse(run)
    run = run.saving_answers(study)
    _save(Status(run), study, touched)
    return run, study


def study_read_from(status: Status, inputs: Mapping[str, str]) -> Study:
    """Return the study as it was when its files had these hashes, whatever has been done to them since."""
    if study := _load(status.run, inputs):
        return study
    study, touched = _parse(status.run)
    if Status(status.run).study_files != inputs:
        raise _changed(status.run)
    _save(status, study, touched)
    return study


def _parse(run: Run) -> tuple[Study, dict[Path, int]]:
    """Return the study, and when each of its tables had last been touched before it was read."""
    folders = [run.study, run.study / "surveys"]
    touched = {path: path.stat().st_mtime_ns for each in folders for path in (each, *each.glob("*")) if path.is_file()}
    study = run.load()
    read = [run.study / "study.toml", *(source.path for source in study.sources.values())]
    return study, {path: touched[path] for path in read if path in touched}


def _changed(run: Run) -> InputError:
    return InputError(f"{shown(run.study)} changed while it was being read. Run it again.")


def _folder(run: Run, inputs: Mapping[str, str]) -> Path:
    return run.out / "run" / "study" / digest([inputs, package_hash()])[:16]


def _save(status: Status, study: Study, touched: Mapping[Path, int]) -> None:
    folder = _folder(status.run, status.study_files)
    if any(path.stat().st_mtime_ns != then for path, then in touched.items()):
        raise _changed(status.run)
    frames = {name: value for name, value in vars(study).items() if isinstance(value, pd.DataFrame)}
    facts: dict[str, Any] = {name: getattr(study, name) for name in _AS_THEY_ARE}
    facts |= {"frames": list(frames), "surveys": list(study.surveys), "config": _dump(study.config)}
    facts |= {
        part: {name: _dump(each) for name, each in getattr(study, part).items()} for part in ("items", "outcomes")
    }
    facts["sources"] = {
        name: [relative(each.path, study.path), each.sheet, each.platform, sorted(map(int, each.withdrawn))]
        for name, each in study.sources.items()
    }
    tables = [*frames.values(), *study.surveys.values(), *(each.rows for each in study.sources.values())]
    with status.results.editing():  # which claims the folder for this study, and keeps other kernels out
        shutil.rmtree(folder.parent, ignore_errors=True)
        folder.parent.mkdir(exist_ok=True)
        draft = Path(tempfile.mkdtemp(dir=folder.parent))
        for place, table in enumerate(tables):
            table.to_parquet(draft / f"{place}.parquet")
        (draft / "study.json").write_text(json.dumps(facts), encoding="utf-8")
        draft.rename(folder)


def _dump(section: Config | Item | Outcome) -> dict[str, Any]:
    return section.model_dump(mode="json", exclude_unset=True)


def _load(run: Run, inputs: Mapping[str, str]) -> Study | None:
    folder = _folder(run, inputs)
    with contextlib.suppress(OSError, ValueError):  # it is only a cache
        facts = json.loads((folder / "study.json").read_bytes())
        count = len(facts["frames"]) + len(facts["surveys"]) + len(facts["sources"])
        tables = (pd.read_parquet(folder / f"{place}.parquet") for place in range(count))
        return Study(
            path=run.study,
            config=Config.model_validate(facts["config"]),
            **{name: next(tables) for name in facts["frames"]},
            surveys={name: next(tables) for name in facts["surveys"]},
            sources={
                name: Source((run.study / path).resolve(), next(tables), sheet, platform, frozenset(withdrawn))
                for name, (path, sheet, platform, withdrawn) in facts["sources"].items()
            },
            items={name: Item.model_validate(each) for name, each in facts["items"].items()},
            outcomes={name: Outcome.model_validate(each) for name, each in facts["outcomes"].items()},
            **{name: facts[name] for name in _AS_THEY_ARE},
        )
    return None
