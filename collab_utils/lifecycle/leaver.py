"""Who is withdrawing, and how to tell what is theirs."""

from pathlib import Path
from typing import Any

from collab_utils._errors import InputError, did_you_mean
from collab_utils._files import shown
from collab_utils.study import load_study
from collab_utils.study.assembly import assemble
from collab_utils.study.findings import Findings, quoted
from collab_utils.study.folders import folders_in
from collab_utils.study.ids import fold, folder_name
from collab_utils.study.names import Directory, keys, known_as
from collab_utils.study.reader import Reader
from collab_utils.study.withdrawn import Withdrawn, read_withdrawn


class Leaver:
    """A study with and without one person.

    What is theirs is told by `record`, the hashes that the study will keep, and never by the rows. So a second
    attempt finds what the first left, however far that got.
    """

    def __init__(self, path: Path, person: str, overrides: dict[str, Any]) -> None:
        try:
            self.before = load_study(path, **overrides)
        except InputError as error:
            raise InputError(
                f"{error}\n\nNothing was erased: rows can be told apart only in a study that reads."
            ) from None
        self.names = next((v for id, v in known_as(self.before).items() if fold(id) == fold(person)), {person})
        self.earlier = read_withdrawn(self.before.path)
        self.record = self._with_person(person)
        reader = Reader(self.before.path, self.before.config, Findings(self.before.path), self.record)
        self.after = assemble(reader)
        if self.after.sessions.empty:
            raise InputError(f"Nobody else has a session in {shown(path)}. Delete the study and its results instead.")
        self.aliases_in_use = reader.aliases_met
        self.directory = Directory(self.after)
        self._remaining = {spelling for id in self.directory.runs["session_id"] for spelling in _spellings(id)}

    def remains(self, session: str) -> bool:
        """Say whether a session, given by its id or its folder's name, is someone else's."""
        return fold(session) in self._remaining

    def owns(self, session: str) -> bool:
        """Say whether a session is theirs. One that the table no longer lists is theirs if its id names them."""
        return not self.remains(session) and (self.record.has("session", session) or self.is_named_in(session))

    def is_named_in(self, text: str) -> bool:
        return self.directory.names_a_stranger(text, lambda name: self.record.has("name", name))

    def folders(self) -> list[Path]:
        parent = self.after.file("sessions")
        return [parent / name for name in folders_in(parent).values() if self.owns(name)]

    def _with_person(self, person: str) -> Withdrawn:
        """Return the record with the person added. Someone who has only answered a survey counts too."""
        study = self.before
        rows = [source.rows.dropna(subset="human_id") for source in study.sources.values()]
        own = [table[table["human_id"].map(fold).eq(fold(person))] for table in rows]
        if not any(map(len, own)) and not self.earlier.has("person", person):
            hint = did_you_mean(person, study.humans["human_id"])
            raise InputError(f"{shown(study.path)} has nobody with the human_id {quoted(person)}.{hint}")
        others = study.sessions.loc[study.sessions["human_id"].map(fold).ne(fold(person)), "session_id"]
        sessions = {id for table in own for id in table["session_id"].dropna()} - set(others)
        return (
            self.earlier.adding("person", [person])
            .adding("session", (spelling for id in sessions for spelling in _spellings(id)))
            .adding("name", (key for name in self.names for key in keys(name, "human_id")))
            .adding("name", (key for id in sessions for key in keys(id, "session_id")))
        )


def _spellings(session_id: str) -> set[str]:
    return {fold(session_id), fold(folder_name(session_id))}
