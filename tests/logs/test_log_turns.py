"""A turn is what a person typed, wherever the format keeps it, and nothing else."""

import json

import pytest
from logs.log_examples import ASK, EXCHANGE, GEMINI_HEADER, at, claude, codex, codex_user, copilot, gemini, node, text

DECLINED = "The user doesn't want to proceed with this tool use. "
QUESTION = {"questions": [{"question": "Soup?", "options": [{"label": "Leek"}, {"label": "Pea"}]}]}


def claude_result(content, is_error=False, **fields):
    result = {"type": "tool_result", "tool_use_id": "q", "content": content, "is_error": is_error}
    return claude("user", [result], 20, **fields)


def gemini_result(output):
    return [{"functionResponse": {"id": "q", "response": {"output": output}}}]


def asked(name, answer):
    """The records of a question to the person, and of their answer."""
    answers = {"answers": {"Soup?": answer}}
    return {
        "claude_code": [
            claude("assistant", [{"type": "tool_use", "id": "q", "name": "AskUserQuestion", "input": QUESTION}]),
            claude_result("User has answered your questions.", toolUseResult=answers),
        ],
        "codex": [
            codex("function_call", call_id="q", name="request_user_input", arguments=json.dumps(QUESTION)),
            codex("function_call_output", call_id="q", output=json.dumps(answers)),
        ],
        "copilot_cli": [
            copilot("tool.execution_start", toolCallId="q", toolName="ask_user", arguments=QUESTION),
            copilot("tool.execution_complete", toolCallId="q", result={"content": f"User responded: {answer}"}),
        ],
        "gemini_cli": [
            gemini("8", "gemini", "", toolCalls=[{"id": "q", "name": "ask_user", "args": QUESTION}]),
            *(gemini(id, "user", gemini_result(json.dumps(answers))) for id in "9a"),
        ],
    }[name]


@pytest.mark.parametrize("name", ["claude_code", "codex", "copilot_cli", "gemini_cli"])
def test_a_typed_answer_is_a_turn_and_a_picked_one_is_only_in_the_conversation(read, name):
    assert read(*EXCHANGE[name], *asked(name, "No soup")).human_prompts == [ASK, "No soup"]
    picked = read(*EXCHANGE[name], *asked(name, "Leek, Pea"))
    assert picked.turns == 1 and picked.conversation.endswith("User: [chose] Leek, Pea")


@pytest.mark.parametrize(
    ("name", "record"),
    [
        ("claude_code", claude_result(f"{DECLINED}To tell you how to proceed, the user said:\nNo pie", True)),
        ("claude_code", claude_result([text(f"{DECLINED}A reason for the rejection:  No pie")], True)),
        ("claude_code", claude_result(f"{DECLINED}the user said:\nNo pie\n\nNote: The user's next message may", True)),
        ("copilot_cli", copilot("permission.completed", result={"feedback": "No pie"})),
        ("gemini_cli", gemini("9", "user", [text("User steering update:\n<user_input>\nNo pie\n</user_input>\nGo")])),
    ],
)
def test_steering_is_a_turn(read, name, record):
    assert read(*EXCHANGE[name], record).human_prompts == [ASK, "No pie"]


@pytest.mark.parametrize(
    ("name", "record"),
    [
        ("claude_code", claude_result(f"{DECLINED}STOP what you are doing.", True)),
        ("claude_code", claude_result(f"{DECLINED}the user said: this is a file that was read")),
        ("claude_code", claude("user", '<teammate-message teammate_id="a">\nDone.\n</teammate-message>')),
        ("claude_code", claude("user", '<cross-session-message from="a">Done.</cross-session-message>')),
        ("claude_code", claude("user", "Carry on.", origin={"kind": "coordinator"})),
        ("claude_code", claude("user", "Carry on.", promptSource="system")),
        ("claude_code", {"type": "next-years-note", "sessionId": "s"}),
        ("codex", codex_user('<codex_internal_context source="goal">Go on.</codex_internal_context>')),
        ("codex", codex("agent_message", content=[])),
        ("codex", {"type": "next_years_state", "payload": {}}),
        ("copilot_cli", copilot("user.message", content="Use the template.", source="skill-pdf")),
        ("copilot_cli", copilot("user.message", content="Go on.", isAutopilotContinuation=True)),
        ("copilot_cli", copilot("user.message", content="Count the leeks.") | {"agentId": "a"}),
        ("gemini_cli", gemini("9", "user", "Here is the user's editor context as a JSON object.", 50)),
        ("gemini_cli", gemini("9", "user", "System: Potential loop detected. Details: none.", 50)),
        ("gemini_cli", gemini("9", "user", "I ran the following shell command:\n```sh\nls\n```", 50)),
    ],
)
def test_what_no_person_typed_is_no_turn_and_no_cause_for_a_warning(read, name, record):
    log = read(*EXCHANGE[name], record)
    assert (log.human_prompts, log.warnings) == ([ASK], [])
    assert name == "claude_code" or log.duration_s == 9


def test_a_mark_of_origin_beats_the_look_of_the_text(read):
    words = "This session is being continued tomorrow."
    assert read(claude("user", words, origin={"kind": "human"})).human_prompts == [words]
    words = "<my_notes>Leeks.</my_notes>"
    event = codex("user_message", wrapper="event_msg", message=words)
    assert read(codex_user(words), event, codex_user("Warning: too many processes.")).human_prompts == [words]


def test_a_log_that_no_person_spoke_in_says_so(read):
    log = read({"type": "session_meta", "payload": {"source": {"subagent": "review"}}}, *EXCHANGE["codex"])
    assert log.turns is None and "sub-agent" in log.warnings[0]
    log = read({"type": "file-history-snapshot", "snapshot": {}})
    assert (log.format, log.warnings) == ("claude_code", ["The log holds no prompt by a person."])


def test_gemini_counts_once_what_a_rewritten_history_copies(read):
    said = [gemini("1", "user", "Yes", 1), gemini("2", "user", "Yes", 5), gemini("3", "gemini", "Done.", 9)]
    copies = [message | {"id": f"n{n}", "timestamp": at(60)} for n, message in enumerate(said)]
    summary = [gemini("s", "user", "<state_snapshot>a</state_snapshot>", 60), gemini("t", "gemini", "Got it.", 60)]

    def history(messages):
        return {"$set": {"messages": messages, "lastUpdated": at(60)}}

    for later in [[history(summary + copies[1:])], [*copies, history(copies)], [history(said[1:])]]:
        assert read(GEMINI_HEADER, *said, *later) == read(GEMINI_HEADER, *said)


def test_chatgpts_marks_give_way_to_what_the_screen_showed(read):
    marked = '\ue203In \ue200entity\ue202["city","Ulm",0]\ue201.\ue204 \ue200cite\ue202turn0search1\ue201【4†menu】'
    assert read({"mapping": {"a": node(None, "assistant", marked, 1)}}).conversation == "Agent: In Ulm."


def test_copilots_tokens_are_those_of_each_run(read):
    shutdown = copilot("session.shutdown", modelMetrics={"m": {"usage": {"inputTokens": 100, "outputTokens": 10}}})
    log = read(*EXCHANGE["copilot_cli"], shutdown, shutdown)
    assert (log.input_tokens, log.output_tokens) == (200, 20)
