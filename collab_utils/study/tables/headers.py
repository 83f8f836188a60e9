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
    return _text.key(header) or header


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
    loose = {header: key(bare(header)) for header in keys} if role == "score" else keys
    exact, *guesses = _tiers(role)
    matches = [[h for h in keys if keys[h] in exact], *([h for h in keys if loose[h] in tier] for tier in guesses)]
    return next(filter(None, matches), [])


@cache
def _tiers(role: str) -> list[set[str]]:
    likely, possible = ({key(word) for word in words.split(", ") if word} for words in _SYNONYMS.get(role, ("", "")))
    if role.endswith("_id"):
        ids = {word + "id" for word in likely}  # "Participant ID" comes before "Participant name"
        return [
            {key(role)},
            ids,
            *({word + end for word in tier for end in _ID_ENDINGS} for tier in (likely, possible)),
        ]
    return [{key(role)}, likely, possible]


def recognised(row: list[str], known: Set[str]) -> int:
    return len({key(cell) for cell in row if cell} & known)


def header_row(grid: Grid, known: Set[str]) -> int:
    """Return the first row with the most known headers, passing over any that is too short to be more than a title."""
    head = grid.head()
    hits = {number: recognised(row, known) for number, row in head.items()}
    filled = {number: [i for i, cell in enumerate(row) if cell] for number, row in head.items()}
    widest = max(map(len, filled.values()))
    last = max(max(positions, default=0) for positions in filled.values())

    def stands_out(number: int) -> bool:
        """A row of data may hold a known word too, such as "Student", so a header needs more than that."""
        wider = all(len(filled[above]) < len(filled[number]) for above in head if above < number)
        wordy = not any(cell[:1].isdigit() for cell in head[number])
        after_gap = number - 1 not in head
        return wider or (wordy and hits[number] >= (1 if after_gap else 2))

    def merit(number: int) -> tuple[bool, int, bool]:
        spans = len(filled[number]) > widest / 2 or last in filled[number]
        return hits[number] > 1 or (hits[number] > 0 and spans), hits[number], spans

    return max(filter(stands_out, head), key=merit)


def joined_header(grid: Grid, number: int) -> tuple[int, list[str]]:
    """Return the header's last row and its names. Where a heading spans columns, a second row tells them apart."""
    head = grid.head()
    if len(set(filled := list(filter(None, head[number])))) < len(filled):
        for top in (n for n in (number, number - 1) if n in head and n + 1 in head):
            pairs = list(zip(head[top], head[top + 1], strict=True))
            split = [pair for pair in pairs if all(pair) and pair[0] != pair[1]]
            is_header = any(a == b != "" for a, b in pairs) or not all(a and b for a, b in pairs)
            if is_header and 1 < len(split) == len(set(split)) and not any(b[0].isdigit() for _, b in split):
                telling = [len(set(parts)) > 1 for parts in zip(*split, strict=True)]
                return top + 1, [" ".join(compress(p, telling)) if p in split else p[0] or p[1] for p in pairs]
    return number, head[number]


def likeliest_sheets(tops: dict[str, Grid], known: Set[str], needed: Set[str]) -> list[str]:
    """Return the sheets that have a `needed` header and the best-known others. Three make a table."""

    def merit(name: str) -> tuple[bool, bool, bool, int]:
        hits, has_needed = max((recognised(row, known), recognised(row, needed) > 0) for row in heads[name])
        return has_needed, hits >= 3, not _DERIVED.search(name.lower()), min(3, hits)

    heads = {name: top.head().values() for name, top in tops.items() if not top.cells.empty}
    merits = {name: merit(name) for name in heads}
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
    return {"repeated header": repeats.index} | ({"code fence": last.index} if is_fence else {})
