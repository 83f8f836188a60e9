"""An outcome goes to the model's scale and comes back in its own units and words."""

import math

import numpy as np
import pandas as pd
import pytest

from collab_utils import words
from collab_utils.study.outcomes import Outcome

TIME = Outcome(title="Time", unit="minutes", log_scale=True, lower_is_better=True)
COST = Outcome(title="cost", unit="USD", lower_is_better=True)
PASSED = Outcome(title="passed", score_range=(0, 1), pass_fail=True)
ERRORS = Outcome(title="errors", lower_is_better=True, score_range=(1, 5))


@pytest.mark.parametrize("outcome", [TIME, COST, ERRORS])
def test_a_level_comes_back_as_it_was_measured(outcome):
    mu = outcome.for_model(pd.Series([2.0, 4.0]))
    assert mu[0] > mu[1]
    back = outcome.as_measured(pd.DataFrame({"mu": mu, "low": mu - 0.1, "high": mu + 0.1}))
    np.testing.assert_allclose(back["mu"], [2, 4])
    assert (back["low"] < back["mu"]).all() and (back["mu"] < back["high"]).all()


@pytest.mark.parametrize(
    ("outcome", "gap", "said"),
    [
        (TIME, [-math.log(ratio) for ratio in (0.672, 0.880, 0.513)], "33% less time (12 to 49)"),
        (TIME, [-math.log(ratio) for ratio in (1.19, 1.4, 0.98)], "19% more time (from 2% less to 40% more)"),
        (COST, [3, 1, 5], "3.0 USD less (1.0 to 5.0)"),
        (PASSED, [0.202, 0.12, 0.284], "20.2 percentage points higher (12.0 to 28.4)"),
        (ERRORS, [-0.5], "0.50 points higher"),
    ],
)
def test_a_gap_reads_in_the_outcomes_own_direction(outcome, gap, said):
    assert outcome.in_words(*gap) == said


def test_sessions_for_rating_are_labelled_by_their_row_and_logs_are_of_the_raw_values(lone):
    study = lone(
        "Times\n\nperson,a,b\np,10,\nq,20,40\n",
        unit="s",
        log_scale=True,
        lower_is_better=True,
        agent_columns=["a", "b"],
    )
    rated = study.for_rating().sort_values("score", ascending=False)
    assert rated.index.tolist() == [4, 5, 5]
    np.testing.assert_allclose(rated["score"], -np.log([10, 20, 40]))


def test_counts_agree_with_their_nouns_and_no_share_is_rounded_to_a_certainty():
    assert [words.count(n, "person", "people") for n in (1, 1200)] == ["1 person", "1,200 people"]
    assert [words.share(part) for part in (0.004, 0.5, 0.996)] == ["<1%", "50%", ">99%"]
    assert [words.joined("abc"[:n]) for n in range(4)] == ["", "a", "a and b", "a, b and c"]
