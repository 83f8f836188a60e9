"""Local servers whose context is too small, through real litellm. Each imitation follows its source or reports."""

import json
import threading
import time

import pytest
from fake_llm import completion, results_in, tokens_in, using, verdict
from fake_providers import openai
from studies import judged, write, write_gradable
from tokenizers import Tokenizer

from collab_utils.grading.tokens import shipped

PROSE = "The invoices were added up with care, and each supplier was asked to confirm its total. "
WORKS = {
    "prose just over the window": PROSE * 225,
    "a long sheet": "".join(f"INV-{n:05},2026-03-{n % 28 + 1:02},{n * 37 % 9_999}.50\n" for n in range(1_500)),
    "a sheet just over the window": "".join(f"INV-{n:05},2026-03-{n % 28 + 1:02},{n * 37}.50\n" for n in range(141)),
    "Chinese": "我们仔细核对了所有发票，并请每家供应商确认总额。" * 1_500,
}


def ollama(window):
    """Of a prompt that fills its window, Ollama keeps half a window and two tokens, unless it is told not to cut."""

    def respond(request):
        read = tokens_in(request) if tokens_in(request) < window else window // 2 + 2
        if not request["_path"].endswith("/api/chat"):
            return completion(verdict(request), tokens=(read, 20))
        if read < tokens_in(request) and request.get("truncate") is False:
            said = f"request ({tokens_in(request)} tokens) exceeds the available context size ({window} tokens)"
            return 400, {"error": said}, {}
        message = {"role": "assistant", "content": json.dumps(verdict(request))}
        return 200, {"message": message, "done": True, "prompt_eval_count": read, "eval_count": 20}, {}

    return respond


@pytest.mark.parametrize("route", ["openai", "ollama_chat"])
@pytest.mark.parametrize("work", WORKS)
def test_a_cut_prompt_gets_no_score_until_the_window_is_widened(tmp_path, server, route, work):
    judge = f'{{ model = "{route}/granite", api_base = "{server.url}" }}'
    study, server.respond = write_gradable(tmp_path, [f"quality 1 {WORKS[work]}"], [judge]), ollama(4_096)
    totals = judged(study)
    assert totals["score"].isna().all()
    assert ("2,050" if route == "openai" else "(4096 tokens)") in totals.at[0, "reason"]

    server.respond = ollama(131_072)
    assert judged(study)["score"].tolist() == [100]


def test_a_prompt_that_the_task_makes_too_long_gets_no_score(tmp_path, server):
    server.respond = ollama(4_096)
    study = write(write_gradable(tmp_path, ["quality 1"], [server.toml()]), {"tasks/t/prompt.md": PROSE * 300})
    assert judged(study)["status"].tolist() == ["failed"]


def test_a_judge_whose_tools_overfill_the_window_gives_no_score(tmp_path, server):
    def respond(request):
        return ollama(4_096)(request) if results_in(request) else using(*[("read_file", {"file": "answer.txt"})] * 2)

    server.respond = respond
    study = write_gradable(tmp_path, [f"quality 1 {PROSE * 300}"], [server.toml(extra="tools = true")])
    assert (judged(study).at[0, "status"], len(server.requests)) == ("failed", 2)


@pytest.mark.parametrize(
    "work", [*WORKS.values(), "Счета проверены, и поставщики подтвердили итог. " * 500], ids=range(5)
)
def test_a_thrifty_tokenizer_is_not_taken_for_a_cut(tmp_path, server, work):
    deepseek = Tokenizer.from_file(str(shipped("litellm_core_utils/tokenizers/deepseek_tokenizer.json")))

    def respond(request):
        read = sum(len(deepseek.encode(message["content"])) for message in request["messages"])
        return completion(verdict(request), tokens=(read, 20))

    server.respond = respond
    assert judged(write_gradable(tmp_path, [f"quality 1 {work}"], [server.toml()]))["score"].tolist() == [100]


def test_a_reply_to_a_cut_prompt_that_an_earlier_release_stored_is_no_score(tmp_path, server):
    study = write_gradable(
        tmp_path, [f"quality 1 {WORKS['a long sheet']}", f"quality 1 {PROSE * 100}"], [server.toml()]
    )
    judged(study)
    for path in study.glob("replies/judgements/*"):
        record = json.loads(path.read_bytes())
        del record["is_checked"]
        write(path.parent, {path.name: record | ({"input_tokens": 2_050} if record["sessions"] == ["s0"] else {})})
    assert judged(study, live=False)["status"].tolist() == ["failed", "ok"]
    assert (judged(study)["score"].tolist(), len(server.requests)) == ([100, 100], 3)


class SharedCache:
    """llama-server's slots share one cache. When it fills, every call under way ends in a 500."""

    def __init__(self, size):
        self.size, self.calls, self.lock, self.overflows = size, {}, threading.Lock(), 0

    def __call__(self, request):
        with self.lock:
            self.calls[id(request)] = tokens_in(request)
            if sum(self.calls.values()) > self.size:
                self.calls.clear()
                self.overflows += 1
        time.sleep(0.2)
        with self.lock:
            survived = self.calls.pop(id(request), None)
        return None if survived else openai(500, "Context size has been exceeded.", "server_error", 500)


def test_work_that_fits_a_shared_cache_alone_is_graded_with_fewer_calls_at_once(tmp_path, server):
    server.respond = cache = SharedCache(4_096)
    study = write_gradable(tmp_path, [f"quality 1 {PROSE * 110} {n}" for n in range(8)], [server.toml()])
    assert judged(study)["score"].tolist() == [100] * 8
    assert cache.overflows


def test_work_that_fills_the_cache_alone_fails_in_the_servers_words(tmp_path, server):
    server.respond = SharedCache(4_096)
    totals = judged(write_gradable(tmp_path, [f"quality 1 {PROSE * 300}", "quality 1"], [server.toml()]))
    assert totals["status"].tolist() == ["failed", "ok"] and "Context size has been" in totals.at[0, "reason"]


@pytest.mark.parametrize("status", [400, 500])
def test_a_prompt_that_is_longer_than_a_slot_is_tried_once(tmp_path, server, status):
    refusal = openai(status, "the request exceeds the available context size", "exceed_context_size_error", status)
    server.respond = lambda request: refusal
    totals = judged(write_gradable(tmp_path, [PROSE * 300], [server.toml()]))
    assert "max_chars" in totals.at[0, "reason"] and len(server.requests) == 1


@pytest.mark.parametrize(
    "said",
    [
        "'max_tokens' or 'max_completion_tokens' is too large: 16000. This model's maximum context length is 16384 "
        "tokens and your request has 602 input tokens (16000 > 16384 - 602).",
        "This model's maximum context length is 16384 tokens. However, you requested 16602 tokens (602 in the "
        "messages, 16000 in the completion). Please reduce the length of the messages or completion.",
        "This model's maximum context length is 16384 tokens. However, you requested 16000 output tokens and your "
        "prompt contains at least 385 input tokens, for a total of at least 16385 tokens.",
    ],
)
@pytest.mark.parametrize(("sentences", "is_long"), [(1, False), (100, False), (1_000, True)])
def test_vllm_keeps_its_words_and_only_long_work_is_blamed(tmp_path, server, said, sentences, is_long):
    server.respond = lambda request: (400, {"object": "error", "message": said, "type": "BadRequestError"}, {})
    judge = f'{{ model = "hosted_vllm/qwen", api_base = "{server.url}", price = {{ input = 0, output = 0 }} }}'
    reason = judged(write_gradable(tmp_path, [PROSE * sentences], [judge]), budget=1).at[0, "reason"]
    assert said in reason and ("max_chars" in reason) == is_long
