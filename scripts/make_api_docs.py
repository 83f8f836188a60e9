"""Write docs/api.md from the docstrings of the public functions, with griffe2md. Run it with `make docs`."""

import re
from pathlib import Path
from typing import Any

import griffe
from griffe2md import render_object_docs

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs/api.md"
INTRODUCTION = """\
# Python reference

This page is made from the docstrings, and the tests run its examples. They run in a clone, after these lines:

```python
import pandas as pd

from collab_utils import documents, grading, load_study, logs, rating, stats
from collab_utils.grading.llm import LLM

simulated = rating.simulate(40, 6, {"a": 60, "b": 70}, 20, human_sd=5, task_sd=5, noise_sd=8)
sessions = simulated.sessions  # in which b is truly 10 points better than a

before = pd.Series([3, 4, 2, 5, 4, 3])  # six people's answers to a survey
after = pd.Series([4, 6, 3, 5, 6, 4])

study = load_study("data/example")
rubrics = grading.read_rubrics(study)
llm = LLM(study)  # it only replays. In a notebook, write nb.llm()
```

Bad input raises `collab_utils.InputError`, with a message that says what to do.
"""
SECTIONS = {
    "Reading a study": "study.load_study study.Study logs.read_log documents.extract documents.files_in",
    "The paper's rating": "rating.rate rating.fit.Fit rating.kalman_filter rating.bootstrap rating.leave_one_out "
    "rating.linked_groups rating.suggest_priors",
    "The calibrated rating": "rating.calibrate rating._mixed.calibration.Calibrated rating.verdict "
    "rating.verdict_table rating.rank_chances rating.gaps rating.leads",
    "Claims": "rating.claims rating.advice rating.Thresholds rating.Causes rating.check rating.survives",
    "Effects": "rating.effects rating.factor_cells rating.factor_effects rating.failed_check rating.effects_by_kind "
    "rating.kinds_of rating.agent_by_task rating.lift rating.solo_paired_test rating.held_out_skill rating.slope",
    "Planning and simulating": "rating.power rating.assign rating.simulate rating.beside_truth rating.recovery",
    "Grading": "grading.write_rubrics grading.read_rubrics grading.criteria_table grading.probe_judges "
    "grading.failed_judges grading.judge grading.flagged grading.explain_score grading.before_edits grading.panel "
    "grading.panel_options grading.icc grading.disagreements grading.against_people "
    "grading.compare_rubrics grading.code_behaviours",
    "Tests and corrections": "stats.pearson stats.spearman stats.wilcoxon stats.mann_whitney stats.cronbach "
    "stats.holm stats.family stats.shrink stats.at_limit stats.indicators",
    "In a notebook": "workbook.start workbook.notebook.Notebook",
    "Small helpers": "plots words published.table workbook.planning study.sectors",
}
STYLE: Any = {
    "heading_level": 3,
    "members_order": "source",
    "show_if_no_docstring": False,
    "show_root_full_path": False,
    "show_root_members_full_path": False,
    "show_object_full_path": False,
    "show_bases": False,
    "merge_init_into_class": False,
    "inherited_members": False,
    "filters": ["!^_", "!^(file|with_folders|from_header|number|sector_code)$"],  # these are internal
    "summary": False,
    "line_length": 110,
}


def page() -> str:
    package = griffe.load("collab_utils", search_paths=[ROOT], docstring_parser="numpy", resolve_aliases=True)
    anchors = {title: re.sub(r"[^a-z-]", "", title.lower().replace(" ", "-")) for title in SECTIONS}
    parts = [INTRODUCTION, " · ".join(f"[{title}](#{anchor})" for title, anchor in anchors.items())]
    for title, names in SECTIONS.items():
        parts += [f"## {title}", *(entry(package[name], name) for name in names.split())]
    return re.sub(r"\n{3,}", "\n\n", "\n\n".join(part.strip() for part in parts)) + "\n"


def entry(member: Any, name: str) -> str:
    """Head it by the name that a notebook uses, and take out the links to types, which lead nowhere on one page."""
    text = render_object_docs(member, STYLE).strip().partition("\n")[2]
    text = re.sub(r"\[([^][]+)\]\(#[^)]*\)", r"\1", text)
    text = text.replace("****overrides**", r"**\*\*overrides**")
    shown = member.name if member.is_class or member.name == "load_study" else name
    return f"### `{shown}`\n" + re.sub(r"[ \t]+$", "", text, flags=re.MULTILINE)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
