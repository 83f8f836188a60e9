"""Pseudonyms in place of people's names, wherever a study has them: a manager's column, an agent's name."""

import re
import string
from collections import Counter
from dataclasses import replace
from typing import TYPE_CHECKING

import pandas as pd

from collab_utils._files import digest
from collab_utils._privacy.directory import known_as
from collab_utils._privacy.names import EMAIL, ID_COLUMNS, NAMESAKES, PRODUCTS, Names, heads_a_name, heads_a_role
from collab_utils._text import WORD, key, words

if TYPE_CHECKING:
    from collab_utils.study import Study

_POSSESSIVE = ("'s", "\u2019s")
_NO_NAME = re.compile(r"[\d\W_]*|\W*[a-z]{1,2}\W*")
_SAMPLED = 1_000  # rows that tell what a column holds
_LETTERS = 4  # in a pseudonym
_ANSWERS = {"yes", "no", "y", "n", "true", "false", "0", "1", "none", "unknown", "other", "self", "human", "ai"}
_PRODUCTS = {*PRODUCTS, *NAMESAKES}


class Pseudonyms:
    """Each name gets one pseudonym, the same in every notebook. Reversing it needs the study or the `salt`."""

    def __init__(self, study: "Study", salt: str = "") -> None:
        self._salt = salt or digest(study.sessions.head(100).to_csv())
        self._names = _names_in(study)
        self._finder = Names(_searchable(self._names, study))
        self._first_names = {
            key(name.split()[0]): person
            for name, person in self._names.items()
            if " " in name and name.replace(" ", "").isalpha()
        }

    def of(self, name: str) -> str:
        number = int(digest([self._salt, " ".join(words(name))]), 16)
        return "Person " + "".join(string.ascii_uppercase[number // 26**place % 26] for place in range(_LETTERS))

    def conceal(self, text: str, *, is_prose: bool = False) -> str:
        """Return a text with a pseudonym for each name and email address in it.

        In prose a name of one word counts only as it was typed. A first name counts only as in "Ann's prompt".
        """

        def owner(word: re.Match[str]) -> str:
            person = word.string.startswith(_POSSESSIVE, word.end()) and self._first_names.get(key(word[0]))
            is_name = key(word[0]) not in _PRODUCTS and (word[0].istitle() or not is_prose)
            return self.of(person) if person and is_name else word[0]

        text = EMAIL.sub(lambda email: self.of(self._finder.whose(email[0]) or email[0]), text)
        for start, end, name in reversed(list(self._finder.find(text, as_typed=is_prose))):
            text = text[:start] + self.of(self._finder.whose(name) or name) + text[end:]
        return WORD.sub(owner, text)

    def in_columns(self, study: "Study") -> "Study":
        """Return the study with pseudonyms in its columns of other people, such as each person's manager."""

        def concealed(table: pd.DataFrame) -> pd.DataFrame:
            headers = _role_columns(table) + self._columns_of_participants(table)
            return table.assign(**{header: self._distinct_pseudonyms(table[header]) for header in headers})

        # A manager's number is no measure.
        traits = study.traits.drop(columns=_role_columns(study.humans), errors="ignore")
        humans, sessions, tasks = map(concealed, (study.humans, study.sessions, study.tasks))
        return replace(study, humans=humans, sessions=sessions, tasks=tasks, traits=traits)

    def _columns_of_participants(self, table: pd.DataFrame) -> list[str]:
        """Return the columns that, under any header, hold mostly people. The row's own name and ids are kept."""
        headers = []
        for header in table.select_dtypes("str"):
            if header not in (*ID_COLUMNS, "conversation") and not heads_a_name(header):
                values = table[header].head(_SAMPLED).dropna().unique()
                people = [value for value in values if self._finder.whose(value) or EMAIL.fullmatch(value)]
                if len(people) > len(values) / 2 and not table[header].equals(table.get("human_id")):
                    headers.append(header)
        return headers

    def _distinct_pseudonyms(self, cells: pd.Series) -> pd.Series:
        """Replace each value with a pseudonym. No two get the same, or their groups would merge."""
        given, uses = {}, Counter[str]()
        for value in sorted(cells.dropna().unique()):
            name = self._names.get(value, value)
            pseudonym = name if name.casefold() in _ANSWERS else self.of(name)
            uses[pseudonym] += 1
            given[value] = pseudonym if uses[pseudonym] == 1 else f"{pseudonym}{uses[pseudonym]}"
        return cells.map(given)


def _names_in(study: "Study") -> dict[str, str]:
    """Return each name as it was typed, and whose it is."""
    columns = [
        table[header] for table in (study.humans, study.sessions, study.tasks) for header in _role_columns(table)
    ]
    graders = study.grades["grader_id"].astype("str")
    columns.append(graders[~graders.str.fullmatch("[a-z]+")])  # which leaves out a description, such as expert
    others = {name: name for cells in columns for name in cells.dropna().unique() if name.casefold() not in _ANSWERS}
    return others | {name: person for person, names in known_as(study).items() for name in names}


def _searchable(names: dict[str, str], study: "Study") -> dict[str, str]:
    """Add the mailboxes. A number is no name, and nor are two letters, or what an agent, task or judge is called."""
    mailboxes = {name.partition("@")[0]: person for name, person in names.items() if "@" in name}
    things = [*study.sessions["agent_id"].unique(), *study.tasks["task_id"]]
    things += [judge.model for judge in study.config.grading.judges]
    taken = _PRODUCTS | set(map(key, things))
    return {
        name: person
        for name, person in (mailboxes | names).items()
        if key(name) not in taken and not _NO_NAME.fullmatch(name.casefold())
    }


def _role_columns(table: pd.DataFrame) -> list[str]:
    """Return the columns whose values are people. A Manager column of only yes and no names nobody."""
    headers = filter(heads_a_role, table.select_dtypes("str"))
    return [header for header in headers if not set(table[header].dropna().str.casefold()) <= _ANSWERS]
