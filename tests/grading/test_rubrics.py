import json

import pytest
from fake_llm import completion, text_of, verdict
from studies import RUBRIC, judged, write, write_gradable

from collab_utils import InputError, grading, load_study
from collab_utils.grading.llm import LLM
from collab_utils.grading.rubric_writing import share_out

POINTS = {"correctness": 40, "completeness": 20, "requirements": 25, "quality": 15}


@pytest.fixture
def study(tmp_path, server):
    write_gradable(tmp_path, ["quality 1, my answer"], [server.toml()], f"rubric_model = {server.toml('writer')}", None)
    return write(tmp_path, {"tasks/t/references/invoices.csv": "amount\n19\n23\n"})


def written(study, **options):
    return grading.write_rubrics(LLM(load_study(study), live=True), POINTS, **options).iloc[0]


def test_a_rubric_comes_from_the_prompt_and_references_alone_in_the_papers_categories(study, server):
    assert written(study)["status"] == "ok"
    sent = text_of(server.requests[0])
    assert "Add up the invoices." in sent and "19\n23" in sent and "my answer" not in sent
    rubric = json.loads((study / "rubrics/t.json").read_text())
    assert [(c["name"], sum(each["points"] for each in c["criteria"])) for c in rubric["scoring_categories"]] == [
        ("Correctness & Accuracy", 40),
        ("Deliverable Completeness", 20),
        ("Task Requirements", 25),
        ("Technical Quality", 15),
    ]
    assert judged(study)["score"].tolist() == [100]


def test_a_rubric_is_never_overwritten_and_is_flagged_when_its_task_changes(study, server):
    written(study)
    before = (study / "rubrics/t.json").read_bytes()
    write(study, {"tasks/t/references/invoices.csv": "amount\n20\n"})
    assert written(study)["status"] == "task changed"
    assert (study / "rubrics/t.json").read_bytes() == before
    assert len(server.requests) == 1


def test_a_reply_with_an_empty_category_makes_no_rubric(study, server):
    server.respond = lambda request: completion(verdict(request) | {"quality": {"criteria": []}})
    assert written(study)[["status", "note"]].tolist() == ["failed", "quality has no criterion"]
    assert judged(study)["status"].tolist() == ["no rubric"]


def test_an_official_rubric_is_used_when_preferred_and_costs_nothing(study, server):
    write(study, {"rubrics/official/t.json": RUBRIC})
    assert written(study, prefer="official")["source"] == "official"
    assert not server.requests
    written(study)
    counts = [
        len(grading.read_rubrics(load_study(study), prefer=kind)["t"].criteria()) for kind in ("official", "generated")
    ]
    assert counts == [2, 4]


def test_recall_and_precision_ask_about_each_rubrics_criteria_in_turn(study, server):
    written(write(study, {"rubrics/official/t.json": RUBRIC}))
    server.respond = lambda request: completion(verdict(request) | {"criterion_1": {"reason": "", "result": "yes"}})
    loaded = load_study(study)
    kinds = [grading.read_rubrics(loaded, only=kind) for kind in ("generated", "official")]
    matches = grading.compare_rubrics(LLM(loaded, live=True), *kinds)
    assert matches.groupby("measure")["matched"].mean().to_dict() == {"recall": 1 / 2, "precision": 1 / 4}


@pytest.mark.parametrize("weights", [[1, 1, 1], [10, 8, 7], [1] * 70, [1000, 0.001]])
def test_shares_add_up_and_leave_no_criterion_worthless(weights):
    shares = share_out(25, weights)
    assert sum(shares) == pytest.approx(25) and min(shares) > 0
    assert shares == pytest.approx([25 * weight / sum(weights) for weight in weights], abs=0.5)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (json.dumps(RUBRIC).replace("80", "75"), "add up to 95, not 100"),
        (json.dumps(RUBRIC).replace('"Facts"', '"Facts", "max_points": 40'), "worth 80, but max_points is 40"),
        (json.dumps(RUBRIC).replace("80", '"many"'), r"criteria\.0\.points is 'many'"),
        (json.dumps(RUBRIC)[:-3], "not valid JSON"),
        ("{}", "scoring_categories is missing"),
    ],
)
def test_a_users_faulty_rubric_is_named_before_any_call(study, server, content, message):
    with pytest.raises(InputError, match=rf"t\.json.*{message}"):
        written(write(study, {"rubrics/t.json": content}))
    assert not server.requests


def test_after_an_edit_the_old_scores_are_shown_and_not_used(tmp_path, server):
    study = write_gradable(tmp_path, ["quality 0.5"], [server.toml()])
    judged(study)
    write(study, {"rubrics/t.json": json.dumps(RUBRIC).replace("42", "43")})
    loaded = load_study(study)
    assert judged(study, live=False)["score"].isna().all()
    assert grading.before_edits(LLM(loaded), grading.read_rubrics(loaded))["score"].tolist() == [50]
