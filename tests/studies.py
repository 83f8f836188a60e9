"""Small studies for tests to work on."""

import argparse
import json
import shlex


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


RUBRIC = {
    "scoring_categories": [
        {"name": "Facts", "criteria": [{"description": "The total is right.", "points": 80, "expected_value": "42"}]},
        {"name": "Finish", "criteria": [{"description": "It is tidy.", "points": 20}]},
    ]
}


def write_gradable(folder, works, judges, settings="", rubric=RUBRIC):
    """A study of one task, with a session s0, s1, ... for each piece of work. None hands nothing in."""
    rows = "".join(f"s{i},h{i // 2},{'ab'[i % 2]},t\n" for i in range(len(works)))
    files = {
        "study.toml": f"[grading]\njudges = [{', '.join(judges)}]\n{settings}\n",
        "sessions.csv": f"session_id,human_id,agent_id,task_id\n{rows}",
        "tasks/t/prompt.md": "Add up the invoices.",
    }
    for i, work in enumerate(works):
        named = work if isinstance(work, dict) else {} if work is None else {"answer.txt": work}
        files |= {f"sessions/s{i}/deliverables/{name}": content for name, content in named.items()}
    return write(folder, files | ({"rubrics/t.json": rubric} if rubric else {}))


def judged(folder, live=True, budget=None, cache=None, allow_code=False, **options):
    """Grade a study as notebook 03 does, and return a row for each session and judge."""
    from collab_utils import grading, load_study
    from collab_utils._reading import Reader
    from collab_utils.grading.llm import LLM

    study = load_study(folder)
    llm = LLM(study, live, budget, Reader(cache), allow_code=allow_code)
    return grading.judge(llm, grading.read_rubrics(study), **options).totals


def keywords(flags):
    """What a command line's flags give `load_study`, after the trip through JSON that a run makes."""
    from collab_utils.study.flags import add_flags, overrides

    add_flags(parser := argparse.ArgumentParser())
    return json.loads(json.dumps(overrides(parser.parse_args(shlex.split(flags)))))


def asked(study):
    """The kinds of fact that a study leaves open."""
    return [question.fact for question in study.questions]


def pasted(study, *choices):
    """The keywords that come of pasting, for each open question, the flags of the answer at that place."""
    from collab_utils.study.flags import as_flags

    answers = (question.answers[place] for question, place in zip(study.questions, choices, strict=True))
    return keywords(" ".join(as_flags(answer.settings) for answer in answers))


def proposed(study):
    """The keywords that come of pasting the whole command with which a study's questions end."""
    return keywords(shlex.join(shlex.split(study.asking.splitlines()[-1])[3:])) if study.questions else {}
