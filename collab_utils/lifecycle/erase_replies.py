"""The stored replies about a person's work and logs, under whichever rubric, prompt or judge they were asked."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import ValidationError

from collab_utils._errors import InputError
from collab_utils._files import as_json, shown, write_atomic
from collab_utils._reading import Reader, session_logs
from collab_utils.grading.behaviours import behaviour_questions
from collab_utils.grading.judge_questions import deliverables, judge_questions, runs_of
from collab_utils.grading.rubric_writing import read_rubrics
from collab_utils.grading.store import Record
from collab_utils.lifecycle.leaver import Leaver
from collab_utils.lifecycle.step import Step, remove
from collab_utils.study import Study

_KINDS = ("judgements", "behaviours")  # the others are about tasks and rubrics


@dataclass
class Replies:
    own: list[Path] = field(default_factory=list)
    shared: dict[Path, list[str]] = field(default_factory=dict)  # each with the sessions that it will still name
    untraceable: int = 0
    files: set[str] = field(default_factory=set)  # the hashes of what `own` were about

    def steps(self) -> Iterator[Step]:
        if self.own:
            yield Step(f"replies about their work and logs: {len(self.own):,}", lambda: remove(self.own))
        if self.shared:
            yield Step(
                f"their sessions' ids in replies that others share, which stay: {len(self.shared):,}", self._edit
            )

    def _edit(self) -> None:
        for path, sessions in self.shared.items():
            write_atomic(path, as_json(json.loads(path.read_bytes()) | {"sessions": sessions}), durable=True)


def find_replies(leaver: Leaver, own_files: set[str]) -> Replies:
    """A reply is traced by its sessions, by its files, or by its key where that can still be computed."""
    found = Replies()
    paths = sorted(path for kind in _KINDS for path in leaver.after.file("replies", kind).glob("[0-9a-f]*.json"))
    if not paths:
        return found
    askers, remaining_work = _askers(leaver.before), _work(leaver.after)
    for path in paths:
        record = _read(path)
        sessions = {*record.sessions, *askers.get(record.key, ())}
        about_their_files = bool(record.files) and own_files.issuperset(record.files)
        if not about_their_files and not any(map(leaver.owns, sessions)):
            found.untraceable += not sessions and not record.files
        elif any(map(leaver.remains, sessions)) or frozenset(record.files) in remaining_work:
            if (others := [id for id in record.sessions if not leaver.owns(id)]) != record.sessions:
                found.shared[path] = others
        else:
            found.own.append(path)
            found.files.update(record.files)
    return found


def _askers(study: Study) -> dict[str, list[str]]:
    """Return the sessions that need each key today."""
    reader, askers = Reader(), dict[str, list[str]]()
    asked = list(behaviour_questions(study, reader).values())
    for kind in ("generated", "official"):
        asked += judge_questions(study, reader, read_rubrics(study, only=kind)).values()
    for question in (question for questions in asked for question in questions):
        askers.setdefault(question.key, []).extend(question.sessions)
    return askers


def _work(study: Study) -> set[frozenset[str]]:
    """Return the hashes of each session's work, and of each log that is one session's conversation and no more."""
    handed_in = (deliverables(study, id).hashes for id in study.with_folders(runs_of(study))["session_id"])
    logs = {frozenset([log.hash]) for log in session_logs(study).values() if log.conversation is None}
    return logs | {frozenset(hash for _, hash in files) for files in handed_in if files}


def _read(path: Path) -> Record:
    try:
        return Record.model_validate_json(path.read_bytes())
    except ValidationError:
        problem = f"{shown(path)} is not a readable reply, so there is no telling whose it is"
        raise InputError(f"{problem}. Nothing was erased.\nRestore it from a backup, or delete it.") from None
