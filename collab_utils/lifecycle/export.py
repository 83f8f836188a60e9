"""`collab export`: a study's numbers under fresh pseudonyms, as a study that runs by itself."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from collab_utils._files import shown, write_atomic
from collab_utils.grading import panel
from collab_utils.importers.target import new_study
from collab_utils.lifecycle.public_readme import readme
from collab_utils.lifecycle.public_tables import Mask, public_tables
from collab_utils.outputs.folder import Results
from collab_utils.study import Study
from collab_utils.study.config import Item
from collab_utils.study.findings import listed
from collab_utils.study.tables import write_csv
from collab_utils.workbook import freshness, parameters
from collab_utils.workbook.places import NOTEBOOKS, SHIPPED, Run

_SETTINGS = {"simulated", "assigned", "independent_scores", "planned_sessions", "score_range"}


def export(run: Run, target: Path) -> str:
    """Write the export to a new folder, from a run that is fresh through notebook 05, and return what to tell."""
    results = Results(run.out, run.study)
    freshness.require_earlier("06", run, results)
    study = run.load()
    mask = Mask(study)
    judges = panel(study, results.handed_over("judgements"), results.steps["03"]["parameters"].get("PANEL", "all"))
    tables = public_tables(study, results.handed_over, mask, judges)
    asked = {column for file, table in tables.items() if file.startswith(("surveys/", "humans")) for column in table}
    items = {name: _public(name, item, mask) for name, item in study.items.items() if name in asked}
    labels = [label for step in results.steps.values() for label in step["labels"]]
    defaults = _defaults()
    used = {n: v for step in results.steps.values() for n, v in step["parameters"].items() if n in defaults}

    with new_study(target, **_settings(study, tables, items)) as draft:
        for file, table in tables.items():
            write_csv(table, draft / file)
        write_atomic(draft / "README.md", readme(study, tables, items, used, defaults, labels))

    sessions = tables["sessions.csv"]
    lines = [
        f"Wrote {len(sessions):,} sessions of {sessions['human_id'].nunique():,} people to {shown(target)}.",
        "Its README.md has the data dictionary, what was withheld, and the command that runs it.",
        *labels,
    ]
    if risky := [text for text in _kept_as_typed(tables) if mask.reveals(text)]:
        lines.append(f"Before you publish: these may name someone, and are in the export as typed: {listed(risky)}.")
    return "\n".join(lines)


def _defaults() -> dict[str, Any]:
    """Return the parameters as a reader's notebooks have them, less those that concern sending."""
    cells = (parameters.in_cell(SHIPPED / "notebooks" / name) for name in NOTEBOOKS.values())
    return {name: value for cell in cells for name, value in cell.items() if name not in parameters.CONSENT}


def _public(name: str, item: Item, mask: Mask) -> Item:
    """Return an item without any of its wording that names someone."""
    title = name if mask.reveals(item.title or "") else item.title
    if item.labels and not any(map(mask.reveals, item.labels)):
        return Item(title=title, labels=item.labels)
    return Item(title=title, range=item.ends)


def _settings(study: Study, tables: Mapping[str, pd.DataFrame], items: Mapping[str, Item]) -> dict[str, Any]:
    """Scales are given as ranges: the answers are codes by now, and a label such as "0" would code them again."""
    scales = {name: Item(title=i.title, range=i.ends).model_dump(exclude_none=True) for name, i in items.items()}
    surveys = {
        Path(file).stem: {"columns": {column: column for column in table}}
        for file, table in tables.items()
        if file.startswith("surveys/")
    }
    return study.config.model_dump(include=_SETTINGS, exclude_none=True) | {"items": scales, "surveys": surveys}


def _kept_as_typed(tables: Mapping[str, pd.DataFrame]) -> list[str]:
    agents = {agent for table in tables.values() for agent in table.get("agent_id", [])}
    return sorted({*agents, *(column for table in tables.values() for column in table)})
