"""Give a table's columns our names: as the settings say, or else as their headers suggest."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

import pandas as pd

from collab_utils._files import shown
from collab_utils.study import headers
from collab_utils.study.findings import listed, quoted
from collab_utils.study.tables import Table

_NO_GUESSING = ("human_id", "agent_id", "task_id", "grader_id", "score")  # a wrong choice changes the results


def guess(
    table: Table, roles: Iterable[str], texts: Mapping[str, str], setting: Callable[[dict[str, str]], str]
) -> dict[str, str]:
    """Return a column for each role that has one. `texts` gives the columns on offer, under each text they go by."""
    placed: dict[str, str] = {}
    guessed = []
    for role in roles:
        found = headers.candidates(role, [text for text, column in texts.items() if column not in placed.values()])
        if len(options := list(dict.fromkeys(texts[text] for text in found))) > 1:
            doubt, remedy = f"{role} could be any of {listed(options)}.", f"Give {setting({role: options[0]})}"
            if role in _NO_GUESSING:
                table.findings.problem(f"{shown(table.path)}: {doubt}\n{remedy}, or name another.")
            else:
                table.note(f"{doubt} {remedy} to have one read.")
                continue
        if options:
            placed[role] = options[0]
            if headers.key(options[0]) != headers.key(role):
                guessed.append(f"{quoted(options[0])} as {role}")
    if guessed:
        table.note(f"read {', '.join(guessed)}.")
    return placed


def renamed(table: Table, placed: Mapping[str, str]) -> Table:
    """Return the table with our names. One column may play two roles, and one that held our name makes way."""
    cells = {}
    for header, column in table.cells.items():
        roles = [role for role, theirs in placed.items() if theirs == header]
        for name in roles or [f"{header} (not used)" if header in placed else header]:
            cells[name] = column
    return replace(table, cells=pd.DataFrame(cells), typed=placed)
