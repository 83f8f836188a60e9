"""Spending stops when the user says so, or when it cannot lead anywhere."""

import _thread
import sys
import threading
import time

import pytest
from fake_llm import HANG_UP, completion, error, text_of
from studies import judged, write_gradable

from collab_utils import InputError
from collab_utils.grading.sending import BUSY_TRIES, FAILURES_IN_A_ROW

WORKS = [f"quality 1, number {i}." for i in range(20)]


def interrupt_and_wait_until_it_is_seen():
    """The test must use `capsys`, whose stream can be read without emptying it."""
    _thread.interrupt_main()
    deadline = time.monotonic() + 60
    while "Interrupt again" not in sys.stderr.getvalue() and time.monotonic() < deadline:
        time.sleep(0.01)


def test_an_interrupt_without_a_signal_as_on_windows_stops_the_sending(tmp_path, server, capsys):
    def respond(request):
        if len(server.requests) == 3:
            interrupt_and_wait_until_it_is_seen()

    server.respond = respond
    study = write_gradable(tmp_path, WORKS, [server.toml()], "concurrency = 1")
    with pytest.raises(KeyboardInterrupt):
        judged(study)
    assert len(server.requests) == len(list(study.glob("replies/judgements/*"))) == 3
    assert "Interrupt again" in capsys.readouterr().err


def test_a_second_interrupt_leaves_nothing_running(tmp_path, server, capsys):
    release = threading.Event()

    def respond(request):
        interrupt_and_wait_until_it_is_seen()
        _thread.interrupt_main()
        release.wait(60)

    server.respond = respond
    study = write_gradable(tmp_path, WORKS[:1], [server.toml()])
    with pytest.raises(KeyboardInterrupt):
        judged(study)
    release.set()
    time.sleep(0.5)  # for the abandoned call's reply to arrive
    assert not list(study.glob("replies/judgements/*"))


@pytest.mark.parametrize(
    ("response", "tries", "why"),
    [(error(503), BUSY_TRIES, "server error"), (completion("", "length"), 1, "max_tokens")],
)
def test_a_model_that_fails_everything_stops_the_run(tmp_path, server, response, tries, why):
    server.respond = lambda request: response if len(server.requests) > 2 else None
    study = write_gradable(tmp_path, WORKS, [server.toml()], "concurrency = 1")
    with pytest.raises(InputError, match=f"in a row.*{why}"):
        judged(study)
    assert len(server.requests) == 2 + FAILURES_IN_A_ROW * tries
    server.respond = lambda request: None
    assert judged(study, regrade=True)["score"].tolist() == [100] * 20


def test_failures_that_overtake_good_replies_are_not_in_a_row(tmp_path, server):
    def respond(request):
        return completion("", "length") if "hopeless" in text_of(request) else time.sleep(0.4)

    server.respond = respond
    works = [*WORKS[:2], *(f"hopeless {i}" for i in range(FAILURES_IN_A_ROW)), WORKS[2]]
    study = write_gradable(tmp_path, works, [server.toml()], "concurrency = 2")
    assert judged(study)["status"].tolist() == ["ok"] * 2 + ["failed"] * FAILURES_IN_A_ROW + ["ok"]


def test_work_that_always_fails_does_not_block_the_rest_for_good(tmp_path, server):
    server.respond = lambda request: completion("", "length") if "hopeless" in text_of(request) else None
    study = write_gradable(
        tmp_path, [f"hopeless {i}" for i in range(6)] + WORKS[:2], [server.toml()], "concurrency = 1"
    )
    with pytest.raises(InputError, match="in a row"):
        judged(study)
    assert judged(study)["status"].tolist() == ["failed"] * 6 + ["ok"] * 2


@pytest.mark.parametrize(
    "message", ["upstream took too long to respond", "could not refresh credentials", "model is loading: not found"]
)
def test_a_servers_passing_fault_is_tried_again_whatever_its_words(tmp_path, server, message):
    server.respond = lambda request: error(503, message) if len(server.requests) == 1 else None
    assert judged(write_gradable(tmp_path, WORKS[:1], [server.toml()]))["score"].tolist() == [100]


def test_moderation_of_one_piece_of_work_stops_no_other(tmp_path, server):
    server.respond = lambda request: error(403, "Flagged by moderation") if "number 0" in text_of(request) else None
    assert judged(write_gradable(tmp_path, WORKS[:2], [server.toml()]))["status"].tolist() == ["failed", "ok"]


def test_a_call_that_broke_off_is_not_passed_as_free(tmp_path, server, capsys):
    server.respond = lambda request: HANG_UP if len(server.requests) < 3 else None
    judged(write_gradable(tmp_path, WORKS[:1], [server.toml()]))
    assert "broke off: 2. They may be charged" in capsys.readouterr().err


def test_calls_that_wait_for_the_budget_keep_a_pause_too(tmp_path, server):
    server.delay = 0.1
    server.respond = lambda request: error(429, Retry_After="0.7") if len(server.requests) == 2 else None
    judge = server.toml(extra="price = { input = 0, output = 100 }, settings = { max_tokens = 1000 }")
    judged(write_gradable(tmp_path, WORKS[:5], [judge]), budget=0.15)  # room for one call at a time
    assert server.requests[2]["_time"] - server.requests[1]["_time"] >= 0.7


def test_a_stand_in_for_a_key_is_not_masked_in_a_reply(tmp_path, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "anything")
    judged(write_gradable(tmp_path, ["It omits anything useful."], [server.toml()]))
    assert "omits anything useful" in next(tmp_path.glob("replies/judgements/*")).read_text()


def test_a_number_too_long_to_read_is_an_invalid_reply(tmp_path, server):
    server.respond = lambda request: completion('{"criterion_1": ' + "9" * 5000 + "}")
    assert judged(write_gradable(tmp_path, WORKS[:1], [server.toml()]))["status"].tolist() == ["failed"]
