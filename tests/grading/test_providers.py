"""What hosted models answer, through real litellm. Requests and tokens are counted at the server."""

import io
import json
import random
import re
import subprocess
import sys
from pathlib import Path

import pytest
from fake_llm import completion, text_of, verdict
from fake_providers import MODELS, QUOTA, TPM, anthropic, gemini, gemini_quota, openai
from PIL import Image
from studies import judged, write, write_gradable

from collab_utils import InputError, grading, load_study
from collab_utils.grading import provider
from collab_utils.grading.llm import LLM
from collab_utils.grading.sending import FAILURES_IN_A_ROW

WORKS = [f"quality 1, number {i}." for i in range(8)]
LONG = "quality 0.5 " + "The invoices were added up with care. " * 1500
RESPONSES = "openai/responses/gpt-5.6"


def rubric_of(count):
    criteria = [{"description": f"Point {n} is made.", "points": n} for n in range(1, count + 1)]
    return {"total_points": count * (count + 1) / 2, "scoring_categories": [{"name": "All", "criteria": criteria}]}


def graded(folder, live=True, budget=None):
    llm = LLM(study := load_study(folder), live, budget)
    return grading.judge(llm, grading.read_rubrics(study)), llm


def billed(server, name):
    """The cost of all that the server answered, by litellm's own arithmetic."""
    litellm, total = provider.load(), 0
    for read, output, cached, written in server.usage:
        details = {"cached_tokens": cached, "cache_write_tokens": written}
        usage = litellm.Usage(prompt_tokens=read, completion_tokens=output, prompt_tokens_details=details)
        total += sum(litellm.cost_per_token(MODELS[name], usage_object=usage))
    return total


ACCOUNT = [
    ("openai", openai(429, QUOTA, "insufficient_quota", "insufficient_quota"), "no credit"),
    (RESPONSES, openai(429, QUOTA, "insufficient_quota", "insufficient_quota"), "no credit"),
    ("openai", openai(400, "Billing hard limit has been reached", code="billing_hard_limit_reached"), "no credit"),
    ("openai", openai(403, "Country, region, or territory not supported", "request_forbidden"), "may not use"),
    ("anthropic", anthropic(400, "Your credit balance is too low to access the Anthropic API."), "no credit"),
    ("anthropic", anthropic(400, "You have reached your specified API usage limits."), "reached a limit"),
    ("anthropic", anthropic(400, "This organization has been disabled."), "may not use"),
    ("anthropic", anthropic(401, "invalid x-api-key", "authentication_error"), "key is missing or was refused"),
    ("anthropic", anthropic(404, "model: claude-sonnet-5", "not_found_error"), "no such model"),
    ("gemini", gemini_quota("Day", 50), "reached a limit"),
    ("gemini", gemini_quota("Minute", 0), "reached a limit"),
    ("gemini", gemini(400, "API key not valid. Please pass a valid API key."), "key is missing or was refused"),
    ("gemini", gemini(400, "User location is not supported for the API use.", "FAILED_PRECONDITION"), "may not use"),
]
WORK = [
    ("openai", openai(429, f"Request too large {TPM}, Requested 36055.", "tokens", "rate_limit_exceeded"), "max_chars"),
    ("openai", openai(400, "Input tokens exceed the configured limit.", code="context_length_exceeded"), "max_chars"),
    ("openai", openai(400, "Invalid prompt: your prompt was flagged.", code="invalid_prompt"), "was flagged"),
    (
        "anthropic",
        anthropic(413, "Request exceeds the maximum allowed number of bytes.", "request_too_large"),
        "max_ch",
    ),
    ("anthropic", anthropic(400, "prompt is too long: 1200000 tokens > 1000000 maximum"), "max_chars"),
    ("anthropic", anthropic(400, "Could not process image"), "Could not process image"),
    ("gemini", gemini(400, "The input token count exceeds the maximum number of tokens allowed."), "max_chars"),
]
MOMENT = [
    ("openai", openai(429, f"Rate limit reached {TPM}. Add a payment method.", "tokens", "rate_limit_exceeded")),
    ("openai", openai(500, "The server had an error while processing your request.", "server_error")),
    (
        "anthropic",
        anthropic(429, "This request would exceed the rate limit for your organization.", "rate_limit_error"),
    ),
    ("anthropic", anthropic(529, "Overloaded", "overloaded_error")),
    ("gemini", gemini_quota("Minute", 5)),
    ("gemini", gemini(503, "The model is overloaded. Please try again later.", "UNAVAILABLE")),
]


@pytest.mark.parametrize(("name", "response", "message"), ACCOUNT)
def test_trouble_with_the_account_costs_one_request(tmp_path, hosted, name, response, message):
    hosted.respond = lambda request: response
    with pytest.raises(InputError, match=message):
        judged(write_gradable(tmp_path, WORKS, [hosted.toml(name)]))
    assert len(hosted.requests) == 1


@pytest.mark.parametrize(("name", "response", "message"), WORK)
def test_trouble_with_one_piece_of_work_fails_it_once(tmp_path, hosted, name, response, message):
    hosted.respond = lambda request: response if "number 0" in text_of(request) else None
    totals = judged(write_gradable(tmp_path, [f"{LONG} number 0", WORKS[1]], [hosted.toml(name)]))
    assert (totals["status"].tolist(), len(hosted.requests)) == (["failed", "ok"], 2)
    assert message in totals.at[0, "reason"] and response[1]["error"]["message"] in totals.at[0, "reason"]


@pytest.mark.parametrize(("name", "response"), MOMENT)
def test_trouble_of_the_moment_is_waited_out(tmp_path, hosted, name, response):
    hosted.respond = lambda request: response if len(hosted.requests) == 1 else None
    assert judged(write_gradable(tmp_path, WORKS[:1], [hosted.toml(name)]))["score"].tolist() == [100]


def test_a_refusal_in_unknown_words_stops_the_run_once_it_has_met_several_works(tmp_path, hosted):
    hosted.respond = lambda request: anthropic(400, "Please accept the new terms.")
    with pytest.raises(InputError, match=r"in a row.*new terms"):
        judged(write_gradable(tmp_path, WORKS, [hosted.toml("anthropic")], "concurrency = 1"))
    assert len(hosted.requests) == FAILURES_IN_A_ROW


@pytest.mark.parametrize("name", [*MODELS, RESPONSES])
@pytest.mark.parametrize(
    ("response", "words"),
    [
        (completion(None, refusal="PROHIBITED_CONTENT"), "PROHIBITED_CONTENT"),
        (completion('{"cri', "length"), "max_tok"),
    ],
)
def test_a_refusal_or_a_cut_reply_is_paid_for_once_unless_the_user_asks(tmp_path, hosted, name, response, words):
    hosted.respond = lambda request: response
    study = write_gradable(tmp_path, WORKS[:1], [hosted.toml(name)])
    words = "refused" if name == RESPONSES and words.isupper() else words  # litellm drops them there
    for totals in (judged(study), judged(study)):
        assert totals["score"].isna().all() and words in totals.at[0, "reason"]
    assert len(hosted.requests) == 1
    hosted.respond = lambda request: None
    assert judged(study, regrade=True)["score"].tolist() == [100]


def test_a_reply_cut_at_the_budgets_limit_is_asked_again_only_without_it(tmp_path, hosted):
    hosted.respond = lambda request: completion("", "length") if "max_completion_tokens" in request else None
    study = write_gradable(tmp_path, WORKS[:1], [hosted.toml()])
    assert [judged(study, budget=budget).at[0, "status"] for budget in (5, 9, None)] == ["failed", "failed", "ok"]
    assert len(hosted.requests) == 2


@pytest.mark.parametrize(("count", "refused", "calls"), [(20, 0, 1), (23, 1, 2), (61, 2, 4)])
def test_a_rubric_that_is_too_large_is_split_and_gives_one_set_of_points(tmp_path, hosted, count, refused, calls):
    works = ["quality 0.5", "quality 1", "quality 0.25"]
    study = write_gradable(tmp_path, works, [hosted.toml("anthropic")], "concurrency = 1", rubric_of(count))
    for live in (True, True, False):
        result, _ = graded(study, live)
        assert result.totals["score"].tolist() == [50, 100, 25]
        points = result.criteria[result.criteria["session_id"] == "s1"]
        assert points["points"].tolist() == points["max_points"].tolist() == list(range(1, count + 1))
    assert len(hosted.usage) == 3 * calls
    assert len(hosted.requests) - len(hosted.usage) == refused


def test_a_reply_to_the_whole_rubric_comes_before_its_parts(tmp_path, hosted, monkeypatch):
    split, whole = (
        write_gradable(tmp_path / n, ["quality 1"], [hosted.toml("anthropic")], "", rubric_of(30)) for n in "ab"
    )
    judged(split)
    monkeypatch.setattr("fake_providers.GRAMMAR_BYTES", 10**6)
    hosted.respond = lambda request: completion({name: {"reason": "", "points": 0} for name in verdict(request)})
    judged(whole)
    write(split, {f"replies/judgements/{path.name}": path.read_bytes() for path in whole.glob("replies/judgements/*")})
    assert judged(split, live=False)["score"].tolist() == [0]


def test_a_part_that_fails_leaves_no_score_and_is_asked_alone_next_time(tmp_path, hosted):
    hosted.respond = lambda request: completion("No.") if "Point 30 " in text_of(request) else None
    study = write_gradable(tmp_path, ["quality 1"], [hosted.toml("anthropic")], rubric=rubric_of(30))
    assert judged(study)["status"].tolist() == ["failed"]
    hosted.respond, sent = lambda request: None, len(hosted.requests)
    assert (judged(study).at[0, "score"], len(hosted.requests)) == (100, sent + 1)


def test_long_rubrics_are_compared_in_parts_too(tmp_path, hosted):
    folder = write_gradable(tmp_path, ["work"], [hosted.toml("anthropic")], rubric=rubric_of(30))
    rubrics = grading.read_rubrics(study := load_study(folder))
    matches = grading.compare_rubrics(LLM(study, live=True), rubrics, rubrics)
    assert matches["matched"].count() == 60


@pytest.mark.parametrize("name", MODELS)
def test_grading_by_criterion_reads_the_work_from_the_cache(tmp_path, hosted, name):
    works, judge = [f"{LONG} {i}" for i in range(2)], hosted.toml(name, "per_criterion = true")
    result, llm = graded(write_gradable(tmp_path, works, [judge], rubric=rubric_of(6)))
    assert result.totals["score"].tolist() == [50, 50]
    assert sum(cached > 0.95 * read for read, _, cached, _ in hosted.usage) == 2 * 5
    cost = billed(hosted, name)
    assert llm.budget.spent == pytest.approx(cost)
    (usage,) = llm.usage().to_dict("records")
    assert usage["cached_tokens"] == sum(cached for _, _, cached, _ in hosted.usage)
    hosted.usage = [(read, output, 0, 0) for read, output, *_ in hosted.usage]
    assert usage["saved"] == f"${billed(hosted, name) - cost:.2f}"
    assert cost < 2 * billed(hosted, name) / 6  # twice the price of reading each work once


@pytest.mark.parametrize("name", [*MODELS, RESPONSES])
def test_what_is_sent_once_is_not_written_to_the_cache(tmp_path, hosted, name):
    judged(write_gradable(tmp_path, [LONG], [hosted.toml(name)]))
    assert [written for *_, written in hosted.usage] == [0]


def test_cache_writes_that_nobody_asked_for_cannot_overrun_the_budget(tmp_path, server):
    def respond(request):
        status, body, headers = completion(verdict(request), tokens=(read := len(text_of(request)), 20))
        body["usage"]["prompt_tokens_details"] = {"cache_write_tokens": read}
        return status, body, headers

    server.respond = respond
    judge = server.toml("gpt-5.6", "settings = { max_tokens = 20 }")
    _, llm = graded(write_gradable(tmp_path, [f"{LONG} {i}" for i in range(8)], [judge]), budget=1.4)
    bill = sum(len(text_of(request)) * 1.25 * 5e-6 + 20 * 30e-6 for request in server.requests)
    assert 1 < bill <= 1.4
    assert llm.budget.spent == pytest.approx(bill)


@pytest.mark.parametrize("rows", [500, 20_000])
def test_the_estimate_for_a_sheet_is_within_a_quarter(tmp_path, server, capsys, rows):
    rng = random.Random(0)
    sheet = "".join(f"INV-{n:05},2026-03-{n % 28 + 1:02},{rng.uniform(1, 9999):.2f}\n" for n in range(rows))
    judged(write_gradable(tmp_path, [{"invoices.csv": sheet}], [server.toml()]))
    estimate = int(re.search(r"About ([\d,]+) tokens", capsys.readouterr().err)[1].replace(",", ""))
    assert estimate == pytest.approx(provider.load().token_counter(messages=server.requests[0]["messages"]), rel=0.25)


@pytest.mark.parametrize("name", MODELS)
def test_twenty_tiny_pictures_fit_a_small_budget(tmp_path, hosted, name):
    pictures = {}
    for number in range(20):
        Image.new("RGB", (40, 40), (number, 0, 0)).save(picture := io.BytesIO(), "PNG")
        pictures[f"{number}.png"] = picture.getvalue()
    study = write_gradable(tmp_path, [pictures], [hosted.toml(name, "images = true")])
    assert judged(study, budget=1)["status"].tolist() == ["ok"]
    assert json.dumps(hosted.requests[0]).count("image/png") == 20


def test_nothing_goes_anywhere_but_to_the_model(tmp_path, hosted):
    study = write_gradable(tmp_path, ["quality 1"], [hosted.toml(name) for name in MODELS])
    script = f"""
import os, sys
for name in [name for name in os.environ if name.startswith(("LITELLM_", "TIKTOKEN_"))]:
    del os.environ[name]
elsewhere = []
def guard(event, args):
    place = {{"socket.getaddrinfo": args, "socket.connect": args[-1:] and args[-1]}}.get(event)
    if place and tuple(place[:2]) != ("127.0.0.1", {hosted.server_port}):
        elsewhere.append(place)
        raise OSError("kept on this machine")
sys.addaudithook(guard)
import studies
print(studies.judged({str(study)!r})["score"].sum(), elsewhere)
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert done.stdout.strip() == "300.0 []", done.stderr
