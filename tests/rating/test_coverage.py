"""A quick, seeded run of benchmarks/coverage.py. The bounds allow for the sampling error of so few studies."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

bench = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "coverage.py")))


@pytest.mark.parametrize("name", ["Paper's size", "Pilot", "Ceiling"])
def test_calibrated_intervals_cover_where_the_papers_do_not(name):
    design, mean = bench.DESIGNS[name]
    found = bench.coverage(bench.draw(30, 1, **design, skills=mean + bench.GAPS, lift=4))
    assert 0.89 < found["Gaps, calibrated"] < 0.995
    assert found["Lift"] > 0.89
    assert found["Gaps, paper's priors"] < 0.25


def test_five_equal_agents_seldom_give_a_winner():
    found = bench.winners(bench.draw(60, 1, **bench.PILOT, skills=[70] * 5))
    assert found["Calibrated"] <= bench.FALSE_WINNERS
    assert found["Paper's priors"] > 0.5


def test_the_most_used_tool_is_not_favoured():
    firsts = bench.picks(bench.draw(80, 1, **bench.tools(edge=0)))
    assert firsts.at["most", "Calibrated"] < 0.4
    assert firsts.at["most", "Paper's priors"] > 0.5
