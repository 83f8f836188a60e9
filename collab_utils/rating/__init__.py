"""Ratings from a table of sessions. DataFrames in, DataFrames out: nothing here knows a file or an LLM.

`_paper` is the paper's rating, and `_mixed` the calibrated one. `_claims` tests and checks its gaps, and `_planning`
designs a study. The modules beside this one serve them all.
"""

from collab_utils.rating._claims.advice import advice
from collab_utils.rating._claims.causes import Causes, Thresholds
from collab_utils.rating._claims.checking import check, claims, survives
from collab_utils.rating._claims.collaboration import held_out_skill, lift, solo_paired_test
from collab_utils.rating._claims.decision import rank_chances, verdict, verdict_table
from collab_utils.rating._claims.effect_sizes import TOO_FEW_GRADES, effects, effects_by_kind, gaps, kinds_of, leads
from collab_utils.rating._claims.factorial import factor_cells, factor_effects, failed_check
from collab_utils.rating._mixed.calibration import calibrate
from collab_utils.rating._mixed.covariates import slope
from collab_utils.rating._mixed.interaction import agent_by_task
from collab_utils.rating._mixed.model import NoFit
from collab_utils.rating._mixed.priors import suggest_priors
from collab_utils.rating._paper.kalman import kalman_filter
from collab_utils.rating._paper.posterior import rate
from collab_utils.rating._paper.resampling import bootstrap, leave_one_out
from collab_utils.rating._planning.assignment import assign
from collab_utils.rating._planning.recovery import beside_truth, recovery
from collab_utils.rating._planning.simulation import simulate
from collab_utils.rating._planning.study_size import power
from collab_utils.rating.design import linked_groups

__all__ = [
    "TOO_FEW_GRADES",
    "Causes",
    "NoFit",
    "Thresholds",
    "advice",
    "agent_by_task",
    "assign",
    "beside_truth",
    "bootstrap",
    "calibrate",
    "check",
    "claims",
    "effects",
    "effects_by_kind",
    "factor_cells",
    "factor_effects",
    "failed_check",
    "gaps",
    "held_out_skill",
    "kalman_filter",
    "kinds_of",
    "leads",
    "leave_one_out",
    "lift",
    "linked_groups",
    "power",
    "rank_chances",
    "rate",
    "recovery",
    "simulate",
    "slope",
    "solo_paired_test",
    "suggest_priors",
    "survives",
    "verdict",
    "verdict_table",
]
