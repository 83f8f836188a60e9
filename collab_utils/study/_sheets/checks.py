"""Checks across a study's files: settings that match nothing, near-duplicate names, and files that are not read."""

import re
from functools import lru_cache
from itertools import combinations

import pandas as pd

from collab_utils._errors import did_you_mean
from collab_utils._text import key, words
from collab_utils.study._sheets.intake import Intake
from collab_utils.study.findings import EXAMPLES, listed, no_such_column, quoted
from collab_utils.study.ids import folder_keys
from collab_utils.study.model import folders_in, inside
from collab_utils.study.sectors import sector_code
from collab_utils.study.tables.headers import matching

_TABLES = ("sessions", "solo", "tasks", "humans", "grades", "benchmarks")
_READ_BY_GRADING = ("judgements.csv", "probes.csv", "behaviours.csv")
_MOST = 200  # every pair is compared, and names by the hundred were not typed by hand


def check_across_files(intake: Intake, sessions: pd.DataFrame, runs: pd.DataFrame, tasks: pd.DataFrame) -> None:
    """Add every warning to the findings. `runs` and `tasks` are all that the study has, analysed or not."""
    _unmet_settings(intake)
    _near_duplicate_people(intake, sessions)
    if unknown := [sector for sector in tasks.get("sector", pd.Series()).dropna().unique() if not sector_code(sector)]:
        intake.findings.notes.append(f"Counted apart, as none of the 20 NAICS sectors: {listed(unknown)}.")
    _stray_tables(intake)
    if not sessions.empty:
        with intake.findings.collecting():
            _stray_folders(intake, "session", runs["session_id"])
            _stray_folders(intake, "task", tasks["task_id"])


def _unmet_settings(intake: Intake) -> None:
    """A header that no file has is refused: the column that was read in its place may be the wrong one."""
    for role, header in intake.config.columns.items():
        if header and intake.headers_met and not matching(header, intake.headers_met):
            intake.findings.problem(no_such_column("any table", header, f"for {role}", sorted(intake.headers_met)))
    if unmet := [other for other in intake.config.aliases if other not in intake.aliases_met]:
        intake.findings.notes.append(f"No agent is called {listed(unmet)}, so the alias does nothing.")


def _near_duplicate_people(intake: Intake, sessions: pd.DataFrame) -> None:
    people = sessions["human_id"].dropna().unique()
    pairs = combinations(sorted(people), 2) if len(people) <= _MOST else []
    for a, b in [pair for pair in pairs if may_be_one_person(*pair)][: 2 * EXAMPLES]:
        intake.findings.report(None, "Some names are so alike that they may be one person's. Each counts as a person.")
        intake.findings.notes.append(
            f"{quoted(a)} and {quoted(b)} are counted as two people. If one, spell them alike."
        )


def _stray_folders(intake: Intake, noun: str, ids: pd.Series) -> None:
    """`noun` is session or task."""
    if present := folders_in(parent := inside(intake.path, f"{noun}s")):
        expected = {name for id in ids.dropna().tolist() for name in folder_keys(id)}
        if strays := [name for folded, name in present.items() if folded not in expected]:
            intake.findings.note(parent, f"no {noun} has the id of the folder {listed(strays)}, so it is not read.")


def _stray_tables(intake: Intake) -> None:
    for stem, files in intake.files.items():
        read = any(intake.findings.label(file) in intake.sources or file.name in _READ_BY_GRADING for file in files)
        if stem not in _TABLES and not read:
            hint = did_you_mean(stem, _TABLES)
            intake.findings.note(files[0], f"not read, as a study has no table of this name.{hint}")


def may_be_one_person(a: str, b: str) -> bool:
    """Say whether two names are near-duplicates: María López and Maria, Tom Becker and Tom B., or P1 and P01."""
    if re.search(r"[\d@]", a + b):
        return not a.isdigit() and _unpadded(a) == _unpadded(b)
    first = _words(a)
    second = _words(b)
    shortened = (x in (y, y[0]) or y == x[0] for x, y in zip(first[1:], second[1:], strict=False))
    return bool(first and second) and (sorted(first) == sorted(second) or (first[0] == second[0] and all(shortened)))


_words = lru_cache(_MOST)(words)


@lru_cache(_MOST)
def _unpadded(code: str) -> str:
    return re.sub(r"(?<!\d)0+(?=\d)", "", key(code))
