"""Who is withdrawing, and what in a study is theirs: rows, uploads, aliases and stored replies."""

import functools
import json
import re
import tomllib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from difflib import SequenceMatcher
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import tomli_w
from pydantic import ValidationError

from collab_utils._commands.proposal import Upload, read_proposal, write_proposal
from collab_utils._errors import InputError, did_you_mean
from collab_utils._files import as_json, remove_file, shown, write_atomic
from collab_utils._privacy.directory import Directory, known_as
from collab_utils._privacy.names import Names, ascii_letters, is_distinctive, keys, mentions
from collab_utils._privacy.withdrawn import Withdrawn, read_withdrawn
from collab_utils._reading import Reader, session_logs
from collab_utils._text import decode, key
from collab_utils.grading.behaviours import behaviour_questions
from collab_utils.grading.judging import deliverables, judge_questions
from collab_utils.grading.rubrics import read_rubrics
from collab_utils.grading.store import Record
from collab_utils.study import Study
from collab_utils.study._sheets.checks import may_be_one_person
from collab_utils.study.answers import answers_path, write_answers
from collab_utils.study.config import read_toml
from collab_utils.study.findings import quoted
from collab_utils.study.ids import fold, folder_keys
from collab_utils.study.loading import load_whole, whole_study
from collab_utils.study.model import folders_in

_ALIKE = 0.85  # the share of letters from which two names may differ by a typing error
_ABOUT_WORK = ("judgements", "probes", "behaviours")  # folders of replies. The others are about tasks and rubrics


class Step(NamedTuple):
    """One part of an erasure, which is shown before it is done."""

    what: str  # empty for a step that erases nothing
    do: Callable[[], object]


def remove(paths: Iterable[Path]) -> None:
    """Delete files and folders. A link is deleted, and never what it leads to."""
    for path in paths:
        if path.is_dir() and path.resolve() == path.parent.resolve() / path.name:  # so no link, nor a Windows junction
            remove(list(path.iterdir()))
            path.rmdir()
        else:
            remove_file(path)


def erasing(what: str, items: Collection[Any], erase: Callable[[Any], object] = remove) -> Iterator[Step]:
    """Yield a step that counts the items and passes them to `erase`, unless there are none."""
    if items:
        yield Step(f"{what}: {len(items):,}", lambda: erase(items))


class Leaver:
    """A study with and without one person.

    What is theirs is looked up in `record`, the hashes that the study will keep, and not in their rows, which may be
    gone already. So a second attempt finds what an interrupted one left.
    """

    def __init__(self, path: Path, person: str, overrides: Mapping[str, Any]) -> None:
        try:
            self.before = load_whole(path, overrides)
        except InputError as error:
            raise InputError(
                f"{error}\n\nNothing was erased: the study must load before their rows can be found."
            ) from None
        if self.before.config.row_per_person:
            raise InputError(
                f"No column of {shown(path)} names the people, so nobody can be kept out by name. Nothing was erased.\n"
                "Add a column of ids, or delete their row and run the study again."
            )
        self.person = person
        self.names = next((v for id, v in known_as(self.before).items() if fold(id) == fold(person)), {person})
        self.earlier = read_withdrawn(self.before.path)
        self.record = self._with_person(person)
        self.after = whole_study(self.before.path, overrides, self.record)
        if self.after.sessions.empty:
            raise InputError(f"Nobody else has a session in {shown(path)}. Delete the study and its results instead.")
        self.directory = Directory(self.after)
        # Longer names are searched for too, as nobody's, so that Ann Marie, who stays, is not taken for Ann.
        own = {name: person for name in self.names if is_distinctive(name)}
        others = (name for names in self.directory.people.values() for name in names)
        self._finder = Names({name: "" for name in others if any(key(each) in key(name) for each in own)} | own)
        self._letters = set(map(ascii_letters, own))
        self._remaining = _spellings(self.directory.runs["session_id"])

    @functools.cached_property
    def remaining_work(self) -> set[frozenset[str]]:
        """The hashes of each other session's work, and of each log that is one such session's conversation alone."""
        study = self.after
        ids = study.with_folders(self.directory.runs)["session_id"]
        work = {frozenset(hash for _, hash in form) for id in ids for form in deliverables(study, id).forms() if form}
        whole_logs = [log for log in session_logs(study).values() if log.conversation is None]
        return work | {frozenset([hash]) for log in whole_logs for hash in log.digests}

    def remains(self, session: str) -> bool:
        """Say whether a session, given by its id or its folder's name, is someone else's."""
        return fold(session) in self._remaining

    def owns(self, session: str) -> bool:
        """Say whether a session is theirs. One that the table no longer lists is theirs if its id names them."""
        return not self.remains(session) and (self.record.has("session", session) or self.is_named_in(session))

    def is_called(self, cell: str) -> bool:
        """Say whether a cell is their id, or else their name or email and nobody else's."""
        if self.record.has("person", cell):
            return True
        return self.record.has("name", key(cell)) and key(cell) not in self.directory.meanings

    def is_someone_else(self, cell: str) -> bool:
        return any(role == "human_id" for role, _ in self.directory.meanings.get(key(cell), ()))

    def is_named_in(self, text: str) -> bool:
        return self.directory.names_a_leaver(text, self.record)

    def is_mentioned_in(self, text: str, *, as_typed: bool = False) -> bool:
        """Say whether running text has a name of theirs. One that is a number, or very short, is not looked for."""
        if not any(map(ascii_letters(text).__contains__, self._letters)):  # a quick test that rules out most files
            return False
        return any(self._finder.whose(mention.typed) for mention in self._finder.find(text, as_typed=as_typed))

    def without_them(self, settings: Any) -> Any:
        """Return settings less the values that name them, such as a row's label, and less the aliases that do."""
        if isinstance(settings, list):
            return [each for each in settings if not self.is_named_in(str(each))]
        if not isinstance(settings, dict):
            return settings
        rest = {name: self.without_them(each) for name, each in settings.items()}
        if isinstance(aliases := rest.get("aliases"), dict):
            rest["aliases"] = {other: agent for other, agent in aliases.items() if not self.owns_alias(other)}
        return {name: each for name, each in rest.items() if each not in ([], {}) or each == settings[name]}

    def owns_alias(self, alias: str) -> bool:
        """An alias such as "Ann's Claude" is theirs, unless someone else's row needs it."""
        return alias not in self.after.aliases_used and any(mentions(alias, lambda key: self.record.has("name", key)))

    def owns_upload(self, upload: Upload, own_files: set[str]) -> bool:
        same_bytes = upload.sha256 in own_files or self.record.has("file", upload.sha256)
        is_theirs = same_bytes or self.owns(upload.session_id) or self.is_named_in(upload.file)
        return is_theirs and not self.remains(upload.session_id)

    def near_duplicates(self) -> dict[Path, list[str]]:
        """Return each table's ids that may be them under another spelling. Only the user can tell."""

        @functools.cache
        def is_near(id: str) -> bool:
            return any(
                may_be_one_person(id, name)
                or (not re.search(r"\d", name) and SequenceMatcher(None, key(id), key(name)).ratio() > _ALIKE)
                for name in self.names
            )

        found: dict[Path, list[str]] = {}
        for source in self.after.sources.values():
            if ids := list(filter(is_near, source.rows["human_id"].dropna().unique())):
                found[source.path] = sorted({*ids, *found.get(source.path, [])})
        return found

    def folders(self) -> list[Path]:
        parent = self.after.file("sessions")
        return [parent / name for name in folders_in(parent).values() if self.owns(name)]

    def _with_person(self, person: str) -> Withdrawn:
        """Return the record with the person added. Someone who has only answered a survey counts too."""
        study = self.before
        rows = pd.concat([source.rows for source in study.sources.values()]).dropna(subset="human_id")
        own = rows[rows["human_id"].map(fold).eq(fold(person))]
        if own.empty and not self.earlier.has("person", person):
            hint = did_you_mean(person, study.humans["human_id"])
            raise InputError(f"{shown(study.path)} has nobody with the human_id {quoted(person)}.{hint}")
        others = study.sessions.loc[study.sessions["human_id"].map(fold).ne(fold(person)), "session_id"]
        sessions = set(own["session_id"].dropna()) - set(others)
        return (
            self.earlier.adding("person", [person])
            .adding("session", _spellings(sessions))
            .adding("name", (each for name in self.names for each in keys(name, "human_id")))
            .adding("name", (each for id in sessions for each in keys(id, "session_id")))
        )


def _spellings(session_ids: Iterable[str]) -> set[str]:
    """Return the folded ids of sessions, and the names that their folders may have."""
    return {spelling for id in session_ids for spelling in (fold(id), *folder_keys(id))}


def erase_uploads(study: Study, uploads: list[Upload]) -> None:
    write_proposal(study, [upload for upload in read_proposal(study) if upload not in uploads])


def setting_steps(leaver: Leaver) -> Iterator[Step]:
    path = leaver.after.file("study.toml")
    aliases = list(filter(leaver.owns_alias, read_toml(path).get("aliases", {})))
    yield from erasing(f"aliases in {shown(path)}", aliases, functools.partial(_erase_aliases, path))
    path = answers_path(leaver.after.path)
    if (answers := leaver.without_them(read_toml(path))) != read_toml(path):
        yield Step(f"answers that name them in {shown(path)}", lambda: write_answers(path, answers))


def _erase_aliases(path: Path, aliases: list[str]) -> None:
    """Take out their lines, so that the user's comments stay. If that is not enough, write the settings anew."""
    text = decode(path.read_bytes())
    wanted = tomllib.loads(text)
    for alias in aliases:
        wanted["aliases"].pop(alias, None)
    lines = text.splitlines(keepends=True)
    edited = "".join(line for line in lines if line.partition("=")[0].strip().strip("\"'") not in aliases)
    write_atomic(path, edited if tomllib.loads(edited) == wanted else tomli_w.dumps(wanted), durable=True)


class Replies(NamedTuple):
    own: list[Path]
    shared: dict[Path, list[str]]  # each with the sessions that it will still name
    untraceable: list[Path]
    files: set[str]  # the hashes of what `own` were about


def edit_shared(replies: dict[Path, list[str]]) -> None:
    for path, sessions in replies.items():
        write_atomic(path, as_json(json.loads(path.read_bytes()) | {"sessions": sessions}), durable=True)


def find_replies(leaver: Leaver, own_files: set[str]) -> Replies:
    """A reply is traced by its sessions, by its files, or by its key where that can still be computed."""
    found = Replies([], {}, [], set())
    paths = sorted(path for name in _ABOUT_WORK for path in leaver.after.file("replies", name).glob("[0-9a-f]*.json"))
    if not paths:
        return found
    sessions_by_key = _sessions_by_key(leaver.before)
    for path in paths:
        try:
            record = Record.model_validate_json(path.read_bytes())
        except ValidationError:
            raise InputError(
                f"{shown(path)} is not a readable reply, so its owner is unknown. Nothing was erased.\n"
                "Restore it from a backup, or delete it."
            ) from None
        sessions = {*record.sessions, *sessions_by_key.get(record.key, ())}
        about_their_files = bool(record.files) and own_files.issuperset(record.files)
        if not about_their_files and not any(map(leaver.owns, sessions)):
            if not sessions and not record.files:
                found.untraceable.append(path)
        elif any(map(leaver.remains, sessions)) or frozenset(record.files) in leaver.remaining_work:
            if (others := [id for id in record.sessions if not leaver.owns(id)]) != record.sessions:
                found.shared[path] = others
        else:
            found.own.append(path)
            found.files.update(record.files)
    return found


def _sessions_by_key(study: Study) -> dict[str, list[str]]:
    """Return the sessions that would be graded or coded by the reply with each key."""
    reader, sessions = Reader(), dict[str, list[str]]()
    asked = list(behaviour_questions(study, reader).values())
    for origin in ("generated", "official"):
        asked += judge_questions(study, reader, read_rubrics(study, only=origin)).values()
    for question in chain(*asked):
        for each in question.keys():  # noqa: SIM118  It is no dictionary.
            sessions.setdefault(each, []).extend(question.sessions)
    return sessions
