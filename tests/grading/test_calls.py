"""Providers differ, and calls cost money. Requests are counted at the server."""

import io
import json
import re
import socket
import threading
import time

import pytest
from fake_llm import HANG_UP, FakeLLM, completion, error, tokens_in, verdict
from PIL import Image
from studies import judged, write_gradable

from collab_utils import InputError
from collab_utils.grading import cost, provider
from collab_utils.grading.sending import BUSY_TRIES
from collab_utils.study.config import ModelSpec

KEY = "sk-" + "not-a-real-key-" * 2
WORKS = [f"quality 1, number {i}" for i in range(12)]


def test_retry_after_is_honoured_with_one_stored_reply(tmp_path, server):
    server.respond = lambda request: error(429, Retry_After="0.5") if len(server.requests) == 1 else None
    study = write_gradable(tmp_path, ["quality 1"], [server.toml()])
    assert judged(study)["score"].tolist() == [100]
    first, second = server.requests
    assert second["_time"] - first["_time"] >= 0.5
    assert len(list(study.glob("replies/judgements/*"))) == 1


def test_a_server_that_keeps_failing_gets_a_bounded_number_of_requests(tmp_path, server):
    server.respond = lambda request: error(503)
    assert judged(write_gradable(tmp_path, ["work"], [server.toml()]))["status"].tolist() == ["failed"]
    assert len(server.requests) == BUSY_TRIES


def test_under_a_tight_rate_limit_every_call_gets_its_turn(tmp_path, server):
    allowed, lock = [0.0], threading.Lock()

    def respond(request):
        with lock:
            if time.monotonic() < allowed[0]:
                return error(429, Retry_After="0.1")
            allowed[0] = time.monotonic() + 0.1
            return None

    server.respond = respond
    assert set(judged(write_gradable(tmp_path, WORKS, [server.toml()]))["score"]) == {100}


def test_a_call_that_hangs_times_out_and_is_made_again(tmp_path, server):
    server.respond = lambda request: time.sleep(30) if len(server.requests) == 1 else None
    assert judged(write_gradable(tmp_path, ["quality 1"], [server.toml()], "timeout_s = 1"))["score"].tolist() == [100]
    assert len(server.requests) >= 2


def test_calls_run_at_once(tmp_path, server):
    together = threading.Barrier(4, timeout=20)  # breaks, and so fails the calls, unless four are in flight

    def respond(request):
        if len(server.requests) > 1:
            together.wait()

    server.respond = respond
    assert set(judged(write_gradable(tmp_path, WORKS[:9], [server.toml()], "concurrency = 4"))["score"]) == {100}


@pytest.mark.parametrize(
    ("response", "message"),
    [
        (error(401, f"Incorrect API key provided: {KEY}"), "the key is missing or was refused"),
        (error(404, "The model `judge` does not exist"), "no such model"),
        (error(429, Retry_After="86400"), "pause of 1,440 minutes"),
        (error(400, "Unsupported value: 'temperature' does not support 0"), "openai/judge.*rejects the setting temp"),
    ],
)
def test_a_fault_that_every_call_would_meet_stops_at_the_first(tmp_path, server, monkeypatch, response, message):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("COLLAB_ALLOW_HOSTS", "127.0.0.1")
    server.respond = lambda request: response
    with pytest.raises(InputError, match=message) as raised:
        judged(write_gradable(tmp_path, WORKS, [server.toml(extra="settings = { temperature = 0 }")]))
    assert len(server.requests) == 1
    assert KEY not in str(raised.value)


def test_our_own_defaults_send_no_sampling_setting(tmp_path, server):
    judged(write_gradable(tmp_path, ["work"], [server.toml("o3")]))
    assert {name for name in server.requests[0] if name[0] != "_"} == {"model", "messages", "response_format"}


def test_a_server_that_is_down_is_one_message(tmp_path):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        judge = f'{{ model = "openai/judge", api_base = "http://127.0.0.1:{unheard.getsockname()[1]}/v1" }}'
        with pytest.raises(InputError, match="could not be reached"):
            judged(write_gradable(tmp_path, WORKS, [judge]))


@pytest.mark.parametrize("approval", [None, "COLLAB_ALLOW_HOSTS", "OPENAI_API_BASE"])
def test_the_key_goes_only_where_the_user_approved_and_is_never_stored(tmp_path, server, monkeypatch, approval):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    if approval:
        monkeypatch.setenv(approval, server.url if approval == "OPENAI_API_BASE" else "localhost, 127.0.0.1")
    server.respond = lambda request: completion(request["_authorization"]) if len(server.requests) == 1 else None
    judged(write_gradable(tmp_path, ["work"], [server.toml()]))
    assert (KEY in server.requests[0]["_authorization"]) == bool(approval)
    assert not any(KEY in path.read_text() for path in tmp_path.rglob("*.json"))


def test_an_address_that_only_the_study_names_is_refused_before_any_call(tmp_path, server, monkeypatch):
    monkeypatch.setattr("collab_utils.grading.provider._THIS_MACHINE", ())  # our server now counts as a stranger's
    with pytest.raises(InputError, match=r"COLLAB_ALLOW_HOSTS=127\.0\.0\.1"):
        judged(write_gradable(tmp_path, ["work"], [server.toml()]))
    assert not server.requests


def test_settings_cannot_carry_an_address(tmp_path, server):
    with pytest.raises(InputError, match="base_url"):
        judged(write_gradable(tmp_path, ["work"], [server.toml(extra=f'settings = {{ base_url = "{server.url}" }}')]))


def test_an_unknown_price_refuses_a_budget_and_never_reads_as_free(tmp_path, server, capsys):
    study = write_gradable(tmp_path, ["work"], [server.toml()])
    with pytest.raises(InputError, match=r"price = \{"):
        judged(study, budget=1)
    assert not server.requests
    judged(study)
    said = capsys.readouterr().err
    assert "estimated cost unknown" in said and "$0.00" not in said
    assert f"{tokens_in(server.requests[0]) + 20} tokens, cost unknown" in said


def test_calls_in_flight_cannot_overrun_the_budget(tmp_path, server, capsys):
    server.delay = 0.05
    server.respond = lambda request: completion(verdict(request), tokens=(300, request.get("max_tokens", 1000)))
    judge = server.toml(extra="price = { input = 1, output = 100 }, settings = { max_tokens = 1000 }")
    study = write_gradable(tmp_path, WORKS, [judge])
    totals = judged(study, budget=0.55)
    assert len(server.requests) == totals["score"].count() == 5  # each costs $0.1003
    assert "BUDGET held back 7 calls" in capsys.readouterr().err
    assert judged(study)["score"].count() == len(server.requests) == 12


def test_under_a_budget_every_reply_has_a_limit(tmp_path, server):
    judged(write_gradable(tmp_path, ["work"], [server.toml(extra="price = { input = 1, output = 1 }")]), budget=1)
    assert server.requests[0]["max_tokens"] == cost.REPLY_CAP


@pytest.mark.parametrize("name", ["openai/gpt-4.1", "gpt-4o", "anthropic/claude-sonnet-4-6", "gemini/gemini-2.5-pro"])
@pytest.mark.parametrize("read", [1_000, 300_000])
def test_prices_are_litellms(name, read):
    expected = sum(provider.load().cost_per_token(name, prompt_tokens=read, completion_tokens=300))
    assert cost.cost_of(ModelSpec(model=name), cost.Usage(read, 300)) == pytest.approx(expected)
    assert cost.cost_of(ModelSpec(model=name, price={"input": 0, "output": 0}), cost.Usage(read, 300)) == pytest.approx(
        expected
    )


ANSWER = json.dumps({"criterion_1": {"reason": "", "points": 60}, "criterion_2": {"reason": "", "points": 5}})
ANTHROPIC = {
    "id": "1",
    "type": "message",
    "role": "assistant",
    "model": "m",
    "content": [{"type": "text", "text": ANSWER}],
    "stop_reason": "end_turn",
    "usage": {"input_tokens": 100, "output_tokens": 20},
}
GEMINI = {
    "candidates": [{"content": {"role": "model", "parts": [{"text": ANSWER}]}, "finishReason": "STOP"}],
    "usageMetadata": {"promptTokenCount": 100, "candidatesTokenCount": 20, "totalTokenCount": 120},
}


@pytest.mark.parametrize("name", ["openai/judge", "anthropic/claude-sonnet-4-6", "gemini/gemini-2.5-pro"])
def test_a_broken_line_is_not_tried_again_behind_the_budgets_back(tmp_path, server, monkeypatch, name):
    monkeypatch.setenv(f"{name.partition('/')[0].upper()}_API_KEY", KEY)
    monkeypatch.setenv("COLLAB_ALLOW_HOSTS", "127.0.0.1")
    server.respond = lambda request: HANG_UP
    judge = f'{{ model = "{name}", api_base = "{server.url}" }}'
    assert judged(write_gradable(tmp_path, ["work"], [judge]))["status"].tolist() == ["failed"]
    assert len(server.requests) == BUSY_TRIES


@pytest.mark.parametrize(
    ("name", "body"), [("anthropic/claude-sonnet-4-6", ANTHROPIC), ("gemini/gemini-2.5-pro", GEMINI)]
)
def test_other_providers_own_interfaces_get_the_schema_and_one_request_a_try(tmp_path, monkeypatch, name, body):
    monkeypatch.setenv(f"{name.partition('/')[0].upper()}_API_KEY", KEY)
    monkeypatch.setenv("COLLAB_ALLOW_HOSTS", "127.0.0.1")
    in_body = {"error": {"code": 429, "status": "RESOURCE_EXHAUSTED", "details": [{"retryDelay": "1s"}]}}
    replies = [(429, in_body, {}) if body is GEMINI else error(429, Retry_After="1"), error(500), (200, body, {})]
    with FakeLLM(lambda request: replies.pop(0)) as server:
        Image.new("RGB", (60, 40), "red").save(picture := io.BytesIO(), "PNG")
        judge = f'{{ model = "{name}", api_base = "{server.url}", images = true }}'
        study = write_gradable(tmp_path, [{"chart.png": picture.getvalue()}], [judge])
        assert judged(study)["score"].tolist() == [65]
    first, second, last = server.requests
    assert second["_time"] - first["_time"] >= 1
    assert '"required": ["criterion_1", "criterion_2"]' in json.dumps(last)
    assert re.search(r'"(media|mime)_type": "image/png"', json.dumps(last))
    (record,) = (json.loads(path.read_text()) for path in study.glob("replies/judgements/*"))
    assert record["cost_usd"] == pytest.approx(cost.cost_of(ModelSpec(model=name), cost.Usage(100, 20)))
