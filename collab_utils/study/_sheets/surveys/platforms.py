"""What each survey tool adds to the answers: rows of headers, columns of its own, and marks on rows to leave out."""

import re
from collections import Counter
from collections.abc import Callable, Set
from typing import NamedTuple

import pandas as pd

from collab_utils.study.tables.grid import Grid
from collab_utils.study.tables.headers import header_row, key


class Header(NamedTuple):
    names: list[str]
    questions: list[str]  # the wording of each, where the name is only a code
    depth: int = 1  # rows


def _one_row(names: list[str], _below: list[list[str]]) -> Header:
    return Header(names, names)


class Platform(NamedTuple):
    """Columns are given as patterns for their keys: see `headers.key`."""

    name: str | None
    signature: tuple[str, ...]  # columns that all its exports have
    own: str  # columns that are not answers, and so are never taken for the participant's id
    finished_at: str
    header: Callable[[list[str], list[list[str]]], Header] = _one_row
    flags: Callable[[pd.DataFrame], dict[str, pd.Series]] = lambda _: {}  # from its own columns to rows, by reason
    date_order: str | None = None
    missing: tuple[str, ...] = ()  # its own marks for no answer
    depth: int = 1  # the fewest rows of headers by which it is known

    def owns(self, header: str) -> bool:
        return re.fullmatch(self.own, key(header)) is not None


def _column(own: pd.DataFrame, name: str) -> pd.Series:
    found = next((own[header] for header in own if key(header) == name), pd.Series(index=own.index, dtype="str"))
    return found.str.strip().str.lower().str.removesuffix(".0")


def _qualtrics_header(names: list[str], below: list[list[str]]) -> Header:
    # Users delete the extra rows by hand, so each is recognised, not assumed: wording has no digit under a date.
    dates = [i for i, name in enumerate(names) if key(name) in ("startdate", "enddate", "v8", "v9")]
    extra = 0
    while extra < len(below) and (_import_ids(below[extra]) or (not extra and _wording(below[0], dates))):
        extra += 1
    if not extra or _import_ids(below[0]):
        return Header(names, names, 1 + extra)
    # The legacy export calls its own columns V1 to V10, and names them in the second row.
    names = [text if re.fullmatch(r"V\d+", name) else name for name, text in zip(names, below[0], strict=True)]
    return Header(names, below[0], 1 + extra)


def _import_ids(row: list[str]) -> bool:
    return any(re.match(r"\{\W*ImportId", cell) for cell in row)


def _wording(row: list[str], dates: list[int]) -> bool:
    return all(row[i] and not re.search(r"\d", row[i]) for i in dates)


def _qualtrics_flags(own: pd.DataFrame) -> dict[str, pd.Series]:
    status = _column(own, "status")  # as a number, a sum of 1 (preview), 2 (test), 4 (imported), 8 (spam), 16 (offline)
    previews = status.isin(["1", "2", "9", "17"]) | status.str.contains("preview|test")
    return {
        "preview": previews | _column(own, "distributionchannel").isin(["preview", "test"]),
        "spam": status.isin(["8", "12", "40"]) | status.str.contains("spam"),
        "unfinished": _column(own, "finished").isin(["0", "false", "falsch", "faux", "falso"]),  # as Excel translates
    }


def _surveymonkey_header(names: list[str], below: list[list[str]]) -> Header:
    respondent = [key(name) for name in names].index("respondentid")
    parts = zip(names, below[0], strict=True) if below else []
    is_split = any(
        key(name) == "collectorid" or key(part).endswith("response") or (part and not name) for name, part in parts
    )
    if not below or below[0][respondent] or not is_split:
        return Header(names, names)
    joined, stem = [], ""
    for name, part in zip(names, below[0], strict=True):
        stem = name or stem  # a grid's question stands over its first column only
        joined.append(name if key(part) in ("", "response", "openendedresponse") else f"{stem} - {part}")
    return Header(joined, joined, 2)


def _redcap_flags(own: pd.DataFrame) -> dict[str, pd.Series]:
    def all_of(pattern: str, values: list[str]) -> pd.Series:
        marks = pd.DataFrame(
            {name: _column(own, name) for name in map(key, own) if re.fullmatch(pattern, name)}, own.index
        )
        return marks.isin(values).any(axis="columns") & (marks.isin(values) | marks.isna()).all(axis="columns")

    # An export may hold several forms, and one that is finished is reason to keep the row.
    return {
        "unfinished": all_of(r".*complete\d*", ["0", "incomplete"]) | all_of(r".*timestamp\d*", ["[not completed]"])
    }


def _limesurvey_flags(own: pd.DataFrame) -> dict[str, pd.Series]:
    submitted = _column(own, "submitdate").fillna(_column(own, "datesubmitted"))
    return {"unfinished": submitted.isna() | submitted.isin(["n", "0", "no"])}


def _plain_flags(own: pd.DataFrame) -> dict[str, pd.Series]:
    partial = _column(own, "status").isin(["partial", "incomplete", "in progress", "abandoned"])
    return {"unfinished": partial | _column(own, "finished").isin(["0", "false"])}


_QUALTRICS_OWN = (
    "startdate|enddate|status|ipaddress|progress|durationinseconds|finished|recordeddate|responseid|responseset|name"
    "|recipient.*|emailaddress|external(data)?reference|location.*|distributionchannel|userlanguage|qrecaptchascore"
)
_MONKEY_OWN = r"respondentid|collectorid|startdate|enddate|ipaddress|emailaddress|firstname|lastname|customdata\d*"
_SENT = "(date|(date|time)?submi(t|tted|ssion)(at|date|time)?|(finished|completed|ended)at|end(date|time))(utc)?"
EVENT = "(redcap)?(eventname|repeatinstrument)"  # a person has a row for each, with other forms filled in
_REDCAP_OWN = r"recordid|redcap.*|surveyidentifier|eventname|repeatinst.*|.*timestamp\d*|.*complete\d*"

_PLATFORMS = [
    *(
        Platform("surveymonkey", signature, _MONKEY_OWN, "enddate", _surveymonkey_header, date_order="mdy", depth=depth)
        for signature, depth in [(("respondentid", "collectorid"), 1), (("respondentid",), 2)]
    ),
    *(
        Platform(
            "qualtrics", signature, _QUALTRICS_OWN, "enddate", _qualtrics_header, _qualtrics_flags, missing=("-99",)
        )
        for signature in [("enddate", "responseid|finished|status"), ("v1", "v8", "v9", "v10")]
    ),
    Platform(
        "limesurvey",
        ("submitdate|datesubmitted", "lastpage|startlanguage"),
        "id|responseid|submitdate|datesubmitted|lastpage|startlanguage|seed|startdate|datestarted|datestamp"
        "|datelastaction|ipaddr(ess)?|refurl|referrerurl",
        "submitdate|datesubmitted",
        flags=_limesurvey_flags,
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
        _REDCAP_OWN,
        r".*timestamp\d*",
        flags=_redcap_flags,
    ),
    Platform("google_forms", ("timestamp",), "timestamp", "timestamp"),
]
_PLAIN = Platform(None, (), f"{_SENT}|status|finished", _SENT, flags=_plain_flags)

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
    head = grid.head()
    plain = header_row(grid, known | SIGNS)
    # Wording in a second header row can look more like a header than the codes above it do.
    for start in [number for number in head if number <= plain][-2:]:
        keys = [key(name) for name in head[start]]
        for platform in (p for p in _PLATFORMS if start == plain or p.header is not _one_row):
            if all(any(re.fullmatch(pattern, k) for k in keys) for pattern in platform.signature):
                rows = [number for number in head if number >= start][:3]
                header = platform.header(head[start], [head[number] for number in rows[1:]])
                if header.depth >= platform.depth:
                    return platform, rows[: header.depth], _numbered(header)
    return _PLAIN, [plain], _numbered(Header(head[plain], head[plain]))


def _numbered(header: Header) -> Header:
    """Tell apart the names that occur twice, as "Complete?" and "Any comments?" do."""
    totals, seen = Counter(header.names), Counter[str]()
    names = []
    for name in header.names:
        seen[name] += 1
        names.append(f"{name} #{seen[name]}" if name and totals[name] > 1 else name)
    return header._replace(names=names)
