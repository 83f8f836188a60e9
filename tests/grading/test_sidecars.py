"""No judge reads a file's sidecar, and a reply that was stored when judges did is still found."""

import json
from contextlib import contextmanager

import pytest
from fake_llm import text_of
from studies import judged, write, write_gradable

from collab_utils import grading, load_study
from collab_utils.grading.llm import LLM

ZONE = "[ZoneTransfer]\nZoneId=3\nHostUrl=https://agent.example/files\n"
SIDECAR = "memo.txt\uf03aZone.Identifier"  # the form that every system can write
WORK = {"memo.txt": "quality 0.5", SIDECAR: ZONE, "notes.txt": "Sums."}


@contextmanager
def sidecars_count_as_files():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("collab_utils.documents.extraction.is_sidecar", lambda name: False)
        yield


def delete_sidecars(study):
    for path in list(study.rglob("*Zone.Identifier")):
        path.unlink()


@pytest.mark.parametrize("options", ["", "tools = true", "references = true"])
def test_no_judge_is_shown_a_sidecar_and_none_changes_a_key(tmp_path, server, options):
    study = write_gradable(tmp_path, [WORK], [server.toml(extra=options)])
    write(study, {"tasks/t/references/rates.csv": "19", "tasks/t/references/rates.csv_Zone.Identifier": ZONE})
    assert judged(study)["score"].tolist() == [50]
    assert not any("Zone" in text_of(request) for request in server.requests)

    delete_sidecars(study)
    assert judged(study, live=False)["score"].tolist() == [50]


def test_the_key_that_an_earlier_release_gave_is_found(tmp_path, server):
    study = write_gradable(tmp_path, [WORK], [server.toml()])
    write(study, {"prompts/judge.md": "Grade the work."})
    key = "ef2359e9a5c28764a76f5b484e095f9062c9a0aaff9f0edd2c2e39b1b6a34075"
    verdicts = {f"criterion_{n}": {"reason": "", "points": 10} for n in (1, 2)}
    record = {"key": key, "time": "2026-01-01", "model": "openai/judge", "reply": json.dumps(verdicts)}
    write(study, {f"replies/judgements/{key}.json": record})

    assert judged(study, live=False)["score"].tolist() == [20]


@pytest.mark.parametrize("deleted_since", [False, True])
@pytest.mark.parametrize("options", ["", "per_criterion = true"])
def test_a_reply_that_saw_a_sidecar_is_not_paid_for_again(tmp_path, server, options, deleted_since):
    study = write_gradable(tmp_path, [WORK], [server.toml(extra=options)])
    with sidecars_count_as_files():
        judged(study)
    paid = len(server.requests)
    assert "agent.example" in text_of(server.requests[0])
    if deleted_since:
        delete_sidecars(study)

    assert judged(study)["score"].tolist() == [50]
    assert len(server.requests) == paid


def test_a_reply_about_a_file_that_has_since_been_deleted_is_not_taken_for_one_about_a_sidecar(tmp_path, server):
    study = write_gradable(tmp_path, [WORK], [server.toml()])
    judged(study)
    (study / "sessions/s0/deliverables/notes.txt").unlink()

    assert judged(study, live=False)["status"].tolist() == ["not asked"]


def test_work_that_differs_only_in_its_sidecars_shares_the_reply_that_any_of_it_has(tmp_path, server):
    oddly_named = {"memo.txt": "quality 0.5", "memo.txt_Zone (1).Identifier": ZONE}
    with sidecars_count_as_files():
        judged(write_gradable(tmp_path, [None, oddly_named], [server.toml()]))
    study = write_gradable(tmp_path, [{"memo.txt": "quality 0.5"}, oddly_named], [server.toml()])

    assert judged(study, live=False)["score"].tolist() == [50, 50]


def test_the_parts_of_a_question_that_was_split_are_found(tmp_path, hosted):
    criteria = [{"description": f"Point {n} is made.", "points": 1} for n in range(30)]
    rubric = {"total_points": 30, "scoring_categories": [{"name": "Points", "criteria": criteria}]}
    study = write_gradable(tmp_path, [WORK], [hosted.toml("anthropic")], rubric=rubric)
    with sidecars_count_as_files():
        judged(study)

    assert list(study.glob("replies/judgements/*.failed-*"))
    assert judged(study, live=False)["score"].tolist() == [50]


def test_a_regrade_asks_once_more_without_the_sidecar(tmp_path, server):
    study = write_gradable(tmp_path, [WORK, "quality 1"], [server.toml()])
    with sidecars_count_as_files():
        judged(study)
    for _ in range(2):
        judged(study, regrade=True)

    assert len(server.requests) == 3
    assert "Zone" not in text_of(server.requests[-1])


def test_a_sidecar_among_the_references_orphans_no_rubric_and_no_verdict(tmp_path, server):
    judge = server.toml(extra="references = true")
    study = write_gradable(tmp_path, ["quality 1"], [judge], f"rubric_model = {server.toml('writer')}", None)
    write(study, {"tasks/t/references/rates.csv": "19", "tasks/t/references/rates.csv_Zone.Identifier": ZONE})
    points = {"correctness": 40, "completeness": 20, "requirements": 25, "quality": 15}

    def rubric_status():
        return grading.write_rubrics(LLM(load_study(study), live=True), points)["status"].tolist()

    with sidecars_count_as_files():
        rubric_status()
        judged(study)

    assert rubric_status() == ["ok"]
    (study / "rubrics/t.json").unlink()
    assert rubric_status() == ["ok"]
    assert judged(study)["score"].tolist() == [100]
    assert len(server.requests) == 2
