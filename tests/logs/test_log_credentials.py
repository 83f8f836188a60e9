import json
from dataclasses import asdict

import pytest
from logs.log_examples import chat, claude

from collab_utils.logs.credentials import mask

# Put together here so that no scanner takes them for real.
BODY = "Zq7" * 12
KEY = "sk-" + "ant-api03-" + BODY
BEGIN, END = (f"-----{edge} RSA PRIVATE" + " KEY-----" for edge in ("BEGIN", "END"))
PREFIXES = ("sk-" + "proj-", "sk_" + "live_", "gh" + "p_", "github_" + "pat_", "hf" + "_", "xox" + "b-", "AI" + "za")


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        *(("Use {}, please.", prefix + BODY) for prefix in PREFIXES),
        ("id {} here", "AK" + "IA" + "Q7" * 8),
        ("cookie {}", ".".join(["ey" + "J" + BODY] * 3)),
        (r"raw\n{}", KEY),
        ("密钥是{}。", KEY),
        ("before\n{}\nafter", f"{BEGIN}\n{BODY}\nab==\n{END}"),
        ("{}\nand it was cut", f"{BEGIN}\n{BODY}\n{BODY}"),
        ("postgres://ana:{}@db.example/x", "p@ss"),
        ("Authorization: Basic {}", "YWJjOmRlZg=="),
        ("-H 'Bearer {}'", BODY),
        ("DB_PASSWORD={} make", "tulip"),
        ("**Password:** {}", "tulip"),
        ('{{"password": "{}", "user": "ana"}}', "two words"),
        ("api_key = '{}'", "abc"),
        ("AWS_SECRET_ACCESS_KEY={}", "a/b+" + BODY),
        ("x-api-key: {}", BODY),
        ("login --password {} --quiet", "tulip"),
        ("My password is {} by the way", "tulip22"),
    ],
)
def test_the_secret_is_masked_and_its_surroundings_are_kept(template, secret):
    masked = mask(template.format(secret))

    assert masked == template.format("[masked]")
    assert mask(masked) == masked


@pytest.mark.parametrize(
    "text",
    [
        "The secret: patience and butter.",
        "A task-oriented-approach-to-2026-planning with sk-learn-pipelines-and-friends",
        "max_tokens=100000000, input_tokens: 123456789",
        "https://example.com:8080/a?mail=ana@example.com",
        "The bearer presents the cheque. The password is wrong.",
        "PWD=/srv/work",
        "commit " + "3f" * 20,
        f"The file starts with {BEGIN} and then what?",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert mask(text) == text


@pytest.mark.parametrize("unit", ["sk-", "eyJ-", "://a:", "token:", "bearer ", "secret ", BEGIN, " "])
def test_a_long_run_of_near_misses_is_left_alone(unit):
    text = unit * (200_000 // len(unit))  # a quadratic pattern would stall the suite here

    assert mask(text) == text


def test_nothing_in_a_log_shows_a_credential(read):
    calls = [{"type": "tool_use", "name": "sh", "input": {"cmd": "x" * pad + " " + KEY}} for pad in range(100, 160)]
    # Here masking the first key pulls into view the place where the arguments are cut.
    calls += [{"type": "tool_use", "name": "sh", "input": f"{KEY}{'x' * pad} {KEY}"} for pad in range(530, 600)]
    logs = [
        read(claude("user", KEY), claude("assistant", KEY), claude("assistant", calls), {"type": KEY}),
        read([chat("a", KEY, "One."), chat(KEY, "b", "Two.")]),
        read({"no_extracted_log_reason": KEY}),
        read(f"Plain text with {KEY}"),
        read(claude("user", f"In colour: \x1b[32m{KEY}")),
    ]

    for log in logs:
        shown = json.dumps(asdict(log))
        assert "[masked]" in shown
        assert "Zq7" not in shown
