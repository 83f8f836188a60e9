import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from studies import RUBRIC, judged, write, write_gradable

from collab_utils import InputError, documents
from collab_utils._reading import Files


def test_nothing_is_sent_without_live_and_the_plan_is_shown(tmp_path, server, capsys):
    judge = server.toml(extra="price = { input = 1000, output = 0 }")
    totals = judged(write_gradable(tmp_path, ["one", "two", "two"], [judge]), live=False)
    assert set(totals["status"]) == {"not asked"} and totals["score"].isna().all()
    assert not server.requests
    said = capsys.readouterr().err
    assert f"2 calls for judgements to openai/judge at {server.url}" in said
    assert "estimated cost $0." in said


def test_identical_work_shares_a_reply_and_a_moved_study_replays(tmp_path, server):
    study = write_gradable(tmp_path / "here", ["quality 1", "quality 0.25", "quality 1"], [server.toml()])
    assert judged(study)["score"].tolist() == [100, 25, 100]
    assert judged(shutil.move(study, tmp_path / "there"))["score"].tolist() == [100, 25, 100]
    assert len(server.requests) == 2


EDITED = json.loads(json.dumps(RUBRIC).replace("tidy", "neat"))


@pytest.mark.parametrize(
    ("edit", "calls"),
    [
        ({"sessions/s0/deliverables/answer.txt": "quality 0"}, 2),
        ({"sessions/s0/deliverables/more.txt": "more"}, 2),
        ({"tasks/t/prompt.md": "Add up the receipts."}, 2),
        ({"prompts/judge.md": "Be strict."}, 2),
        ({"rubrics/t.json": EDITED}, 1),
        ({"rubrics/t.json": json.dumps(RUBRIC | {"corrections": "None."}, indent=4).replace("80", "80.0")}, 0),
        ({"tasks/t/prompt.md": "\ufeffAdd up the invoices.\r\n"}, 0),
        ({"sessions/s0/deliverables/.DS_Store": "litter"}, 0),
    ],
)
def test_only_what_an_edit_touches_is_asked_again(tmp_path, server, edit, calls):
    study = write_gradable(tmp_path, ["quality 1"], [server.toml(extra="per_criterion = true")])
    judged(study)
    judged(write(study, edit))
    assert len(server.requests) - 2 == calls


@pytest.mark.parametrize(("extra", "calls"), [("settings = { seed = 1 }", 1), ("price = { input = 1, output = 1 }", 0)])
def test_a_sampling_setting_is_part_of_the_key_and_a_price_is_not(tmp_path, server, extra, calls):
    judged(write_gradable(tmp_path, ["work"], [server.toml()]))
    judged(write_gradable(tmp_path, ["work"], [server.toml(extra=extra)]))
    assert len(server.requests) - 1 == calls


def test_a_replay_imports_no_litellm_and_parses_no_file(tmp_path, server):
    study = write_gradable(tmp_path, ["quality 1"], [server.toml()])
    judged(study)
    script = (
        "import sys, studies, collab_utils.documents as d; d.extract = None;"
        f"print(studies.judged({str(study)!r})['score'][0], 'litellm' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert done.stdout.split() == ["100.0", "False"], done.stderr


def test_a_better_reader_offers_a_regrade_and_spends_nothing_by_itself(tmp_path, server, monkeypatch, capsys):
    study = write_gradable(tmp_path, ["quality 0.5", "unchanged"], [server.toml()])
    judged(study)
    old = Files.read
    monkeypatch.setattr(Files, "read", lambda files: old(files).replace(b"quality 0.5", b"quality 1 and more"))
    for module in ("llm", "sending"):
        monkeypatch.setattr(f"collab_utils.grading.{module}.reader_version", lambda: f"{documents.READER_VERSION + 1}")

    assert judged(study)["score"].tolist() == [50, 0]
    assert "1 stored judgements saw less" in capsys.readouterr().err
    assert judged(study, regrade=True)["score"].tolist() == [100, 0]
    assert judged(study, regrade=True)["score"].tolist() == [100, 0]
    assert len(server.requests) == len(list(study.glob("replies/judgements/*.json"))) == 3


@pytest.mark.parametrize("damage", [lambda text: text[:50], lambda text: text.replace("80.0", "800.0")])
def test_a_damaged_reply_is_named_and_never_scored(tmp_path, server, damage):
    study = write_gradable(tmp_path, ["quality 1"], [server.toml()])
    judged(study)
    (path,) = study.glob("replies/judgements/*.json")
    path.write_text(damage(path.read_text()))
    with pytest.raises(InputError, match=path.name):
        judged(study)
