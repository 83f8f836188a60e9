import json

from collab_utils.logs import read_log


def test_every_sample_gives_its_expected_answer(shared):
    folder = shared / "samples" / "logs"
    expected = json.loads((folder / "expected.json").read_text(encoding="utf-8"))
    assert expected.keys() == {path.name for path in folder.iterdir()} - {"expected.json"}

    for name, answer in expected.items():
        log = read_log(folder / name)
        del answer["note"]
        assert answer == {
            "format": log.format,
            "human_prompts": log.turns,
            "first_prompt": log.human_prompts[0],
            "tool_calls": log.tool_calls,
            "duration_s": log.duration_s,
        }, name


def test_samples_give_the_token_counts_in_their_notes(shared):
    claude = read_log(shared / "samples/logs/claude_code_basic.jsonl")
    codex = read_log(shared / "samples/logs/codex_rollout.jsonl")

    assert claude.output_tokens == 330
    assert (codex.input_tokens, codex.output_tokens) == (13400, 400)
