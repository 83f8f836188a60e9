"""What holds whatever the format: encodings, damage, limits and the choice of a conversation."""

import gzip
import json
import subprocess
import sys
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from logs.log_examples import ASK, EXCHANGE, chat, claude

from collab_utils._errors import InputError
from collab_utils._text import decode
from collab_utils.logs import read_log, source

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=200)

CHATS = [chat("a1", "Menu", "Soup?"), chat("b2", "Rota", "Who?", "When?"), chat("c3", "menu", "Pie?")]


def lines(records, between="\n", **options):
    return between.join(json.dumps(record, ensure_ascii=False, **options) for record in records)


SPELLINGS = {
    "list": lambda records: json.dumps(records),
    "indented list": lambda records: json.dumps(records, indent=2),
    "list with an item a line": lambda records: "[" + lines(records, ",\n") + "]",
    "indented objects": lambda records: lines(records, indent=2),
    "blank lines": lambda records: "\n\n" + lines(records, "\n \n"),
    "BOM and CRLF": lambda records: lines(records, "\r\n").encode("utf-8-sig"),
    "fenced list": lambda records: f"```json\n{json.dumps(records, indent=2)}\n```\n",
    "comment above": lambda records: "// saved on Monday\n" + lines(records),
    "CR": lambda records: lines(records, "\r"),
    "UTF-16": lambda records: lines(records).encode("utf-16"),
    "Windows-1252": lambda records: lines(records).encode("cp1252"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_the_way_json_is_saved_changes_nothing(read, spelling):
    for records in EXCHANGE.values():
        assert read(SPELLINGS[spelling](records)) == read(*records)


def test_a_unicode_line_separator_stays_inside_its_prompt(read):
    assert read(claude("user", "a\u2028b"), claude("user", "c")).human_prompts == ["a\u2028b", "c"]


def test_half_an_emoji_is_replaced_so_that_the_text_can_be_written(read):
    assert read(r'[{"role": "user", "content": "Nice \ud83d"}]').human_prompts == ["Nice ?"]


def test_broken_lines_and_unknown_records_are_skipped_and_named(read):
    whole = lines([*EXCHANGE["claude_code"], {"type": "novelty"}])
    log = read('{"type": "us\n\n' + whole + '\n{"type": "assi' + "\0" * 500)

    assert (log.turns, log.tool_calls) == (1, 1)
    assert log.warnings == ["Skipped broken JSON on lines 1, 8.", "Skipped records of unknown type: novelty (1)."]


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        ("[10:02] Me: hello\n[10:03] Bot: hi\n", "no known format"),
        ('I sent\n{"role": "user", "content": "hi"}\nand it failed.', "no known format"),
        ('{"weather": "fine"}', "no known format"),
        ("> a quotation\n● a list item\n", "no known format"),
        ('[\n  {\n    "role": "user",\n    "content": "cut', "cut off at line 4"),
    ],
)
def test_unrecognised_text_is_kept_with_unknown_counts(read, content, warning):
    log = read(content)

    assert (log.format, log.conversation, log.human_prompts) == ("text", content, [])
    assert (log.turns, log.tool_calls, log.duration_s) == (None, None, None)
    assert warning in log.warnings[0]


@pytest.mark.parametrize(
    ("content", "format", "warning"),
    [
        (b" \n", "text", "empty"),
        (b"\x89PNG\r\n\x1a\n", "unreadable", "not text"),
        (b"%PDF-1.7\n1 0 obj", "unreadable", "not text"),
        (bytes(range(256)), "unreadable", "not text"),
        (gzip.compress(b"{}", mtime=0), "unreadable", "Unpack it"),
    ],
    ids=["blank", "png", "pdf", "bytes", "gzip"],
)
def test_a_file_without_text_gives_nothing_but_the_reason(read, content, format, warning):
    log = read(content)

    assert (log.format, log.turns, log.conversation) == (format, None, "")
    assert warning in log.warnings[0]


def test_terminal_colours_do_not_hide_a_prompt(read):
    assert read("Claude Code v2\n\x1b[1;32m> Hello.\x1b[0m\n● Hi.\n").human_prompts == ["Hello."]


def test_token_counts_may_be_written_as_text(read):
    assert read(claude("assistant", "a", message={"usage": {"output_tokens": "12"}})).output_tokens == 12


def test_a_pasted_transcript_does_not_pass_for_turns(read):
    assert read(claude("user", "See:\nAgent: done")).conversation == "User: See:\n  Agent: done"


def test_a_call_takes_one_short_line(read):
    call = {"role": "assistant", "content": None, "function_call": {"name": "write", "arguments": "a line\n" * 999}}
    conversation = read([call]).conversation

    assert conversation.startswith("Agent: [tool call] write a line a line")
    assert len(conversation) < 200


@pytest.mark.parametrize(("name", "prompts"), [(" rota ", ["Who?", "When?"]), ("c3", ["Pie?"])])
def test_a_conversation_is_picked_by_title_or_id(read, name, prompts):
    assert read(CHATS, conversation=name).human_prompts == prompts


@pytest.mark.parametrize(
    ("chats", "name", "problem"),
    [
        (CHATS, None, "holds 3 conversations,"),
        (CHATS, "Menu", 'holds 2 conversations called "Menu"'),
        (CHATS[:1], "Rota", 'holds no conversations called "Rota"'),
    ],
)
def test_a_doubtful_pick_gives_unknown_counts_and_the_choices(read, chats, name, problem):
    log = read(chats, conversation=name)

    assert (log.format, log.turns, log.tool_calls, log.conversation) == ("claude_ai_export", None, None, "")
    [warning] = log.warnings
    assert problem in warning
    assert '`conversation` column of the sessions table: "Menu" (id a1)' in warning


def test_nameless_conversations_are_picked_by_position(read):
    chats = [{"messages": [{"role": "user", "content": word}]} for word in ("One.", "Two.")]

    assert read(*chats).turns is None
    assert read(*chats, conversation="2").human_prompts == ["Two."]


def test_a_path_that_is_no_file_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"gone\.jsonl cannot be opened"):
        read_log(tmp_path / "gone.jsonl")
    with pytest.raises(InputError, match="is not a file"):
        read_log(tmp_path)


def peak_memory(function):
    decode(b"So that the decoder's models are loaded")
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_file_past_the_size_limit_is_refused_unread(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "MAX_BYTES", 2_000_000)
    (tmp_path / "log").write_bytes(b"x" * 3_000_000)

    def refuse():
        with pytest.raises(InputError, match="is 3 MB, and a log can be at most 2 MB"):
            read_log(tmp_path / "log")

    assert peak_memory(refuse) < 500_000


def test_json_lines_are_streamed(tmp_path):
    result = claude("user", [{"type": "tool_result", "content": "x" * 100_000}])
    (tmp_path / "log").write_text(lines([result] * 200), encoding="utf-8")

    assert peak_memory(lambda: read_log(tmp_path / "log")) < 10_000_000  # half of the file


def test_nesting_is_read_up_to_the_limit_and_refused_past_it(read):
    def nested(depth):
        return '{"role": "user", "content": "hi", "x": ' + "[" * (depth - 1) + "]" * (depth - 1) + "}"

    assert read(nested(source.MAX_DEPTH)).turns == 1
    for depth in (source.MAX_DEPTH + 1, 100_000):
        with pytest.raises(InputError, match="more than 200 levels"):
            read(nested(depth))


def test_the_readers_load_no_heavy_library():
    code = "import sys, collab_utils.logs; print({'lxml', 'numpy', 'pandas', 'pydantic'} & set(sys.modules))"

    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def assert_coherent(log):
    assert log.turns in (None, len(log.human_prompts))
    assert log.turns or log.warnings
    assert all(n is None or n >= 0 for n in (log.tool_calls, log.duration_s, log.input_tokens, log.output_tokens))
    assert "".join([log.conversation, *log.warnings]).encode("utf-8")  # says something, and can be written


examples = st.sampled_from(list(EXCHANGE.values()))
scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5)
junk = scalars | st.lists(scalars, max_size=2) | st.dictionaries(st.sampled_from(["type", "text"]), scalars)


@seeded
@given(examples, st.data())
def test_a_log_cut_in_mid_line_warns_and_invents_nothing(read, records, data):
    whole = lines(records).encode()
    cut = whole[: data.draw(st.integers(0, len(whole) - 1))]
    log = read(cut)

    assert_coherent(log)
    assert log.human_prompts in ([], [ASK])
    assert log.warnings or cut.rstrip() in [lines(records[:n]).encode() for n in range(len(records))]


@seeded
@given(examples, st.sampled_from(list(SPELLINGS.values())), st.data())
def test_garbled_bytes_give_a_coherent_log(read, records, spell, data):
    content = spell(records)
    content = bytearray(content.encode() if isinstance(content, str) else content)
    for start in data.draw(st.lists(st.integers(0, len(content)), min_size=1, max_size=3)):
        content[start : start + data.draw(st.integers(0, 9))] = data.draw(st.binary(max_size=9))

    assert_coherent(read(bytes(content)))


def slots(value):
    """Yield every container in a JSON value with each of its keys."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from slots(value[key])


@seeded
@given(examples, junk, st.data())
def test_a_value_of_the_wrong_type_gives_a_coherent_log(read, records, value, data):
    records = json.loads(json.dumps(records))
    places = list(slots(records))
    container, key = places[data.draw(st.integers(0, len(places) - 1))]
    container[key] = value

    assert_coherent(read(json.dumps(records)))
