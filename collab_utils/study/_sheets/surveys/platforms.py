"""What each survey tool adds to the answers: rows of headers, columns of its own, and marks on rows to leave out."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence, Set
from typing import NamedTuple

import pandas as pd

from collab_utils.study.tables.grid import Grid
from collab_utils.study.tables.headers import header_row, key

_IMPORT_ID = re.compile(r"\{\W*ImportId")


class Header(NamedTuple):
    names: list[str]
    questions: list[str]  # the wording of each, where the name is only a code
    depth: int = 1  # rows


class Platform(NamedTuple):
    """Columns are given as patterns for their keys: see `headers.key`."""

    name: str | None
    signature: tuple[str, ...]  # columns that all its exports have
    own: str  # columns that are not answers, and so are never taken for the participant's id
    finished_at: str
    marks: Sequence[tuple[str, str, str]] = ()  # a reason to leave a row out, the columns that show it, and their text
    header: Callable[[list[str], list[str], list[str]], Header | None] | None = None  # from the first three rows
    date_order: str | None = None
    missing: tuple[str, ...] = ()  # its own marks for no answer


def columns_like(pattern: str, columns: Iterable[str]) -> list[str]:
    return [name for name in columns if re.fullmatch(pattern, key(name))]


def is_marked(cells: pd.DataFrame, columns: str, mark: str) -> pd.Series:
    """Say which rows have a mark in these columns, and nothing else. One finished form of several keeps a row."""
    text = cells[columns_like(columns, cells)]
    text = text.loc[:, ~text.columns.map(key).duplicated()]  # a later column of that name is a question
    marked = text.fillna("").apply(lambda own: own.str.strip().str.lower().str.removesuffix(".0").str.fullmatch(mark))
    return marked.any(axis="columns") & (text.isna() | marked.astype(bool)).all(axis="columns")


def _qualtrics_header(names: list[str], second: list[str], third: list[str]) -> Header:
    # Users delete the extra rows by hand, so each is recognised, not assumed: wording has no digit under a date.
    if any(map(_IMPORT_ID.match, second)):
        return Header(names, names, 2)
    pairs = list(zip(names, second, strict=True))
    if not all(re.fullmatch(r"\D+", text) for name, text in pairs if key(name) in ("startdate", "enddate", "v8", "v9")):
        return Header(names, names)
    # The legacy export calls its own columns V1 to V10, and names them in the second row.
    names = [text if re.fullmatch(r"V\d+", name) else name for name, text in pairs]
    return Header(names, second, 3 if any(map(_IMPORT_ID.match, third)) else 2)


def _surveymonkey_header(names: list[str], second: list[str], _third: list[str]) -> Header | None:
    """Other tools have a Respondent ID too, so it takes a Collector ID or a second row of headers to be sure."""
    keys, pairs = list(map(key, names)), list(zip(names, second, strict=True))
    has_collector = "collectorid" in keys
    is_split = has_collector or any(key(part).endswith("response") or (part and not name) for name, part in pairs)
    if second[keys.index("respondentid")] or not is_split:
        return Header(names, names) if has_collector else None
    joined, stem = [], ""
    for name, part in pairs:
        stem = name or stem  # a grid's question stands over its first column only
        joined.append(name if key(part) in ("", "response", "openendedresponse") else f"{stem} - {part}")
    return Header(joined, joined, 2)


_SENT = "(date|(date|time)?submi(t|tted|ssion)(at|date|time)?|(finished|completed|ended)at|end(date|time))(utc)?"
EVENT = "(redcap)?(eventname|repeatinstrument)"  # a person has a row for each, with other forms filled in

_QUALTRICS = Platform(
    "qualtrics",
    ("enddate", "responseid|finished|status"),
    "startdate|enddate|status|ipaddress|progress|durationinseconds|finished|recordeddate|responseid|responseset|name"
    "|recipient.*|emailaddress|external(data)?reference|location.*|distributionchannel|userlanguage|qrecaptchascore",
    "enddate",
    [  # as a number, a status is a sum of 1 (preview), 2 (test), 4 (imported), 8 (spam) and 16 (offline)
        ("preview", "status", "1|2|9|17|.*(preview|test).*"),
        ("preview", "distributionchannel", "preview|test"),
        ("spam", "status", "8|12|40|.*spam.*"),
        ("unfinished", "finished", "0|false|falsch|faux|falso"),  # as Excel translates it
    ],
    _qualtrics_header,
    missing=("-99",),
)
_PLATFORMS = [
    Platform(
        "surveymonkey",
        ("respondentid",),
        r"respondentid|collectorid|startdate|enddate|ipaddress|emailaddress|firstname|lastname|customdata\d*",
        "enddate",
        header=_surveymonkey_header,
        date_order="mdy",
    ),
    _QUALTRICS,
    _QUALTRICS._replace(signature=("v1", "v8", "v9", "v10")),
    Platform(
        "limesurvey",
        ("submitdate|datesubmitted", "lastpage|startlanguage"),
        "id|responseid|submitdate|datesubmitted|lastpage|startlanguage|seed|startdate|datestarted|datestamp"
        "|datelastaction|ipaddr(ess)?|refurl|referrerurl",
        "submitdate|datesubmitted",
        [("unfinished", "submitdate|datesubmitted", "(n|0|no)?")],  # a blank too
    ),
    Platform(
        "microsoft_forms",
        ("starttime", "completiontime"),
        "id|starttime|completiontime|email|name|lastmodifiedtime|totalpoints|quizfeedback",
        "completiontime",
    ),
    Platform(
        "redcap",
        (r"recordid|redcap.*|surveyidentifier|.+timestamp", r".*complete\d*"),
        r"recordid|redcap.*|surveyidentifier|eventname|repeatinst.*|.*timestamp\d*|.*complete\d*",
        r".*timestamp\d*",
        [("unfinished", r".*complete\d*", "0|incomplete"), ("unfinished", r".*timestamp\d*", r"\[not completed\]")],
    ),
    Platform("google_forms", ("timestamp",), "timestamp", "timestamp"),
]
_PLAIN = Platform(
    None,
    (),
    f"{_SENT}|status|finished",
    _SENT,
    [("unfinished", "status", "partial|incomplete|in progress|abandoned"), ("unfinished", "finished", "0|false")],
)

SIGNS = {
    "respondentid",
    "collectorid",
    "enddate",
    "responseid",
    "completiontime",
    "recordid",
    "timestamp",
    "submitdate",
}


def recognise(grid: Grid, known: Set[str]) -> tuple[Platform, list[int], Header]:
    """Return the platform that wrote a grid, the numbers of its header rows, and what they say."""
    head, plain = grid.head(), header_row(grid, known)
    # Wording in a second header row can look more like a header than the codes above it do.
    for start in [number for number in head if number <= plain][-2:]:
        rows, names = [number for number in head if number >= start], head[start]
        blank = [""] * len(names)  # in case the file ends
        second, third, *_ = [*(head[number] for number in rows[1:]), blank, blank]
        for platform in _PLATFORMS:
            if (platform.header or start == plain) and all(columns_like(each, names) for each in platform.signature):
                header = platform.header(names, second, third) if platform.header else Header(names, names)
                if header:
                    return platform, rows[: header.depth], header
    return _PLAIN, [plain], Header(head[plain], head[plain])


def numbered(names: list[str]) -> list[str]:
    """Tell apart the names that occur twice, as "Complete?" and "Any comments?" do."""
    totals = Counter(filter(None, names))
    return [f"{name} #{names[:i].count(name) + 1}" if totals[name] > 1 else name for i, name in enumerate(names)]
