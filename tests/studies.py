"""Small studies for tests to work on."""

import json


def write(folder, files):
    """Write {relative name: text, bytes or a JSON value} into a folder, and return the folder."""
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str | bytes) else json.dumps(content)
        path.write_bytes(text.encode() if isinstance(text, str) else text)
    return folder


def write_release(folder):
    """Files of the shape of the authors' release, holding their reference case and a row for each exclusion."""
    done = {"task_id": "t", "autograde_status": "done", "autograde_overall_score": 50, "unknown": {"a": 1}}
    changes = [
        {"autograde_overall_score": 3, "skipped": False},
        {"autograde_overall_score": 2, "agent_id": "manus"},
        {"autograde_overall_score": 1, "user_id": "H2"},
        {"autograde_status": "failed"},
        {"skipped": True},
        {"autograde_overall_score": None},
        {"user_id": ""},
    ]
    sessions = [{"session_id": f"s{i}", "user_id": "H1", "agent_id": "codex"} | done | c for i, c in enumerate(changes)]

    def rated(id, mu, variance):
        sigma = (variance / 21) ** 0.5 + 0.004  # as far off as the authors' estimate of it may be
        return {"entity_id": id, "mu": mu / 21, "sigma": sigma, "conservative": mu / 21 - 3 * sigma, "n": 1, "rank": 1}

    return write(
        folder,
        {
            "leaderboard_data/sessions.json": sessions,
            "leaderboard_data/tasks.json": [{"task_id": "t", "dataset": "apex"}],
            "leaderboard_data/participants.json": [{"user_id": "H1", "demographics": {"years": "3-5"}}],
            "leaderboard_data/ratings.json": {
                "agents": [rated("codex", 19, 10), rated("manus", 8, 13)],
                "humans": [rated("H1", 26, 10), rated("H2", 1, 13)],
            },
            "interaction_logs/s0/extracted_log.jsonl": {
                "session_id": "s0",
                "turn_id": 0,
                "role": "user",
                "type": "message",
                "content": "Draft the memo.",
                "is_conversational": True,
            },
        },
    )
