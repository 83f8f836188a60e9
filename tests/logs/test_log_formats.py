"""The rules of each format, on records written for the rule."""

import pytest
from logs.log_examples import (
    ASK,
    EPOCH,
    EXCHANGE,
    GEMINI_HEADER,
    REPLY,
    at,
    claude,
    codex,
    codex_user,
    gemini,
    manus,
    node,
    text,
    tool_use,
    typed,
)

UNTIMED = {"cursor", "gemini_checkpoint", "openai_messages", "collabskill"}


@pytest.mark.parametrize("name", EXCHANGE)
def test_one_exchange_reads_the_same_in_every_format(read, name):
    log = read(*EXCHANGE[name])

    assert (log.format, log.human_prompts, log.turns, log.tool_calls, log.warnings) == (name, [ASK], 1, 1, [])
    assert log.conversation == f'User: {ASK}\n\nAgent: [tool call] look {{"in": "pantry"}}\n\nAgent: {REPLY}'
    assert log.duration_s == (None if name in UNTIMED else 9)
    assert (log.input_tokens, log.output_tokens) == (None, None)


def test_tokens_include_the_cache_and_reasoning_whichever_way_the_format_counts(read):
    usage = {"input_tokens": 10, "cache_creation_input_tokens": 20, "cache_read_input_tokens": 70}
    totals = [{"input_tokens": n, "cached_input_tokens": 30, "output_tokens": n // 10} for n in (40, 100, 100)]
    metrics = {"prompt_tokens": 100, "cached_tokens": 70, "completion_tokens": 10}
    final = {"total_prompt_tokens": 100, "total_completion_tokens": 10}
    logs = [
        [claude("assistant", "a", message={"id": "m", "usage": usage | {"output_tokens": n}}) for n in (2, 10, 2)],
        [codex("token_count", wrapper="event_msg", info=t and {"total_token_usage": t}) for t in (*totals, None)],
        [gemini(id, "gemini", "a", tokens={"input": 50, "cached": 30, "output": 3, "thoughts": 2}) for id in "112"],
        [{"schema_version": "ATIF-v1.0", "steps": [{"source": "agent", "metrics": metrics}], "final_metrics": final}],
        [{"schema_version": "ATIF-v1.0", "steps": [{"source": "agent"}], "final_metrics": final}],
    ]

    assert [(log.input_tokens, log.output_tokens) for log in (read(*r) for r in logs)] == [(100, 10)] * 5


@pytest.mark.parametrize(
    "record",
    [
        *(claude("user", "x", 99, **{flag: True}) for flag in ("isMeta", "isSidechain", "isCompactSummary")),
        *(claude("user", "x", 99, **{flag: "t"}) for flag in ("isSynthetic", "parent_tool_use_id")),
        claude("user", ASK, 99, uuid="1"),
        claude("user", ASK, 99, isReplay=True),
        claude("user", "<bash-input>ls</bash-input>", 99),
        claude("user", "[Request interrupted by user]", 99),
        claude("user", "<system-reminder>x</system-reminder>", 99),
        claude("user", "<command-name>/exit</command-name>", 99),
        claude("assistant", [tool_use("d")], 99, isSidechain=True),
        claude("assistant", "No response requested.", 99, message={"model": "<synthetic>"}),
        {"type": "queue-operation", "content": "x", "timestamp": at(99)},
        {"type": "attachment", "attachment": {"type": "queued_command", "prompt": "<task-notification>x"}},
    ],
)
def test_claude_code_ignores_what_neither_the_person_nor_the_main_agent_did(read, record):
    assert read(*EXCHANGE["claude_code"], record) == read(*EXCHANGE["claude_code"])


def test_claude_code_keeps_only_the_persons_own_words(read):
    log = read(
        claude("user", "<ide_selection>a\nb</ide_selection>\n<system-reminder>c</system-reminder>Shorten it."),
        claude("user", [text("<ide_opened_file>a</ide_opened_file>"), text("What is <bash-input>?"), text("Say.")]),
        claude("user", [{"type": "tool_result"}, text("beside a result")]),
        claude("user", "<b>Bold</b> it."),
        claude("user", "/tmp/a.txt has it."),
        claude("user", [{"type": "image"}]),
        {"type": "attachment", "attachment": {"type": "queued_command", "prompt": [text("And the totals.")]}},
    )

    assert log.human_prompts == [
        *("Shorten it.", "What is <bash-input>?\nSay.", "<b>Bold</b> it.", "/tmp/a.txt has it."),
        *("[no text]", "And the totals."),
    ]


def test_a_claude_code_command_is_a_prompt_only_if_the_agent_answers_it(read):
    log = read(
        claude("user", "<command-name>/model</command-name>", 0),
        claude("user", "<local-command-stdout>Set.</local-command-stdout>", 0),
        claude("assistant", "Unprompted.", 1),
        claude("user", "<command-name>/cost</command-name>", 2),
        {"type": "system", "subtype": "local_command"},
        claude("assistant", "Unprompted.", 3),
        claude("user", "<command-args>a.md</command-args><command-name>/tidy</command-name>", 20),
        claude("user", "Tidy a.md thoroughly.", 20, isMeta=True),
        claude("assistant", "Tidied.", 25),
    )

    assert (log.human_prompts, log.duration_s) == (["/tidy a.md"], 5)


def test_a_call_written_twice_counts_once_and_its_result_ends_the_session(read):
    calls = [claude("assistant", [tool_use(id)], 2) for id in "aab"]
    log = read(claude("user", ASK, 1), *calls, claude("user", [{"type": "tool_result"}], 31))

    assert (log.tool_calls, log.duration_s) == (2, 30)


@pytest.mark.parametrize(
    "records",
    [[claude("user", ASK, isSidechain=True)], [GEMINI_HEADER | {"kind": "subagent"}, gemini("1", "user", ASK)]],
)
def test_a_sub_agents_file_has_unknown_counts(read, records):
    log = read(*records)

    assert (log.turns, log.tool_calls) == (None, None)
    assert "sub-agent" in log.warnings[0]


def test_claude_code_text_tells_calls_from_prose_and_prompts_from_quotations(read):
    log = read(
        "Claude Code v2.0.1\n\n> /clear\n  ⎿  (no content)\n\n> Count the\n  spoons.\n\n"
        "● Bash(wc -l\n      spoons.txt)\n  ⎿  12\n     more output\n\n● drawer - open (MCP)(n: 1)\n\n"
        "● Twelve (roughly)\n\n  > a quotation\n\n● main() is unchanged (as asked)\n\n✻ Worked for 3s\n\n❯ Thanks.\n"
    )

    assert (log.format, log.human_prompts, log.tool_calls) == ("claude_code_text", ["Count the spoons.", "Thanks."], 2)
    assert "Agent: Twelve (roughly)\n\n> a quotation" in log.conversation
    assert "more output" not in log.conversation


def test_claude_code_text_keeps_what_was_said_to_a_question_or_on_declining_a_call(read):
    log = read(
        "> Count the spoons.\n\n"
        "● User answered Claude's questions:\n  ⎿  · Which drawer should I\n     open? → The top one, and\n"
        "     the dresser\n     · Teaspoons too? → Yes (Recommended)\n  ⎿  Allowed by a hook\n\n"
        "● Bash(rm spoons.txt) timeout: 1m 30s\n  ⎿  Tool use rejected with user message: Keep\n     that file\n\n"
        "● User answered Claude's questions:\n  ⎿  · Sort them? → By size\n     (Recommended)\n\n● Twelve.\n"
    )

    typed = ["Count the spoons.", "The top one, and the dresser\nYes (Recommended)", "Keep that file"]
    assert (log.human_prompts, log.tool_calls) == (typed, 1)
    assert "Agent: Which drawer should I open?" in log.conversation and "User: [chose] By size" in log.conversation


def test_codex_counts_one_stream_and_no_injected_context(read):
    log = read(
        codex_user("# AGENTS.md instructions for x", "<environment_context>x</environment_context>"),
        codex("message", role="developer", content=[text("Rules.", "input_text")]),
        codex("user_message", 5, "event_msg", message="Again."),
        codex_user("Again.", time=5),
        codex_user("<image name=[Image #1]>", "</image>", "Again.", time=6),
        codex_user("# Context from my IDE setup:\na.py\n## My request for Codex:\nFix it.", time=7),
        codex("web_search_call", 8, action={"query": "q"}),
        codex("patch_apply_end", 50, "event_msg"),
        codex(None, 60, "compacted", replacement_history=[codex_user("Again.")["payload"]]),
        codex_user("<turn_aborted>x</turn_aborted>", time=70),
    )

    assert (log.human_prompts, log.tool_calls, log.duration_s) == (["Again.", "Again.", "Fix it."], 1, 3)
    assert log.warnings == []


def test_old_codex_has_bare_items_and_no_duration(read):
    header = {"id": "s", "timestamp": at(0), "instructions": None}
    log = read(header, {"record_type": "state"}, *(record["payload"] for record in EXCHANGE["codex"]))

    assert (log.format, log.turns, log.tool_calls, log.duration_s, log.warnings) == ("codex", 1, 1, None, [])


def test_gemini_keeps_every_prompt_that_was_sent_as_it_was_typed(read):
    log = read(
        GEMINI_HEADER,
        gemini("1", "user", "<session_context>x</session_context>"),
        gemini("2", "user", "Read @a.\n--- Content from referenced files ---\nx"),
        gemini("3", "user", "expanded", displayContent=[{"text": "Rewound."}]),
        {"$rewindTo": "3"},
        {"$set": {"messages": [gemini("4", "user", "<state_snapshot>x"), gemini("5", "user", "Only here.")]}},
        gemini("6", "user", "/stats"),
        gemini("7", "user", ["<hook_context>x</hook_context>\n\nHooked.", "<hook_context>y</hook_context>"]),
    )

    assert (log.human_prompts, log.warnings) == (["Read @a.", "Rewound.", "Only here.", "Hooked."], [])


def test_gemini_checkpoint_drops_the_set_up_and_its_acknowledgement(read):
    set_up = [{"role": "user", "parts": ["This is the Gemini CLI."]}, {"role": "model", "parts": ["Got it."]}]

    assert read({"history": set_up + EXCHANGE["gemini_checkpoint"]}) == read(EXCHANGE["gemini_checkpoint"])


def test_gemini_logs_split_by_session_and_show_no_calls(read):
    entries = [typed("a", "One.", 1), typed("b", "Other.", 2), typed("a", "Two.", 8), typed("c", "/quit", 9)]
    log = read(entries, conversation="a")

    assert (log.format, log.human_prompts, log.tool_calls, log.duration_s) == ("gemini_logs", ["One.", "Two."], None, 7)
    assert "holds 2 conversations" in read(entries).warnings[0]


def test_manus_merges_overlapping_pages_and_keeps_the_order_within_a_second(read):
    events = [manus(str(n), "user_message", time, content=f"Step {n}.") for n, time in enumerate((1, 1, 4))]
    events[2]["timestamp"] = str((EPOCH + 4) * 1000)
    pages = [
        {"task_id": "t", "messages": [events[2], events[1]], "has_more": True},
        {"task_id": "t", "messages": [events[1], events[0]], "has_more": False},
    ]
    log = read(pages)

    assert (log.human_prompts, log.duration_s, log.warnings) == (["Step 0.", "Step 1.", "Step 2."], 3, [])
    assert log.tool_calls is None
    assert "more pages" in read(pages[0]).warnings[0]


def test_manus_v1_is_timed_by_the_task(read):
    output = [{"role": role, "content": [text(role, "output_text")]} for role in ("user", "assistant")]
    log = read({"status": "completed", "created_at": EPOCH, "updated_at": str(EPOCH + 40), "output": output})

    assert (log.format, log.human_prompts, log.tool_calls, log.duration_s) == ("manus", ["user"], None, 40)


def test_atif_skips_copied_context_and_side_chains(read):
    [trajectory] = EXCHANGE["atif"]
    extra = [
        step | mark
        for step in trajectory["steps"]
        for mark in ({"is_copied_context": True}, {"extra": {"is_sidechain": True}})
    ]

    assert read(trajectory | {"steps": trajectory["steps"] + extra}) == read(trajectory)


def test_chatgpt_counts_every_branch_in_the_order_sent(read):
    hidden = {"is_visually_hidden_from_conversation": True}
    mapping = {
        "a": node("h", "user", "Edited.", 5),
        "b": node("c", "user", "Follow-up.", 3),
        "c": node("h", "user", "First.", 1),
        "h": node(None, "user", "Custom instructions.", None, metadata=hidden),
    }

    assert read([{"mapping": mapping}]).human_prompts == ["First.", "Follow-up.", "Edited."]


def test_message_lists_take_older_and_anthropic_calls(read):
    messages = [
        {"role": "user", "content": ASK},
        {"role": "assistant", "content": None, "function_call": {"name": "look"}},
        {"role": "assistant", "content": [tool_use("c")]},
        {"role": "user", "content": [{"type": "tool_result"}, text("beside a result")]},
    ]
    log = read({"messages": messages})

    assert (log.turns, log.tool_calls) == (1, 2)


def test_a_released_session_without_a_log_is_unknown_and_one_without_prompts_is_zero(read):
    missing = read({"no_extracted_log_reason": "a screenshot"})
    silent = read(*EXCHANGE["collabskill"][1:])

    assert (missing.format, missing.turns, missing.tool_calls, missing.conversation) == ("collabskill", None, None, "")
    assert "a screenshot" in missing.warnings[0]
    assert (silent.format, silent.turns, silent.tool_calls) == ("collabskill", 0, 1)


def test_the_release_decides_for_itself_what_a_prompt_is(read):
    assert read({"role": "user", "content": "/init", "is_conversational": True}).human_prompts == ["/init"]
