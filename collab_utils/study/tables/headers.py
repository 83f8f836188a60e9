"""Where in a file the table is, which of its rows are not data, and which of its columns is which of ours."""

import re
from collections.abc import Iterable, Mapping, Set
from functools import cache
from itertools import compress

import pandas as pd

from collab_utils import _text
from collab_utils.study.tables.grid import Grid

# For each of our columns, the headers that mean it, and those that do only if none of the former is there.
_SYNONYMS = {
    "session_id": ("session, run, trial id, conversation id", ""),
    "human_id": (
        "human, participant, person, user, subject, worker, employee, tester, student, respondent, pid, prolific pid",
        "name, full name, who, email, email address, team member",
    ),
    "agent_id": ("agent, tool, ai, ai tool, ai agent, assistant, ai assistant", "model, ai model, llm, system"),
    "task_id": ("task", "problem, assignment, scenario"),
    "grader_id": ("grader, rater, judge, reviewer, annotator, marker", ""),
    "score": ("score, grade, rating, mark, points, final score, overall score, total score", "quality, result"),
    "started_at": ("started, start time, start date, session date", "date, timestamp, date time"),
    "duration_min": ("duration minutes, duration mins, duration in minutes, minutes, time min, time minutes", ""),
    "occupation": ("job, job title, profession", ""),
    "sector": ("naics sector, industry", "naics, naics code"),
    "source": ("", ""),
    "onet_code": ("onet, onet soc, onet soc code, soc code", ""),
    "experience_years": ("years of experience, years experience, years of work experience", ""),
}
_ID_ENDINGS = ("", "id", "name", "code", "number", "no", "used")
BRACKETS = re.compile(r"\s*[(\[].*[)\]]$")  # as in "Score (0-100)"
ROLES = tuple(_SYNONYMS)
_DERIVED = re.compile("summar|pivot|chart|overview|totals|average|stat(istic)?s")  # in a sheet's name
_UNIT = re.compile(r"[(\[].*[)\]]|%|min(ute)?s?|sec(ond)?s?|hours|points|pts|years|:?-+:?")  # dashes: of Markdown


def key(header: str) -> str:
    """Return what is the same for every way of writing a header. One such as # is only itself."""
    return "".join(_text.words(header)) or header


def bare(header: str) -> str:
    """Return a header without the brackets at its end."""
    return BRACKETS.sub("", header[:200])


def vocabulary(roles: Iterable[str], named: Mapping[str, str]) -> set[str]:
    """Return the keys of all the headers that would be recognised."""
    return {word for role in roles for tier in _tiers(role) for word in tier} | set(map(key, named.values()))


def matching(wanted: str, headers: Iterable[str]) -> list[str]:
    """Return the headers that a setting names: exactly, or failing that in another case or punctuation."""
    headers, wanted = list(headers), " ".join(wanted.split())
    return [wanted] if wanted in headers else [header for header in headers if key(header) == key(wanted)]


def is_in(header: str, names: Iterable[str]) -> bool:
    return key(header) in map(key, names)


def candidates(role: str, headers: Iterable[str]) -> list[str]:
    """Return the headers that are the best guess at a role. More than one means that the user must choose."""
    keys = {header: key(header) for header in headers}
    for tier in _tiers(role):
        if found := [header for header in keys if keys[header] in tier]:
            return found
        if role == "score":  # with no exact match, "Score (0-100)" will do
            keys = {header: key(bare(header)) for header in keys}
    return []


@cache
def _tiers(role: str) -> list[set[str]]:
    likely, possible = ({key(word) for word in words.split(", ") if word} for words in _SYNONYMS.get(role, ("", "")))
    if role.endswith("_id"):
        ids = {word + "id" for word in likely}  # "Participant ID" comes before "Participant name"
        others = ({word + end for word in tier for end in _ID_ENDINGS} for tier in (likely, possible))
        return [{key(role)}, ids, *others]
    return [{key(role)}, likely, possible]


def recognised(row: list[str], known: Set[str]) -> int:
    return len({key(cell) for cell in row if cell} & known)


def header_row(grid: Grid, known: Set[str]) -> int:
    """Return the first row with the most known headers. In a tie, one that spans the table wins over a short title."""
    head = grid.head()
    hits = {number: recognised(row, known) for number, row in head.items()}
    widths = {number: sum(map(bool, row)) for number, row in head.items()}
    last_column = max((position for row in head.values() for position, cell in enumerate(row) if cell), default=0)

    def stands_out(number: int) -> bool:
        """A row of data may hold a known word too, such as "Student", so a header needs more than that."""
        wider = all(widths[above] < widths[number] for above in head if above < number)
        wordy = not any(cell[:1].isdigit() for cell in head[number])
        after_gap = number - 1 not in head
        return wider or (wordy and hits[number] >= (1 if after_gap else 2))

    def merit(number: int) -> tuple[int, bool]:
        return hits[number], widths[number] > max(widths.values()) / 2 or head[number][last_column] != ""

    return max(filter(stands_out, head), key=merit)


def joined_header(grid: Grid, number: int) -> tuple[int, list[str]]:
    """Return the header's last row and its names. Where a heading spans columns, a second row tells them apart."""
    head = grid.head()
    filled = list(filter(None, head[number]))
    if len(set(filled)) < len(filled):
        for top in (number, number - 1):
            pairs = list(zip(head.get(top, []), head.get(top + 1, []), strict=False))
            split = [(upper, lower) for upper, lower in pairs if upper and lower and upper != lower]
            tells_apart = len(split) > 1 and len(set(split)) == len(split)
            # In a header, unlike a row of data, some column has only one name.
            is_header = len(split) < len(pairs) and not any(lower[0].isdigit() for _, lower in split)
            if tells_apart and is_header:
                telling = [len(set(parts)) > 1 for parts in zip(*split, strict=True)]
                return top + 1, [" ".join(compress(p, telling)) if p in split else p[0] or p[1] for p in pairs]
    return number, head[number]


def likeliest_sheets(tops: dict[str, Grid], known: Set[str], needed: Set[str]) -> list[str]:
    """Return the sheets that have a `needed` header and the most `known` ones, of which three are enough."""
    merits = {}
    for name, top in tops.items():
        if rows := top.head().values():
            hits, has_needed = max((recognised(row, known), recognised(row, needed) > 0) for row in rows)
            merits[name] = has_needed, hits >= 3, not _DERIVED.search(name.lower()), min(3, hits)
    return [name for name in merits if merits[name] == max(merits.values())]


def units_row(cells: pd.DataFrame) -> dict[str, str]:
    """Return the first row by header, if it holds only units."""
    first = cells.iloc[0].dropna().to_dict() if len(cells) else {}
    return first if all(_UNIT.fullmatch(cell.strip()) for cell in first.values()) else {}


def pasted_rows(cells: pd.DataFrame) -> dict[str, pd.Index]:
    """Return the rows that pasting leaves behind: the headers of files joined end to end, and Markdown's last line."""
    repeats, last = cells, cells.tail(1)
    for name in cells.columns:
        repeats = repeats[repeats[name].str.strip() == name]
        if repeats.empty:
            break
    is_fence = [cell.strip() for cell in last.stack().dropna()] == ["```"]
    return {"repeated header": repeats.index, "code fence": last.index if is_fence else []}
