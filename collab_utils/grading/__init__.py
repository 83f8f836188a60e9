"""Rubrics, judges and behaviour codes, through LLM replies that are stored with the study."""

from collab_utils.grading.agreement import against_people, disagreements, icc, panel, panel_options
from collab_utils.grading.behaviours import code_behaviours
from collab_utils.grading.explaining import explain_score
from collab_utils.grading.judging import before_edits, flagged, judge
from collab_utils.grading.probes import failed_judges, probe_judges
from collab_utils.grading.rubric_writing import compare_rubrics, write_rubrics
from collab_utils.grading.rubrics import criteria_table, read_rubrics

__all__ = [
    "against_people",
    "before_edits",
    "code_behaviours",
    "compare_rubrics",
    "criteria_table",
    "disagreements",
    "explain_score",
    "failed_judges",
    "flagged",
    "icc",
    "judge",
    "panel",
    "panel_options",
    "probe_judges",
    "read_rubrics",
    "write_rubrics",
]
