"""The settings that stay with a run: choices of analysis, and any answers that it has in place of the saved ones."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from collab_utils._errors import InputError
from collab_utils._files import as_json, digest, read_json, relative, write_atomic
from collab_utils.study.answers import answers_path, read_stated, updated
from collab_utils.study.config import CHOICES, SETTINGS, overridden
from collab_utils.study.findings import listed
from collab_utils.study.loading import check_study

Settings = dict[str, Any]
_LAST_CELL = "figures/.settings"


class Given(BaseModel):
    """What lies over study.toml and the saved answers."""

    flags: Settings = {}  # from commands
    cell: Settings = {}  # SETTINGS in notebook 01. These win, and a None among them takes a setting back
    answers: Settings | None = None  # in place of the saved ones: after --fresh, or where they could not be saved

    @property
    def overrides(self) -> Settings:
        """The keywords for `check_study`."""
        taken_back = {name: None for name, value in self.cell.items() if value is None}
        held = {} if self.answers is None else {"answers": self.answers}
        return overridden(self.flags, self.cell) | taken_back | held

    @property
    def facts(self) -> Settings:
        return {name: value for name, value in self.overrides.items() if name in SETTINGS and name not in CHOICES}

    def choices(self, answers: Settings | None = None) -> "Given":
        """Return the choices alone, with these answers in place of the saved ones."""
        flags, cell = ({name: each[name] for name in CHOICES if name in each} for each in (self.flags, self.cell))
        return Given(flags=flags, cell=cell, answers=answers)

    def next(self, flags: Settings, cell: Settings) -> "Given":
        """Return these with new flags over them, and with `cell` in place of the last SETTINGS."""
        cell = {name: value for name, value in cell.items() if name not in flags}
        earlier = {name: value for name, value in self.flags.items() if name not in cell}
        return Given(flags=earlier | flags, cell=cell, answers=self.answers)


def from_manifest(study: Path, settings: Settings) -> Given:
    """Read what a results folder remembers. Release 0.2.0 kept the answers there too, with the headers of that time."""
    given = Given(**settings)
    if not given.facts or answers_path(study).exists():
        return given.choices(given.answers)
    stated, then = read_stated(study), settings.get("in_file", {})
    facts = {name: value for name, value in given.facts.items() if stated.get(name) == then.get(name)}
    headers = settings.get("headers", {})
    if not all(headers.values()) and (draft := check_study(study, **facts).draft):  # as for a column for each agent
        headers = {role: header or draft.headers.get(role, "") for role, header in headers.items()}
    return given.choices(updated({}, facts, headers))


def claim_cell(root: Path, study: Path, settings: Mapping[str, Any], *, confirmed: bool) -> bool:
    """Note that SETTINGS are now this study's, and say whether the cell was on this study already.

    Entries that were typed for another study are refused, unless the cell has `confirmed` that they are for this one.
    Only hashes of them are kept.
    """
    path = root / _LAST_CELL
    last = read_json(path) or {"study": None, "entries": []}
    entries = {name: digest([name, value]) for name, value in settings.items() if value is not None}
    this = relative(study, root)
    left_over = [name for name, entry in entries.items() if entry in last["entries"]]
    if last["study"] != this and left_over and not confirmed:
        raise InputError(
            f"SETTINGS in notebook 01 still has {listed(left_over, 30)}, as given for {last['study']}.\n"
            "Delete those entries: that study remembers them. "
            f'If they are meant for {this} too, add "study": {json.dumps(this, ensure_ascii=False)} to SETTINGS.'
        )
    write_atomic(path, as_json({"study": this, "entries": sorted(entries.values())}))
    return last["study"] == this
