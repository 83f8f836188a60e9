import numpy as np
import pandas as pd
import pytest
from fake_llm import completion, verdict
from studies import judged, write, write_gradable

from collab_utils import InputError, grading, load_study
from collab_utils._commands.sample import read_sample, write_sample


def test_icc_matches_shrout_and_fleiss():
    """Their 1979 example, whose ICC(2,1) is 0.29, with the interval 0.019 to 0.761."""
    scores = pd.DataFrame([[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]])
    found = grading.icc(scores)
    assert [found[key] for key in ("estimate", "low", "high")] == pytest.approx([0.290, 0.019, 0.761], abs=5e-4)


def test_icc_says_why_where_it_is_undefined():
    assert np.isnan(grading.icc(pd.DataFrame({"a": [5, 5, 5], "b": [5, 5, 5]}))["estimate"])
    assert "exactly" in grading.icc(pd.DataFrame({"a": [1, 2, 3], "b": [1, 2, 3]}))["reason"]


def test_the_llm_rubric_judge_has_its_published_figures_and_is_called_poor(shared):
    folder = shared / "data/llm-rubric/data/real_data"
    people = pd.read_csv(folder / "human_judges_real_convs_FIXED_ANON.tsv", sep="\t", index_col="text_id")["Q0"]
    llm = pd.read_csv(folder / "gpt-3.5-turbo-16k_real_evaluations_FIXED.tsv", sep="\t", index_col="text_id")
    llm = llm[llm["criterion"] == "Q0"]
    chances = llm.filter(like="_prob").set_axis([1, 2, 3, 4], axis=1)
    known = [
        (chances @ np.arange(1, 5), [0.918676, 0.177301, 0.086675]),
        (chances.idxmax(axis=1), [1.201643, 0.140091, 0.086990]),
        (llm["sample_llm"], [1.173321, 0.087664, 0.038656]),
    ]
    for judge, figures in known:
        found = grading.against_people(judge, people, good=0.7, poor=0.4)
        assert [found["rmse"], found["pearson"], found["spearman"]] == pytest.approx(figures, abs=1e-5)
        assert (found["n"], found["rmse_of_mean"]) == (223, pytest.approx(0.792847, abs=1e-6))
        assert found["verdict"] == "poor" and found["rmse"] > found["rmse_of_mean"]
    assert grading.against_people(known[0][0], people, good=0.7, poor=0.4)["bias"] == pytest.approx(0.4578, abs=1e-4)


@pytest.mark.parametrize(
    ("judge", "count", "verdict"),
    [(lambda x: x + 3, 20, "good"), (lambda x: 0 * x, 20, "poor"), (lambda x: x, 5, "unknown")],
)
def test_a_close_judge_a_constant_one_and_too_few_grades(judge, count, verdict):
    people = pd.Series(np.linspace(0, 90, count))
    found = grading.against_people(judge(people), people, good=0.7, poor=0.4)
    assert found["verdict"] == verdict
    assert np.isfinite([found["bias"], found["rmse"], found["rmse_of_mean"]]).all()


def test_panels_after_a_judge_retires(tmp_path, server):
    def respond(request):
        answer = verdict(request)
        answer["criterion_2"]["points"] = {"old": 0, "stays": 4, "new": 20}[request["model"]]
        return completion(answer)

    server.respond, works = respond, [f"quality 0.5 number {i}" for i in range(4)]
    judged(write_gradable(tmp_path, works[:2], [server.toml("old"), server.toml("stays")]))
    write_gradable(tmp_path, works, [server.toml("old", "retired = true"), server.toml("stays"), server.toml("new")])
    options = grading.panel_options(load_study(tmp_path), judged(tmp_path)).set_index("PANEL")

    assert [request["model"] for request in server.requests].count("old") == 2
    assert options["scored"].to_dict() == {"all": 2, "shared": 4, "active": 4}
    assert options.loc["active", ["judges", "compared", "shift"]].tolist() == ["openai/stays, openai/new", 2, 10]


def test_a_sample_is_blind_stratified_and_reads_back(tmp_path, server):
    study = write_gradable(tmp_path / "study", [f"quality {i / 30:.2f}" for i in range(30)], [server.toml()])
    write(study, {"grades.csv": "session_id,grader_id,score,remark\ns0,ada,10,kept\n"})
    judged(study)
    sample = tmp_path / "sample"
    assert write_sample(load_study(study), sample, 6) == 6

    numbers = {p.parts[-3]: round(30 * float(p.read_text().split()[1])) for p in sample.glob("*/work/answer.txt")}
    assert {(number % 2, number // 10) for number in numbers.values()} == {(a, t) for a in (0, 1) for t in (0, 1, 2)}
    header, *rows = (line.split(",") for line in (sample / "grades.csv").read_text().split())
    assert (header, [row[:2] for row in rows]) == (["item", "score", "sample"], [[i, ""] for i in sorted(numbers)])

    write(sample, {"grades.csv": "item,score\n" + "".join(f"{item},{n}\n" for item, n in numbers.items())})
    assert [read_sample(load_study(study), sample, "bo") for _ in range(2)] == [6, 0]
    grades = load_study(study).grades
    assert grades.loc[0, "remark"] == "kept"
    assert dict(grades.loc[1:, ["session_id", "score"]].to_numpy()) == {f"s{n}": n for n in numbers.values()}

    write(sample, {"grades.csv": "item,score\nwork-0,5\n"})
    with pytest.raises(InputError, match="row 2"):
        read_sample(load_study(study), sample, "cy")
