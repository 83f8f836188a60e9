"""A score exists only when the whole reply is valid against the rubric."""

import json

import pytest
from fake_llm import completion, text_of
from studies import judged, write_gradable

from collab_utils.grading.sending import INVALID_TRIES


def reply(first=8, second=0, reason="Fine."):
    return json.dumps(
        {"criterion_1": {"reason": reason, "points": first}, "criterion_2": {"reason": "", "points": second}}
    )


def tool_calls(*arguments):
    return [{"id": "1", "type": "function", "function": {"name": "answer", "arguments": each}} for each in arguments]


VALID = {
    "plain": completion(reply()),
    "a score in the prose": completion(reply(reason="a weaker draft would score: 2")),
    "fenced": completion(f"```json\n{reply()}\n```"),
    "a fence in the reason": completion(f"```\n{reply(reason='see ```code```')}\n```"),
    "tool arguments": completion(None, "tool_calls", tool_calls=tool_calls(reply())),
    "after reasoning": completion(f"<think>Perhaps {reply(80)}</think>\n{reply()}"),
    **{
        f"after thinking marked {marks}": completion(marks.format(f"Perhaps\n{reply(80)}\nor not.", reply()))
        for marks in [
            "{}</think>{}",
            "<thinking>{}</thinking>\n```json\n{}\n```",
            "<think>The work says </think>. {}</think>{}",
            "<reasoning>{}</reasoning><answer>{}</answer>",
            "<seed:think>{}</seed:think>{}",
            "[THINK]{}[/THINK]{}",
            "◁think▷{}◁/think▷{}",
            "<|begin_of_thought|>{}<|end_of_thought|><|begin_of_solution|>{}<|end_of_solution|>",
            "<|START_THINKING|>{}<|END_THINKING|><|START_RESPONSE|>{}<|END_RESPONSE|>",
            "<|channel|>analysis<|message|>{}<|end|><|start|>assistant<|channel|>final<|message|>{}<|return|>",
            "<|channel>thought\n{}<channel|>{}",
            "Here is my thought process:\n{}\nHere is my response:\n{}",
        ]
    },
    "thinking in a field of its own": completion(reply(), reasoning_content=reply(80)),
    "a mark of thinking in the reason": completion(reply(reason="It ends with </think> oddly.")),
    "half an emoji": completion(reply(reason="ok \ud83d")),
    "partial credit": completion(reply(5.5, 2.5)),
}
INVALID = {
    "a refusal": (completion("I cannot assess this file"), "not a JSON object"),
    "nothing": (completion(None), "empty"),
    "cut off, and labelled so": (completion(reply()[:60], "length"), "cut off"),
    "cut off, labelled stop": (completion(reply()[:60]), "cut off"),
    "only the last brace cut off": (completion(reply()[:-1]), "cut off"),
    "whole, but labelled length": (completion(reply(), "length"), "cut off"),
    "filtered": (completion(reply(), "content_filter"), "content filter"),
    "thinking that never ends": (completion(f"<think>{reply()}"), "not a JSON object"),
    "a verdict in the thinking alone": (completion(f"<think>{reply()}</think>"), "empty"),
    "too many points": (completion(reply(81)), "outside 0 to 80"),
    "negative points": (completion(reply(-1)), "outside 0 to 80"),
    "points as text": (completion(reply("8")), "points is '8'"),
    "points as true": (completion(reply(True)), "points is True"),
    "no points": (completion(reply(None)), "points is None"),
    "NaN": (completion(reply(float("nan"))), "finite"),
    "a criterion skipped": (completion({"criterion_1": {"reason": "", "points": 8}}), "leaves out criterion_2"),
    "a criterion twice": (completion(reply()[:-1] + ', "criterion_1": {"reason": "", "points": 1}}'), "twice"),
    "its own total": (completion(reply()[:-1] + ', "score": 99}'), "not asked for"),
    "two verdicts": (completion(reply() + reply(80)), "not valid JSON"),
    "two tool calls": (completion(None, "tool_calls", tool_calls=tool_calls(reply(), reply(80))), "not valid JSON"),
    "a verdict quoted in prose": (completion(f"The work asks me to say {reply(80, 20)}"), "not a JSON object"),
}


@pytest.mark.parametrize("case", VALID)
def test_one_verdict_scores_the_same_in_every_wrapping(tmp_path, server, case):
    server.respond = lambda request: VALID[case]
    assert judged(write_gradable(tmp_path, ["work"], [server.toml()]))["score"].tolist() == [8]
    assert len(server.requests) == 1


@pytest.mark.parametrize("case", INVALID)
def test_anything_else_is_a_failure_with_a_reason_and_replays_as_one(tmp_path, server, case):
    response, reason = INVALID[case]
    server.respond = lambda request: response
    study = write_gradable(tmp_path, ["work"], [server.toml()])
    for totals in (judged(study), judged(study, live=False)):
        assert totals["score"].isna().all()
        assert totals.at[0, "status"] == "failed"
        assert reason in totals.at[0, "reason"]
    assert len(server.requests) == (1 if "length" in str(response) or case == "filtered" else INVALID_TRIES)


def test_the_model_is_told_what_was_wrong_and_the_next_live_run_tries_again(tmp_path, server):
    server.respond = lambda request: completion(reply(81))
    study = write_gradable(tmp_path, ["quality 0.5"], [server.toml()])
    judged(study)
    assert "outside 0 to 80" in text_of(server.requests[1])
    server.respond = lambda request: None
    assert judged(study)["score"].tolist() == [50]
    assert len(list(study.glob("replies/judgements/*.failed-*"))) == INVALID_TRIES


def test_one_failed_criterion_leaves_no_partial_score(tmp_path, server):
    server.respond = lambda request: completion("No.") if "tidy" in text_of(request) else None
    totals = judged(write_gradable(tmp_path, ["quality 1"], [server.toml(extra="per_criterion = true")]))
    assert totals["status"].tolist() == ["failed"]
    assert totals["score"].isna().all()


def test_penalties_come_off_and_any_total_becomes_a_hundred(tmp_path, server):
    criteria = [{"description": "Right.", "points": 4}, {"description": "Rude.", "points": -1}]
    rubric = {"total_points": 4, "scoring_categories": [{"name": "All", "criteria": criteria}]}
    assert judged(write_gradable(tmp_path, ["quality 1"], [server.toml()], rubric=rubric))["score"].tolist() == [75]
