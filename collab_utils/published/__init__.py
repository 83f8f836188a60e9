"""The figures that the paper prints. They are quoted, never computed, and never mixed with a study's own."""

from importlib import resources

import pandas as pd

CREDIT = "As published by Shao, Wang, Ahuja, Wang, Liu and Yang, CollabSkill, arXiv 2606.09833."
TABLES = {
    "table1_data_statistics": "Table 1: data statistics.",
    "table2_agents": "Table 2: agent ranking.",
    "table3_bootstrap": "Table 3: bootstrap ranks.",
    "table4_leave_one_out": "Table 4: mean ranks with one person or task left out.",
    "table5_solo_and_benchmarks": "Table 5: collaboration against solo work.",
    "table6_naive": "Table 6: plain means against the rating.",
    "figure2_win_rates": "Figure 2: win rates against the solo agent.",
    "figure3_fluency": "Figure 3: behaviours against the score.",
    "attitudes": "Figure 4: attitudes.",
    "pairwise": "Pairwise probabilities.",
    "subset_refit": "The rating among experienced users.",
    "fluency_cowork": "Behaviours in sessions with Claude Cowork.",
    "grader_validation": "Validation of the grader.",
    "other_numbers": "Other figures from the text.",
}


def table(name: str) -> pd.DataFrame:
    """Return one of the `TABLES`. A blank is a value that the paper shows only in a plot."""
    with resources.files(__name__).joinpath(f"{name}.csv").open("rb") as file:
        return pd.read_csv(file)
