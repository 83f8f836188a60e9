"""A study's people, sessions, agents and tasks, under every name that may stand for them."""

from typing import TYPE_CHECKING

import pandas as pd

from collab_utils._privacy.names import ID_COLUMNS, heads_a_name, keys, mentions
from collab_utils._privacy.withdrawn import Withdrawn
from collab_utils._text import key

if TYPE_CHECKING:
    from collab_utils.study import Study


def known_as(study: "Study") -> dict[str, set[str]]:
    """Return each person's id, with any name and email address that the study's tables give for them."""
    names = {person: {person} for person in study.humans["human_id"]}
    for table in (study.humans, study.sessions):
        for column in filter(heads_a_name, table):
            for person, name in table[["human_id", column]].dropna().to_numpy():
                names[person].add(name)
    return names


class Directory:
    """A study's sessions, people, agents and tasks, by every key that stands for one."""

    def __init__(self, study: "Study") -> None:
        self.runs = pd.concat([study.sessions, study.solo], ignore_index=True)[list(ID_COLUMNS)]
        self.people = known_as(study)
        spellings = [("human_id", person, name) for person, names in self.people.items() for name in names]
        spellings += [("agent_id", agent, other) for other, agent in study.config.aliases.items()]
        spellings += [(role, id, id) for role in ID_COLUMNS for id in self.runs[role].dropna().unique()]
        self.meanings: dict[str, set[tuple[str, str]]] = {}
        for role, id, spelling in spellings:
            for each in keys(spelling, role):
                self.meanings.setdefault(each, set()).add((role, id))

    def named(self, text: str) -> dict[str, set[str]]:
        """Return the ids that a text mentions, under session_id, human_id, agent_id and task_id."""
        known = mentions(text, self.meanings.__contains__)
        found = [meaning for each in known for meaning in self.meanings[key(each.typed)]]
        return {role: {id for its_role, id in found if its_role == role} for role in ID_COLUMNS}

    def names_a_leaver(self, text: str, withdrawn: Withdrawn) -> bool:
        """Say whether the first person or session in a text has withdrawn, and is unknown to the study.

        The first decides, so `bob/may budget.xlsx` stays Bob's when May has left.
        """
        for mention in mentions(text, lambda each: each in self.meanings or withdrawn.has("name", each)):
            if not (meanings := self.meanings.get(key(mention.typed))):
                return True
            if any(role in ("human_id", "session_id") for role, _ in meanings):
                break
        return False
