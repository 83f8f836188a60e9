"""The proposal: a table with a row for each upload, which the user edits."""

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from collab_utils.study import Study, headers
from collab_utils.study.findings import quoted
from collab_utils.study.tables import read_table, write_csv

ACTIONS = ("copy", "replace", "skip", "done")
_COLUMNS = ("file", "session_id", "to", "action", "note", "sha256")


@dataclass
class Upload:
    file: str  # within the folder of uploads
    session_id: str = ""
    to: str = ""  # within the session's folder
    action: str = "skip"
    note: str = ""  # never names another session or its files, which must be able to go without a trace
    sha256: str = ""
    row: int = 0
    others: dict[str, str] = field(default_factory=dict)  # the columns that the user added

    @property
    def is_log(self) -> bool:
        return self.to.startswith("log.")

    def hold(self, note: str) -> None:
        self.action, self.note = "skip", note


def proposal_path(study: Study) -> Path:
    """In a folder of its own, since a change at the study's top level makes its results stale."""
    return study.file("uploads", "proposal.csv")


def read_proposal(study: Study) -> list[Upload]:
    if not (path := proposal_path(study)).is_file():
        return []
    table = read_table(path, {name: name for name in _COLUMNS})
    table.require("file", "action", *(name for name in ("session_id", "to", "sha256") if name not in table.cells))
    table.unique("file")
    uploads = []
    for row, cells in table.cells.fillna("").to_dict("index").items():
        file = cells.pop("file")  # a file's name may begin with a space
        upload = Upload(file, **{name: cells.pop(name, "").strip() for name in _COLUMNS[1:]}, row=row, others=cells)
        action = headers.key(upload.action)
        if action not in ACTIONS:
            raise table.fault(row, f"action is {quoted(upload.action)}", "Write copy, replace or skip.")
        uploads.append(dataclasses.replace(upload, action=action, to=upload.to.replace("\\", "/")))
    return uploads


def write_proposal(study: Study, uploads: Iterable[Upload]) -> None:
    rows = [{name: getattr(upload, name) for name in _COLUMNS} | upload.others for upload in uploads]
    write_csv(pd.DataFrame(rows, columns=None if rows else _COLUMNS), proposal_path(study))
