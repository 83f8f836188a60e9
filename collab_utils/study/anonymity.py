"""Pseudonyms in place of people's names, wherever in a study they stand: a manager's column, an agent's name."""

import re
import string
from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from collab_utils._files import digest
from collab_utils.study._sheets.headings import is_remarks
from collab_utils.study.model import Study
from collab_utils.study.names import heads_a_name, heads_a_role, known_as

_IDS = ("session_id", "human_id", "agent_id", "task_id")
_WORD = re.compile(r"(?:[^\W_]|[\u0300-\u036f])+")
EMAIL = re.compile(r"(?<![\w.+-])[\w.+-]{1,64}@(?:[\w-]+\.)+[^\W\d_]{2,}")
_POSSESSIVE = re.compile("['\u2019]s\\b")
_NO_NAME = re.compile(r"[\d ]*|[a-z]{1,2}")
_LONGEST = 8  # words in one name
_WORDS_IN_A_LABEL = 2  # under a header such as Feedback, "no hints" is a condition and no remark
_SAMPLED = 1_000  # rows that tell what a column holds
_LETTERS = 4  # in a pseudonym
_ANSWERS = {"yes", "no", "y", "n", "true", "false", "0", "1", "none", "unknown", "other", "self", "human", "ai"}
_PRODUCTS = {"alexa", "claude", "cody", "devin", "gemini", "gemma", "jules", "kimi", "manus", "siri"}


class Pseudonyms:
    """Each name gets one pseudonym, the same in every notebook. To work it out takes the study or the `salt`."""

    def __init__(self, study: Study, salt: str = "") -> None:
        self._salt = salt or digest(study.sessions.head(100).to_csv())
        self._names = _names_in(study)
        self._people = _by_spelling(self._names, study)
        full_names = [name for name in self._names if " " in name and name.replace(" ", "").isalpha()]
        self._first_names = {name.split()[0].casefold(): self._names[name] for name in full_names}
        longest = max((spelling.count(" ") + 1 for spelling in self._people), default=1)
        self._most_words = min(longest, _LONGEST)

    def of(self, name: str) -> str:
        number = int(digest([self._salt, _spelling(name)]), 16)
        return "Person " + "".join(string.ascii_uppercase[number // 26**place % 26] for place in range(_LETTERS))

    def conceal(self, text: str, *, is_prose: bool = False) -> str:
        """Return a text with a pseudonym for each name and email address in it.

        In prose a name of one word counts only as it was typed, so Mark does not take every mark with him.
        """
        text = EMAIL.sub(lambda email: self.of(self._people.get(_spelling(email[0]), email[0])), text)
        for start, end, person in reversed(list(self._mentions(text, is_prose))):
            text = text[:start] + self.of(person) + text[end:]
        return text

    def _mentions(self, text: str, is_prose: bool) -> Iterator[tuple[int, int, str]]:
        """Yield where each name starts and ends, and whose it is. The longest wins, so Ann Marie is not also Ann."""
        words, passed = list(_WORD.finditer(text)), 0
        for place, word in enumerate(words):
            if word.start() < passed:
                continue
            ends = [last.end() for last in words[place + 1 : place + self._most_words]]
            found = {word.end(): self._person_of_word(word, is_prose)}
            found |= {end: self._people.get(_spelling(text[word.start() : end])) for end in ends}
            if people := [(end, person) for end, person in found.items() if person]:
                passed, person = people[-1]
                yield word.start(), passed, person

    def _person_of_word(self, word: re.Match[str], is_prose: bool) -> str | None:
        """A first name counts only as in "Ann's prompt"."""
        spelling = word[0].casefold()
        if spelling in self._people and (not is_prose or word[0] in self._names):
            return self._people[spelling]
        is_owner = _POSSESSIVE.match(word.string, word.end()) and (not is_prose or word[0].istitle())
        return self._first_names.get(spelling) if is_owner and spelling not in _PRODUCTS else None

    def in_columns(self, study: Study) -> Study:
        """Return the study with pseudonyms in its columns of other people, such as each person's manager."""

        def concealed(table: pd.DataFrame) -> pd.DataFrame:
            columns = [*_role_columns(table), *self._columns_of_participants(table)]
            return table.assign(**{header: cells.map(self._for_each(cells)) for header, cells in columns})

        roles = [header for header, _ in _role_columns(study.humans)]
        traits = study.traits.drop(columns=roles, errors="ignore")  # a manager's number measures nothing
        humans, sessions, tasks = map(concealed, _tables(study))
        return replace(study, humans=humans, sessions=sessions, tasks=tasks, traits=traits)

    def _columns_of_participants(self, table: pd.DataFrame) -> Iterator[tuple[str, pd.Series]]:
        """Yield the columns that, under any header, hold mostly people. A row's own name stays for its reader."""
        for header, cells in table.select_dtypes("str").items():
            if header not in (*_IDS, "conversation") and not heads_a_name(str(header)):
                values = cells.head(_SAMPLED).dropna().unique()
                people = [value for value in values if _spelling(value) in self._people or EMAIL.fullmatch(value)]
                if len(people) > len(values) / 2 and not cells.equals(table.get("human_id")):
                    yield str(header), cells

    def _for_each(self, cells: pd.Series) -> dict[str, str]:
        """No two values may get one pseudonym, or their groups would merge."""
        values = pd.Series(sorted(cells.dropna().unique()), dtype="str")
        people = [self._names.get(name, name) for name in values.tolist()]
        given = pd.Series([name if name.casefold() in _ANSWERS else self.of(name) for name in people], dtype="str")
        repeat = given.groupby(given).cumcount()
        return dict(zip(values, given.where(repeat == 0, given + (repeat + 1).astype("str")), strict=True))


def attributes(study: Study, id_column: str) -> pd.DataFrame:
    """Return the table of people, tasks or sessions by its id, without the remarks in free text."""
    table = {"human_id": study.humans, "task_id": study.tasks, "session_id": study.sessions}[id_column]
    remarks = [header for header in table.select_dtypes("str") if is_remarks(header)]
    free_text = [header for header in remarks if table[header].str.split().str.len().max() > _WORDS_IN_A_LABEL]
    return table.drop(columns=free_text).set_index(id_column)


def _names_in(study: Study) -> dict[str, str]:
    """Return each name as it was typed, and whose it is."""
    columns = [cells for table in _tables(study) for _, cells in _role_columns(table)]
    graders = study.grades["grader_id"].astype("str")
    columns.append(graders[~graders.str.fullmatch("[a-z]+")])  # which leaves out a kind of grader, such as expert
    others = {name: name for cells in columns for name in cells.dropna().unique() if name.casefold() not in _ANSWERS}
    return others | {name: person for person, names in known_as(study).items() for name in names}


def _by_spelling(names: dict[str, str], study: Study) -> dict[str, str]:
    """A number is no name, and nor are two letters, or what an agent, a task or a judge is called."""
    mailboxes = {name.partition("@")[0]: person for name, person in names.items() if "@" in name}
    people = {_spelling(name): person for name, person in (mailboxes | names).items()}
    things = [*study.sessions["agent_id"].unique(), *study.tasks["task_id"]]
    things += [judge.model for judge in study.config.grading.judges]
    taken = _PRODUCTS | set(map(_spelling, things))
    return {
        spelling: person
        for spelling, person in people.items()
        if spelling not in taken and not _NO_NAME.fullmatch(spelling)
    }


def _spelling(name: str) -> str:
    folded = name.casefold()
    return folded if folded.isalnum() else " ".join(_WORD.findall(folded))


def _tables(study: Study) -> tuple[pd.DataFrame, ...]:
    return study.humans, study.sessions, study.tasks


def _role_columns(table: pd.DataFrame) -> Iterator[tuple[str, pd.Series]]:
    """Yield the columns whose values are people. One that says only yes or no tells who is a manager, not whose."""
    for header in table.columns.difference(list(_IDS), sort=False):
        cells = table[header]
        if heads_a_role(header) and cells.dtype == "str" and not set(cells.dropna().str.casefold()) <= _ANSWERS:
            yield header, cells
