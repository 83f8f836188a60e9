"""Cowork's audit file, and the Agent SDK's stream that it records."""

import pytest
from logs.log_examples import ASK, EXCHANGE, at, text


def audit(kind, **fields):
    return {"type": kind, "session_id": "s", "_audit_timestamp": at(0)} | fields


def user(words, **fields):
    return audit("user", message={"role": "user", "content": words}, **fields)


def assistant(id, input=300, output=1, stop_reason=None):
    usage = {"input_tokens": 10, "cache_read_input_tokens": input - 10, "output_tokens": output}
    return audit("assistant", message={"id": id, "content": [text("Pie.")], "usage": usage, "stop_reason": stop_reason})


def result(input, output, **fields):
    with_sub_agents = {"model": {"inputTokens": 99_000, "outputTokens": 9_000}}
    return audit("result", usage={"input_tokens": input, "output_tokens": output}, modelUsage=with_sub_agents, **fields)


START = audit("system", subtype="init")
TURN = [user(ASK), START, assistant("a"), assistant("a"), assistant("b"), result(600, 640, uuid="r")]


@pytest.mark.parametrize(
    ("later", "tokens"),
    [
        ([], (600, 640)),
        ([START, assistant("c"), result(300, 60)], (900, 700)),
        ([result(600, 640, uuid="r")], (600, 640)),
        ([assistant("c") | {"parent_tool_use_id": "t"}], (600, 640)),
        ([START, assistant("c", output=25, stop_reason="end_turn")], (900, 665)),
        ([START, assistant("c")], (900, None)),
        ([START, assistant("c"), result(0, 0)], (900, None)),
        ([START, assistant("c"), START, assistant("d"), result(300, 60)], (1200, None)),
    ],
    ids=["one turn", "two turns", "repeated", "sub-agent", "final message", "cut off", "crashed", "closed and resumed"],
)
def test_tokens_come_from_each_turns_result_and_never_from_placeholders(read, later, tokens):
    log = read(*TURN, *later)

    assert (log.input_tokens, log.output_tokens) == tokens


@pytest.mark.parametrize(
    "record",
    [
        audit("command_lifecycle", state="started"),
        audit("tool_progress"),
        audit("prompt_suggestion", suggestion="Add a dessert."),
        audit("next_years_note", message="Saved."),
        {"type": "control_request", "_audit_timestamp": at(50)},
        user('<scheduled-task name="menu">Plan it.</scheduled-task>'),
        user("The oven timer rang.", client_composed=True),
    ],
)
def test_the_apps_own_records_change_nothing(read, record):
    assert read(*EXCHANGE["cowork"], record) == read(*EXCHANGE["cowork"])


def test_an_unknown_record_that_holds_a_message_is_reported(read):
    assert read(*TURN, audit("novelty", message={"content": "Pie."})).warnings


@pytest.mark.parametrize(
    ("logged", "turns"),
    [
        ("R1", 1),
        ("P1 R1", 1),
        ("P1 R2", 1),
        ("R2 P1", 1),
        ("P1 R1 R1", 1),
        ("R1 R2", 2),
        ("P1 R1 R2", 2),
        ("R1 P2 R2", 2),
    ],
)
def test_a_prompt_counts_once_whether_it_is_logged_as_itself_as_a_replay_or_as_both(read, logged, turns):
    records = [user("Go on.", isReplay=kind == "R", uuid=uuid) for kind, uuid in logged.split()]

    assert read(*TURN, *records).human_prompts == [ASK, *["Go on."] * turns]


def test_an_upload_without_words_is_a_turn(read):
    assert read(*TURN, user("<uploaded_files><file>menu.pdf</file></uploaded_files>\n")).turns == 2


def test_the_bare_stream_has_tokens_and_no_count_of_turns(read):
    log = read([{key: value for key, value in record.items() if key != "_audit_timestamp"} for record in TURN[1:]])

    assert (log.format, log.turns, log.output_tokens) == ("claude_code", None, 640)
