import functools
import http.server
import threading

import pytest
from studies import write_release

from collab_utils import InputError, load_study
from collab_utils._commands.import_studies import DATASET, REVISION, import_collabskill


def test_the_authors_row_filter_is_applied_and_each_exclusion_has_its_reason(tmp_path):
    import_collabskill(write_release(tmp_path / "release"), tmp_path / "study")
    study = load_study(tmp_path / "study")
    assert study.sessions["score"].tolist() == [3, 2, 1]
    assert study.dropped["reason"].tolist() == ["grading not done", "skipped", "no score", "no person or agent"]
    assert study.tasks["source"].tolist() == ["apex"]
    assert len(study.released_ratings) == 4 and study.config.assigned
    assert study.log_path("s0").is_file()


def test_sessions_json_alone_is_enough_and_zero_is_a_score(tmp_path):
    record = '{"user_id": 7, "agent_id": "codex", "autograde_status": "done", "autograde_overall_score": 0}'
    (tmp_path / "sessions.json").write_text(f"[{record}]")
    import_collabskill(tmp_path, tmp_path / "study")
    assert load_study(tmp_path / "study").sessions[["human_id", "score"]].to_numpy().tolist() == [["7", 0]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[{", "not valid JSON"),
        ('{"a": 1}', "does not hold a list"),
        ("[{}]", "no graded session"),
        ('[{"user_id": 1, "agent_id": "a", "autograde_status": "done", "autograde_overall_score": "x"}]', "record 1"),
    ],
)
def test_a_bad_release_is_refused_and_leaves_nothing(tmp_path, content, message):
    (tmp_path / "sessions.json").write_text(content)
    with pytest.raises(InputError, match=message):
        import_collabskill(tmp_path, tmp_path / "study")
    assert [path.name for path in tmp_path.iterdir()] == ["sessions.json"]


def test_without_a_folder_the_pinned_revision_is_downloaded(tmp_path, monkeypatch):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "hub")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.server_port}")
        with pytest.raises(InputError, match="--from"):
            import_collabskill(None, tmp_path / "study")
        write_release(tmp_path / "hub/datasets" / DATASET / "resolve" / REVISION)
        import_collabskill(None, tmp_path / "study")
        hub.shutdown()
    study = load_study(tmp_path / "study")
    assert len(study.sessions) == 3
    assert study.log_path("s0") and not study.log_path("s1")
