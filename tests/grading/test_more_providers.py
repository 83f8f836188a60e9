"""Gateways, clouds and local servers, through real litellm. Each imitation says what its provider's users report."""

import importlib.util
import json

import pytest
from fake_llm import completion, results_in, text_of, using, verdict
from fake_providers import anthropic, openai
from studies import judged, write_gradable

from collab_utils import InputError, grading, load_study
from collab_utils.grading import batches, cost
from collab_utils.grading.judging import judge_questions
from collab_utils.grading.llm import LLM
from collab_utils.study.config import ModelSpec

TOOLS = "tools = true"
READ = ("read_file", {"file": "answer.txt"})
CLAUDE_ON_BEDROCK = "bedrock/converse/us.anthropic.claude-sonnet-5"


@pytest.fixture(autouse=True)
def keys(monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENROUTER_API_KEY", "DEEPSEEK_API_KEY", "GROQ_API_KEY", "AZURE_API_KEY"):
        monkeypatch.setenv(name, "for-the-imitation")
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):  # so that nothing looks for credentials elsewhere
        monkeypatch.setenv(name, "for-the-imitation")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_REGION_NAME", "us-east-1")
    monkeypatch.setenv("COLLAB_ALLOW_HOSTS", "127.0.0.1")


def one_piece(folder, server, model, extra=""):
    judge = f'{{ model = "{model}", api_base = "{server.url}"{", " + extra if extra else ""} }}'
    return write_gradable(folder, ["quality 1"], [judge])


def read_once(request):
    return using(READ) if request.get("tools") and not results_in(request) else None


def test_claude_is_asked_for_one_tool_call_at_a_time(tmp_path, hosted):
    hosted.respond = read_once
    assert judged(one_piece(tmp_path, hosted, "anthropic/claude-sonnet-5", TOOLS))["score"].tolist() == [100]
    assert [sent["tool_choice"]["disable_parallel_tool_use"] for sent in hosted.requests] == [True, True]


def test_a_tool_is_required_in_the_first_step_only(tmp_path, hosted):
    hosted.respond = read_once
    study = one_piece(tmp_path, hosted, "openai/gpt-4.1", f'{TOOLS}, settings = {{ tool_choice = "required" }}')
    assert judged(study)["score"].tolist() == [100]
    assert [sent.get("tool_choice") for sent in hosted.requests] == ["required", None]


def test_a_refusal_in_the_middle_of_an_exchange_still_ends_in_a_verdict(tmp_path, hosted):
    refusal = anthropic(400, "`thinking` blocks in the latest assistant message cannot be modified.")
    hosted.respond = lambda request: refusal if results_in(request) else read_once(request)
    totals = judged(one_piece(tmp_path, hosted, "anthropic/claude-sonnet-5", TOOLS))
    assert totals.at[0, "score"] == 100 and "refused a further step" in totals.at[0, "warnings"]


@pytest.mark.parametrize(
    ("refusal", "regrade"), [(openai(400, "Invalid prompt: flagged."), False), (completion(None, refusal="No."), True)]
)
def test_steps_that_led_to_a_refusal_are_not_sent_again(tmp_path, server, refusal, regrade):
    server.respond = lambda request: refusal if "<result-" in json.dumps(request) else read_once(request)
    study = one_piece(tmp_path, server, "openai/judge", TOOLS)
    assert judged(study).at[0, "status"] == "failed"
    server.respond = lambda request: refusal if "<result-" in json.dumps(request) else None
    assert judged(study, regrade=regrade).at[0, "score"] == 100


def test_openrouter_gets_its_reasoning_back_where_it_put_it(tmp_path, server):
    details = [{"type": "reasoning.encrypted", "data": "c2lnbmVk", "format": "google-gemini-v1", "index": 0}]

    def respond(request):
        if not results_in(request):
            status, body, headers = using(READ)
            body["choices"][0]["message"]["reasoning_details"] = details
            return status, body, headers
        if request["messages"][2].get("reasoning_details") != details:
            return openai(400, "Function call is missing a thought_signature in functionCall parts.")
        return None

    server.respond = respond
    totals = judged(one_piece(tmp_path, server, "openrouter/google/gemini-3-pro-preview", TOOLS))
    assert (totals.at[0, "score"], totals.at[0, "warnings"]) == (100, "")


def test_a_gateway_that_refuses_tools_on_the_chat_route_stops_at_once(tmp_path, server):
    server.respond = lambda request: openai(
        400,
        "Function tools with reasoning_effort are not supported for gpt-5.6 in /v1/chat/completions. "
        "To use function tools, use /v1/responses or set reasoning_effort to 'none'.",
    )
    with pytest.raises(InputError, match=r"openai/responses/gpt-5\.6"):
        judged(one_piece(tmp_path, server, "openai/gpt-5.6", TOOLS))
    assert len(server.requests) == 1


@pytest.mark.skipif(bool(importlib.util.find_spec("google")), reason="Google's packages are installed")
def test_vertex_without_its_package_stops_and_names_it(tmp_path, server):
    with pytest.raises(InputError, match="pip install google-auth"):
        judged(one_piece(tmp_path, server, "vertex_ai/gemini-2.5-pro"))


def test_a_model_that_takes_no_schema_is_asked_without(tmp_path, server):
    refusal = openai(400, "This response_format type is unavailable now", code="invalid_request_error")
    server.respond = lambda request: refusal if "response_format" in request else None
    judge = f'{{ model = "deepseek/deepseek-chat", api_base = "{server.url}" }}'
    study = write_gradable(tmp_path, ["quality 1", "quality 0.5"], [judge], "concurrency = 1")
    assert judged(study)["score"].tolist() == [100, 50]
    assert len(server.requests) == 3 and '"additionalProperties"' in text_of(server.requests[-1])


def test_ollama_with_tools_is_refused_by_name(tmp_path, server):
    with pytest.raises(InputError, match="ollama_chat/granite"):
        judged(one_piece(tmp_path, server, "ollama/granite", TOOLS))
    assert not server.requests


def test_bedrock_gets_a_cap_and_has_a_price(tmp_path, server):
    answer = json.dumps({f"criterion_{n}": {"reason": "Fine.", "points": p} for n, p in [(1, 80), (2, 20)]})
    body = {
        "output": {"message": {"role": "assistant", "content": [{"text": answer}]}},
        "stopReason": "end_turn",
        "usage": {"inputTokens": 1_000, "outputTokens": 0, "totalTokens": 1_000},
    }
    server.respond = lambda request: (200, body, {})
    study = one_piece(tmp_path, server, CLAUDE_ON_BEDROCK)
    assert judged(study)["score"].tolist() == [100]
    assert server.requests[0]["inferenceConfig"]["maxTokens"] == cost.REPLY_CAP
    (record,) = [json.loads(path.read_bytes()) for path in study.glob("replies/judgements/*")]
    listed = cost.listing(ModelSpec(model="us.anthropic.claude-sonnet-5"))["input_cost_per_token"]
    assert record["cost_usd"] == pytest.approx(1_000 * listed)


def test_the_work_quoted_in_an_error_is_not_taken_for_the_providers_words(tmp_path, server):
    error = {
        "message": "Failed to generate JSON. Please adjust your prompt. See 'failed_generation' for more details.",
        "type": "invalid_request_error",
        "code": "json_validate_failed",
        "failed_generation": "The account balance is wrong, the credit balance too, and the API key is missing.",
    }
    server.respond = lambda request: (400, {"error": error}, {})
    totals = judged(one_piece(tmp_path, server, "groq/openai/gpt-oss-120b"))
    assert totals.at[0, "status"] == "failed" and "Failed to generate JSON" in totals.at[0, "reason"]


@pytest.mark.parametrize(
    ("model", "response"),
    [
        (
            "openai/gpt-5.6",
            openai(429, "Rate limit reached for gpt-5.6 on requests per day (RPD): Limit 200.", "requests"),
        ),
        (CLAUDE_ON_BEDROCK, (429, {"message": "Too many tokens per day, please wait before trying again."}, {})),
    ],
)
def test_a_daily_limit_stops_the_run(tmp_path, server, model, response):
    server.respond = lambda request: response
    with pytest.raises(InputError, match="reached a limit"):
        judged(one_piece(tmp_path, server, model))
    assert len(server.requests) == 1


def test_the_case_of_yes_does_not_count(tmp_path, server):
    server.respond = lambda request: completion({name: {"reason": "", "result": "Yes"} for name in verdict(request)})
    rubrics = grading.read_rubrics(study := load_study(one_piece(tmp_path, server, "openai/judge")))
    assert grading.compare_rubrics(LLM(study, live=True), rubrics, rubrics)["matched"].tolist() == [1] * 4


@pytest.mark.parametrize("model", ["openai/gpt-5.6", "azure/gpt-5.6"])
@pytest.mark.parametrize(
    ("extra", "uses"), [("", [(False, False)]), ("per_criterion = true", [(False, True), (True, False)])]
)
def test_only_what_will_be_read_again_is_written_to_a_cache_that_charges(tmp_path, hosted, model, extra, uses):
    study = write_gradable(tmp_path, ["quality 1 " + "word " * 2_000], [hosted.toml(model, extra)])
    assert judged(study)["score"].tolist() == [100]
    assert [(cached > 0, written > 0) for *_, cached, written in hosted.usage] == uses
    assert "cache_control" not in json.dumps(hosted.requests)


def test_a_deployment_that_takes_no_options_for_the_cache_is_asked_without(tmp_path, server):
    refusal = openai(400, "Unrecognized request argument supplied: prompt_cache_options")
    server.respond = lambda request: refusal if "prompt_cache" in json.dumps(request) else None
    assert judged(one_piece(tmp_path, server, "azure/gpt-5.6", "per_criterion = true"))["score"].tolist() == [100]
    assert len(server.requests) == 3


@pytest.mark.parametrize("model", ["azure/our-judge", "openai/our-judge"])
@pytest.mark.parametrize(("settings", "cap"), [("", cost.REPLY_CAP), (", settings = { max_tokens = 900 }", 900)])
def test_a_reasoning_model_under_another_name_gets_the_limit_in_the_field_that_it_takes(
    tmp_path, server, model, settings, cap
):
    said = "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
    refusal = openai(400, said, code="unsupported_parameter", param="max_tokens")
    server.respond = lambda request: refusal if "max_tokens" in request else None
    study = one_piece(tmp_path, server, model, f"per_criterion = true, price = {{ input = 1, output = 1 }}{settings}")
    assert judged(study, budget=1)["score"].tolist() == [100]
    assert [sent.get("max_completion_tokens") for sent in server.requests] == [None, cap, cap]


@pytest.mark.parametrize(
    ("model", "refusal"),
    [
        ("anthropic/our-judge", anthropic(400, "tool_choice forces tool use is not compatible with this model.")),
        ("openai/qwen", openai(400, "The tool_choice parameter does not support being set to required or object")),
        ("openai/judge", openai(400, "This model does not support forced tool use.", param="tool_choice")),
        ("ollama_chat/granite", None),
    ],
)
def test_a_model_that_cannot_be_made_to_use_a_tool_has_that_setting_named(tmp_path, hosted, model, refusal):
    hosted.respond = lambda request: refusal
    with pytest.raises(InputError, match="tool_choice") as raised:
        judged(one_piece(tmp_path, hosted, model, f'{TOOLS}, settings = {{ tool_choice = "required" }}'))
    assert TOOLS not in str(raised.value) and len(hosted.requests) == bool(refusal)


@pytest.mark.parametrize(("model", "is_cached"), [("claude-sonnet-5", True), ("claude-haiku-4-5", False)])
def test_the_estimate_knows_each_models_smallest_cached_prompt(tmp_path, model, is_cached):
    judge = f'{{ model = "anthropic/{model}", per_criterion = true }}'
    llm = LLM(study := load_study(write_gradable(tmp_path, ["word " * 2_000], [judge])))
    (questions,) = judge_questions(study, llm.reader, grading.read_rubrics(study)).values()
    assert (batches.likely_usage(questions)[1].cached > 0) == is_cached


@pytest.mark.parametrize(("name", "field"), [("openai", "service_tier"), ("gemini", "serviceTier")])
def test_flex_halves_the_bill_and_finds_the_same_replies(tmp_path, hosted, name, field):
    bills = []
    for extra in ("", "flex = true"):
        study = write_gradable(tmp_path / str(len(bills)), ["quality 1"], [hosted.toml(name, extra)])
        llm = LLM(loaded := load_study(study), live=True)
        grading.judge(llm, grading.read_rubrics(loaded))
        bills.append(llm.budget.spent)
        hosted.cache.clear()
    assert [sent.get(field) for sent in hosted.requests] == [None, "flex"]
    assert bills[1] == pytest.approx(bills[0] / 2)
    assert len({path.name for path in tmp_path.glob("*/replies/judgements/*")}) == 1


@pytest.mark.parametrize("name", ["openai", "openai/responses/gpt-5.6", "gemini"])
def test_a_call_is_priced_at_the_tier_that_served_it(tmp_path, hosted, name):
    bills = []
    for hosted.tier in ("flex", "standard" if name == "gemini" else "default"):
        study = write_gradable(tmp_path / hosted.tier, ["quality 1"], [hosted.toml(name, "flex = true")])
        llm = LLM(loaded := load_study(study), live=True)
        grading.judge(llm, grading.read_rubrics(loaded))
        bills.append(llm.budget.spent)
        hosted.cache.clear()
    assert bills[1] == pytest.approx(2 * bills[0])


def test_the_budget_allows_for_flex_being_served_at_the_full_price(tmp_path, hosted):
    study = write_gradable(tmp_path, ["quality 1"], [hosted.toml("openai", "flex = true")])
    judged(study, budget=0.4)  # the longest reply costs $0.48, or half of that
    assert not hosted.requests


def test_flex_is_refused_where_there_is_none(tmp_path, hosted):
    with pytest.raises(InputError, match="no flex tier"):
        judged(write_gradable(tmp_path, ["quality 1"], [hosted.toml("anthropic", "flex = true")]))
