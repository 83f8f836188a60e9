"""Stage 4: what is no error in any one file, but looks like a slip once the study is seen whole."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import combinations

import pandas as pd

from collab_utils._errors import did_you_mean
from collab_utils.study import names
from collab_utils.study.findings import EXAMPLES, listed, quoted
from collab_utils.study.ids import fold, folder_keys
from collab_utils.study.meaning import Intake
from collab_utils.study.meaning.arms import looks_unaided
from collab_utils.study.model import folders_in, inside
from collab_utils.study.sectors import sector_code
from collab_utils.study.tables.headers import key, matching

_TABLES = ("sessions", "solo", "tasks", "humans", "grades", "benchmarks")
_READ_BY_GRADING = ("judgements.csv", "behaviours.csv")
_MOST = 200  # every pair is compared, and names by the hundred were not typed by hand


def look_over(intake: Intake, sessions: pd.DataFrame, runs: pd.DataFrame, tasks: pd.DataFrame) -> dict[str, str]:
    """Add every doubt to the findings, and return the agents whose names may be another's."""
    _unmet_settings(intake)
    twins = _twin_agents(intake, runs)
    _twin_people(intake, sessions)
    _unknown_sectors(intake, tasks)
    _stray_tables(intake)
    if not sessions.empty:
        with intake.findings.collecting():
            _stray_folders(intake, "session", runs["session_id"])
            _stray_folders(intake, "task", tasks["task_id"])
    return twins


def _unmet_settings(intake: Intake) -> None:
    """A header that no file has is refused: the column that was guessed in its place may be the wrong one."""
    for role, header in intake.config.columns.items():
        if intake.headers_met and not matching(header, intake.headers_met):
            hint = did_you_mean(header, sorted(intake.headers_met)) or " Correct the setting, or remove it."
            intake.findings.problem(f"No table has the column {quoted(header)}, which is given for {role}.{hint}")
    if unmet := [other for other in intake.config.aliases if other not in intake.aliases_met]:
        intake.findings.notes.append(f"No agent is called {listed(unmet)}, so the alias does nothing.")


def _twin_agents(intake: Intake, runs: pd.DataFrame) -> dict[str, str]:
    counts = runs["agent_id"].value_counts().sort_index().sort_values(ascending=False, kind="stable")
    unaided = [agent for agent in counts.index if agent == intake.config.control or looks_unaided(agent)]
    twins = agent_twins(counts.index.drop(unaided).tolist())
    for a, b in combinations(unaided[:EXAMPLES], 2):
        if key(a) == key(b):
            intake.findings.guess(
                None, f"{quoted(a)} and {quoted(b)} are counted as two arms.", "If one, spell them alike."
            )
    for rare, common in list(twins.items())[: 2 * EXAMPLES]:
        intake.findings.notes.append(
            f"{quoted(rare)} and {quoted(common)} are counted as two agents. "
            f"If they are one, give {intake.findings.setting('aliases', {rare: common})}."
        )
    if len(twins) > 2 * EXAMPLES:
        intake.findings.notes.append(f"{len(twins) - 2 * EXAMPLES:,} more agents have names as close to another's.")
    return twins


def _twin_people(intake: Intake, sessions: pd.DataFrame) -> None:
    for a, b in _person_twins(sessions["human_id"].dropna().unique()[: _MOST + 1].tolist())[: 2 * EXAMPLES]:
        intake.findings.report(None, "Some names are so alike that they may be one person's. Each counts as a person.")
        intake.findings.notes.append(
            f"{quoted(a)} and {quoted(b)} are counted as two people. If one, spell them alike."
        )


def _stray_folders(intake: Intake, kind: str, ids: pd.Series) -> None:
    """`kind` is session or task."""
    if present := folders_in(parent := inside(intake.path, f"{kind}s")):
        expected = {name for id in ids.dropna().tolist() for name in folder_keys(id)}
        if strays := [name for folded, name in present.items() if folded not in expected]:
            intake.findings.note(parent, f"no {kind} has the id of the folder {listed(strays)}, so it is not read.")


def _stray_tables(intake: Intake) -> None:
    for stem, files in intake.files.items():
        read = any(intake.findings.label(file) in intake.sources or file.name in _READ_BY_GRADING for file in files)
        if stem not in _TABLES and not read:
            hint = did_you_mean(stem, _TABLES)
            intake.findings.note(files[0], f"not read, as a study has no table of this name.{hint}")


def _unknown_sectors(intake: Intake, tasks: pd.DataFrame) -> None:
    if "sector" in tasks and (unknown := [s for s in tasks["sector"].dropna().unique() if not sector_code(s)]):
        intake.findings.notes.append(f"Counted apart, as none of the 20 NAICS sectors: {listed(unknown)}.")


def agent_twins(commonest_first: Sequence[str]) -> dict[str, str]:
    """Return each name that may be another's, with the commonest of its kind. Only the user can merge them."""
    usual: dict[str, str] = {}
    for common, rare in combinations(commonest_first, 2) if len(commonest_first) <= _MOST else []:
        if rare not in usual and _alike(common, rare):
            usual[rare] = usual.get(common, common)
    return usual


def _person_twins(people: Sequence[str]) -> list[tuple[str, str]]:
    if len(people) > _MOST:
        return []
    return [(a, b) for a, b in combinations(sorted(people), 2) if may_be_one_person(a, b)]


def may_be_one_person(a: str, b: str) -> bool:
    """As are María López and Maria, Tom Becker and Tom B., or P1 and P01. Other codes and addresses never are."""
    if re.search(r"[\d@]", a + b):
        return not a.isdigit() and _unpadded(a) == _unpadded(b)
    first, second = _words(a), _words(b)
    shortened = (x in (y, y[0]) or y == x[0] for x, y in zip(first[1:], second[1:], strict=False))
    return bool(first and second) and (sorted(first) == sorted(second) or (first[0] == second[0] and all(shortened)))


_words = lru_cache(_MOST)(names.words)


@lru_cache(_MOST)
def _unpadded(code: str) -> str:
    return re.sub(r"(?<!\d)0+(?=\d)", "", names.key(code))


def _alike(a: str, b: str) -> bool:
    a, b = a[:100], b[:100]
    if key(a) == key(b):
        return True
    if re.findall(r"\d+", a) != re.findall(r"\d+", b):  # versions are different agents
        return False
    words_a, words_b = (set(re.findall(r"[^\W_]+", fold(name))) for name in (a, b))
    if words_a and words_b and (words_a <= words_b or words_b <= words_a):
        return True
    if all(len(word) <= 2 for word in words_a ^ words_b):  # as are "Assistant A" and "Assistant B"
        return False
    return SequenceMatcher(None, key(a), key(b)).ratio() > 0.82
