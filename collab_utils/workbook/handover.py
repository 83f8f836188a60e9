"""A study is parsed once, and handed to the notebooks as Parquet and JSON, under a hash of what it was read from."""

import contextlib
import json
import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import ConfigDict, TypeAdapter

from collab_utils._errors import InputError
from collab_utils._files import digest, new_folder, shown
from collab_utils.study import Study
from collab_utils.workbook.places import Run
from collab_utils.workbook.results import package_hash
from collab_utils.workbook.stamps import Status

_STUDIES = TypeAdapter(list[Study], config=ConfigDict(arbitrary_types_allowed=True))
_TABLE = "\0table"  # in the JSON, the key of a table's file


def ingest(run: Run) -> tuple[Run, Study]:
    """Return the study as its files are now, and the run once the facts that it was given are saved with them."""
    without_facts = replace(run, given=run.given.choices(run.given.answers))
    study = _load(run, Status(without_facts).study_files)
    if study and run.settled(study) == without_facts:
        return run.saving_answers(study), study
    study = _parse(run, Status(run).study_files)
    run = run.saving_answers(study)
    _save(Status(run), study)
    return run, study


def study_read_from(status: Status, inputs: Mapping[str, str]) -> Study:
    """Return the study as it was when its files had these hashes, whatever has been done to them since."""
    if not (study := _load(status.run, inputs)):
        study = _parse(status.run, inputs)
        _save(status, study)
    return study


def _parse(run: Run, inputs: Mapping[str, str]) -> Study:
    study = run.load()
    if Status(run).study_files != inputs:
        raise InputError(f"{shown(run.study)} changed while it was being read. Run it again.")
    return study


def _folder(run: Run, inputs: Mapping[str, str]) -> Path:
    return run.out / "run" / "study" / digest([str(run.study), inputs, package_hash()])[:16]


def _save(status: Status, study: Study) -> None:
    def stored(table: pd.DataFrame) -> dict[str, str]:
        table.to_parquet(draft / (name := f"{id(table)}.parquet"))
        return {_TABLE: name}

    folder = _folder(status.run, status.study_files)
    with status.results.editing():  # which claims the folder for this study, and keeps other kernels out
        shutil.rmtree(folder.parent, ignore_errors=True)
        with new_folder(folder) as draft:
            (draft / "study.json").write_bytes(_STUDIES.dump_json([study], exclude_unset=True, fallback=stored))


def _load(run: Run, inputs: Mapping[str, str]) -> Study | None:
    def with_tables(part: dict[str, Any]) -> Any:
        return pd.read_parquet(folder / part[_TABLE]) if _TABLE in part else part

    folder = _folder(run, inputs)
    with contextlib.suppress(OSError, ValueError):  # it is only a cache
        return _STUDIES.validate_python(json.loads((folder / "study.json").read_bytes(), object_hook=with_tables))[0]
    return None
