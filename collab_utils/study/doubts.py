"""What is no error in any one file, but looks like a slip once the study is seen whole."""

import pandas as pd

from collab_utils._errors import did_you_mean
from collab_utils.study import headers
from collab_utils.study.findings import EXAMPLES, listed, quoted
from collab_utils.study.folders import folders_in
from collab_utils.study.ids import fold, folder_name
from collab_utils.study.model import inside
from collab_utils.study.reader import Intake
from collab_utils.study.sectors import sector_code
from collab_utils.study.twins import agent_twins, person_twins

_TABLES = ("sessions", "solo", "tasks", "humans", "grades", "benchmarks")
_READ_BY_GRADING = ("judgements.csv", "behaviours.csv")


def unmet_settings(intake: Intake) -> None:
    """A header that no file has is refused: the column that was guessed in its place may be the wrong one."""
    for role, header in intake.config.columns.items():
        if intake.headers_met and not headers.matching(header, intake.headers_met):
            hint = did_you_mean(header, sorted(intake.headers_met)) or " Correct the setting, or remove it."
            intake.findings.problem(f"No table has the column {quoted(header)}, which is given for {role}.{hint}")
    if unmet := [other for other in intake.config.aliases if other not in intake.aliases_met]:
        intake.findings.notes.append(f"No agent is called {listed(unmet)}, so the alias does nothing.")


def twin_agents(intake: Intake, runs: pd.DataFrame) -> dict[str, str]:
    counts = runs["agent_id"].value_counts().sort_index().sort_values(ascending=False, kind="stable")
    twins = agent_twins(counts.index.tolist())
    for rare, common in list(twins.items())[: 2 * EXAMPLES]:
        intake.findings.notes.append(
            f"{quoted(rare)} and {quoted(common)} are counted as two agents. "
            f"If they are one, give {intake.findings.setting('aliases', {rare: common})}."
        )
    if len(twins) > 2 * EXAMPLES:
        intake.findings.notes.append(f"{len(twins) - 2 * EXAMPLES:,} more agents have names as close to another's.")
    return twins


def twin_people(intake: Intake, sessions: pd.DataFrame) -> None:
    for a, b in person_twins(sessions["human_id"].dropna().unique().tolist())[: 2 * EXAMPLES]:
        intake.findings.notes.append(
            f"{quoted(a)} and {quoted(b)} are counted as two people. If one, spell them alike."
        )


def stray_folders(intake: Intake, kind: str, ids: pd.Series) -> None:
    """`kind` is session or task."""
    if present := folders_in(parent := inside(intake.path, f"{kind}s")):
        expected = {fold(folder_name(id)) for id in ids.dropna().tolist()}
        if strays := [name for folded, name in present.items() if folded not in expected]:
            intake.findings.note(parent, f"no {kind} has the id of the folder {listed(strays)}, so it is not read.")


def stray_tables(intake: Intake) -> None:
    for stem, files in intake.files.items():
        read = any(intake.findings.label(file) in intake.sources or file.name in _READ_BY_GRADING for file in files)
        if stem not in _TABLES and not read:
            hint = did_you_mean(stem, _TABLES)
            intake.findings.note(files[0], f"not read, as a study has no table of this name.{hint}")


def unknown_sectors(intake: Intake, tasks: pd.DataFrame) -> None:
    if "sector" in tasks and (unknown := [s for s in tasks["sector"].dropna().unique() if not sector_code(s)]):
        intake.findings.notes.append(f"Counted apart, as none of the 20 NAICS sectors: {listed(unknown)}.")
