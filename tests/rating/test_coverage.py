"""A quick, seeded run of benchmarks/coverage.py. The bounds allow for the sampling error of so few studies."""

import runpy
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from collab_utils import rating

FOLDER = Path(__file__).parents[2] / "benchmarks"
with pytest.MonkeyPatch.context() as patch:
    patch.syspath_prepend(FOLDER)
    bench = SimpleNamespace(**runpy.run_path(str(FOLDER / "coverage.py")))


def measured(name, size, studies):
    return bench.Cells(studies, 1).mean(name, partial(bench.rated, bench.WORLDS[name], size))


@pytest.mark.parametrize(
    ("name", "size"), [("Additive", bench.PAPER), ("Additive", bench.PILOT), ("Skewed", bench.PAPER)]
)
def test_intervals_cover_and_equal_agents_seldom_give_a_winner(name, size):
    found = measured(name, size, 25)
    ours = bench.summary(found, "new")
    assert 0.89 < ours["Coverage"] < 0.995
    assert ours["Winner"] <= 0.06
    if name == "Additive":
        assert bench.summary(found, "paper")["Coverage"] < 0.25
        assert bench.summary(found, "paper")["Winner"] > 0.5


@pytest.mark.parametrize("name", ["Agent by task", "Classes", "Biased judge", "Halving judge"])
def test_intervals_cover_where_the_models_do_not(name):
    found = measured(name, bench.FEW_TASKS, 15)
    assert bench.summary(found, "new")["Coverage"] > 0.89 > bench.summary(found, "model")["Coverage"]


def test_the_benchmark_names_a_winner_when_the_verdict_does():
    rng, rows, named = np.random.default_rng(0), bench.pairs(3), []
    for lead in range(0, 40, 4):
        fit = rating.calibrate(bench.worlds.additive(bench.PILOT, rng, [60, 60 + lead, 55]).sessions)
        named.append(bench.has_winner(fit.contrasts(rows), rows))
        assert named[-1] == rating.verdict(fit, draws=1).winner
    assert 0 < np.mean(named) < 1


def test_a_lift_is_seldom_found_where_there_is_none():
    found = bench.Cells(30, 1).mean("Lift", partial(bench.no_lift, bench.FEW_TASKS))
    assert max(found["`lift`"], found["`solo_paired_test`"]) <= 0.14 < found["Signed ranks"]


def test_the_most_used_tool_is_not_favoured():
    firsts = bench.Cells(60, 1).mean("Tools", partial(bench.first_tool, 0))
    assert firsts["Calibrated most"] < 0.45 < firsts["Paper's priors most"]


@pytest.mark.parametrize("name", bench.everyday.EQUAL)
def test_equal_agents_that_people_chose_seldom_give_a_winner(name):
    found = bench.Cells(10, 1).mean(name, partial(bench.everyday.winner, bench.everyday.EQUAL[name]))
    assert found["Checked"] <= 0.1 < found["Unchecked"]


@pytest.mark.parametrize("tasks", [1, 40])
def test_heavy_users_do_not_hide_a_gap(tasks):
    found = bench.Cells(15, 1).mean("Heavy", partial(bench.everyday.heavy_users, tasks))
    assert found["Power"] > 0.7 and found["Coverage"] > 0.8
