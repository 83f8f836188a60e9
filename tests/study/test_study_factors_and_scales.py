"""Arms that are combinations of factors, and survey scales."""

import numpy as np
import pytest
from studies import keywords, write

from collab_utils import InputError, load_study

ROWS = ["p1,low,none,50", "p2,High,none,60", "p3,low,full,55", "p4,high ,full,70"]
FACTORS = keywords("--factor accuracy --factor explanation")


def sheet(folder, rows=ROWS, header="participant,Accuracy,explanation,score"):
    return write(folder, {"t.csv": "\n".join([header, *rows])}) / "t.csv"


def test_the_arms_are_the_combinations_and_nothing_is_asked(tmp_path):
    study = load_study(sheet(tmp_path), **FACTORS)
    assert study.sessions["agent_id"].tolist() == [
        f"Accuracy={a}, explanation={b}" for b in ("none", "full") for a in ("low", "High")
    ]
    assert (study.config.factors, study.questions, study.config.control) == (["Accuracy", "explanation"], [], None)


def test_a_column_that_names_each_combination_keeps_its_names_and_its_control(tmp_path):
    rows = [f"{row},{name}" for row, name in zip(ROWS, "ABCD", strict=True)] + ["p5,,,40,No AI"]
    study = load_study(sheet(tmp_path, rows, "participant,accuracy,explanation,score,arm"), **FACTORS)
    assert (study.sessions["agent_id"].tolist(), study.config.control) == ([*"ABCD", "No AI"], "No AI")


def test_the_agent_can_be_one_of_the_factors(tmp_path):
    path = sheet(tmp_path, header="human_id,agent_id,explanation,score")
    study = load_study(path, factors=["agent_id", "explanation"])
    assert study.sessions["agent_id"].nunique() == 4 and study.sessions[study.config.factors].nunique().eq(2).all()


@pytest.mark.parametrize(
    ("rows", "factors", "message"),
    [
        ([*ROWS, "p5,low,,40"], ["accuracy", "explanation"], "row 6"),
        (ROWS, ["accuracy", "explanations"], "Did you mean"),
        (ROWS, ["accuracy"], "two or more"),
    ],
)
def test_a_faulty_design_is_refused(tmp_path, rows, factors, message):
    with pytest.raises(InputError, match=message):
        load_study(sheet(tmp_path, rows), factors=factors)


def surveyed(folder, settings):
    sessions = "human_id,agent_id,score\n" + "".join(f"p{i},{'ab'[i % 2]},{50 + i}\n" for i in range(4))
    answers = "human_id,t1,t2,t3\np0,5,4,2\np1,2,3,5\np2,4,,2\np3,3,,\n"
    return write(folder, {"sessions.csv": sessions, "surveys/pre.csv": answers, "study.toml": settings})


SCALE = '[scales.trust]\nitems = ["t1", "t2", "t3"]\nreversed = ["t3"]\n'


@pytest.mark.parametrize(("ends", "mirror"), [("range = [1, 7]", 8), ("[items.t3]\nrange = [1, 5]", 6), ("", 7)])
def test_a_scale_is_the_mean_of_its_items_and_stands_in_for_them(tmp_path, ends, mirror):
    study = load_study(surveyed(tmp_path, SCALE + ends))
    expected = [(5 + 4 + mirror - 2) / 3, (2 + 3 + mirror - 5) / 3, (4 + mirror - 2) / 2, np.nan]
    assert list(study.survey("pre")) == ["trust"] and study.items["trust"].title == "Trust"
    np.testing.assert_allclose(study.survey("pre")["trust"], expected)
    assert study.surveys["pre"]["t3"].tolist()[:2] == [2, 5]


def test_an_item_of_two_scales_keeps_the_range_that_one_of_them_states(tmp_path):
    study = load_study(surveyed(tmp_path, SCALE + 'range = [1, 7]\n[scales.short]\nitems = ["t1", "t2"]\n'))
    assert study.items["t1"].ends == study.items["short"].ends == (1, 7)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (SCALE.replace("t2", "t9"), "t9"),
        (SCALE + "range = [1, 4]", "row 2"),
        (SCALE + "[items.t1]\nrange = [1, 5]\n[items.t2]\nrange = [1, 7]", "different ranges"),
    ],
)
def test_a_faulty_scale_is_refused(tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        load_study(surveyed(tmp_path, settings))
