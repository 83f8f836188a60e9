"""A judge with tools, through real litellm and, where it works, real bubblewrap."""

import io
import json
import os
import shutil
import time

import openpyxl
import psutil
import pytest
from fake_llm import completion, error, results_in, text_of, tokens_in, using, verdict
from fake_providers import MODELS
from lifecycle.looking import found
from projects import project, run
from studies import judged, write, write_gradable

from collab_utils import InputError, grading, load_study
from collab_utils.grading import exchange, sandbox
from collab_utils.grading.llm import LLM

TOOLS = "tools = true"
EVERY = [*MODELS, "openai/responses/gpt-5.6"]
READ = ("read_file", {"file": "answer.txt"})


@pytest.fixture
def box():
    if why := sandbox.why_unavailable():
        (pytest.fail if os.environ.get("GITHUB_ACTIONS") else pytest.skip)(why)


def script(*steps):
    """A judge that makes these calls, one a step, and then gives its verdict."""
    return lambda request: (
        using(steps[done])
        if "response_format" not in request and (done := len(results_in(request))) < len(steps)
        else None
    )


def python(code):
    return "run_python", {"code": code}


def records(study):
    return [json.loads(path.read_bytes()) for path in study.glob("replies/judgements/*.json")]


def returned(study):
    """What the tools returned in the one stored exchange."""
    (record,) = records(study)
    return ["\n".join(result.splitlines()[1:-1]) for *_, result in exchange.uses(record["exchange"])]


@pytest.mark.parametrize("name", EVERY)
def test_a_judge_reads_and_searches_work_that_is_too_long_for_a_prompt(tmp_path, hosted, name):
    work = "quality 0.5\n" + "Nothing here.\n" * 100_000 + "The TOTAL is 42."
    at = work.index("TOTAL")
    hosted.respond = script(("search_files", {"text": "total"}), ("read_file", {"file": "answer.txt", "start": at}))
    study = write_gradable(tmp_path, [work], [hosted.toml(name, TOOLS)])
    llm = LLM(loaded := load_study(study), live=True)
    assert grading.judge(llm, grading.read_rubrics(loaded)).totals["score"].tolist() == [50]
    places, page = returned(study)
    assert f"answer.txt, character {at}:" in places and page.endswith("\nTOTAL is 42.")
    assert max(len(json.dumps(request)) for request in hosted.requests) < 20_000
    assert llm.usage().at[0, "input_tokens"] == sum(read for read, *_ in hosted.usage)
    assert records(study)[0]["cost_usd"] == pytest.approx(llm.budget.spent)
    assert all(cached > 0.8 * read for read, _, cached, _ in hosted.usage[1:])


@pytest.mark.parametrize("name", EVERY)
def test_a_total_is_recomputed_on_a_copy_and_replays_with_no_call_and_no_code(tmp_path, hosted, box, monkeypatch, name):
    book = openpyxl.Workbook()
    for amount in (17, 25, 50):
        book.active.append([amount])
    book.save(sheet := io.BytesIO())
    code = (
        "import openpyxl, os, calc\nprint(calc.add(c.value for c in openpyxl.load_workbook('a.xlsx').active['A'][:2]))"
    )
    hosted.respond = script(python(f"{code}\nos.remove('a.xlsx')"))
    work = {"a.xlsx": sheet.getvalue(), "calc.py": "add = sum  # quality 1", "openpyxl.py": "print(50)"}
    study = write_gradable(tmp_path, [work], [hosted.toml(name, TOOLS)])
    assert judged(study, allow_code=True)["score"].tolist() == [100]
    assert returned(study) == ["42\n"] and (study / "sessions/s0/deliverables/a.xlsx").exists()
    monkeypatch.setattr(sandbox, "run", None)
    assert (judged(study).at[0, "score"], len(hosted.requests)) == (100, 2)


@pytest.mark.parametrize("name", MODELS)
def test_code_reaches_nothing_and_is_held_to_its_limits(tmp_path, hosted, box, name):
    study = write_gradable(tmp_path / "study", ["quality 1"], [hosted.toml(name, f"{TOOLS}, references = true")])
    write(tmp_path, {"diary.txt": "private", "study/tasks/t/references/key.txt": "42"})
    forks = "for n in range(40):\n    os.fork() or os.execvp('sleep', ['sleep', '61.75'])\n    print(n)"
    attempts = {
        f"open({str(tmp_path / 'diary.txt')!r})": "FileNotFoundError",
        "print(os.listdir(), 'for-the-imitation' in str(os.environ))": "['answer.txt'] False",
        "open(os.__file__, 'a')": "Error",
        "os.setuid(0)": "Error",
        f"socket.create_connection(('127.0.0.1', {hosted.server_port}))": "ConnectionRefusedError",
        forks: "BlockingIOError",
        f"bytearray({sandbox.MEMORY_BYTES})": "MemoryError",
        "while True: print('x' * 99)": "Stopped for printing",
    }
    hosted.respond = script(*(python(f"import os, socket\n{code}") for code in attempts))
    assert judged(study, allow_code=True)["score"].tolist() == [100]
    for result, expected in zip(returned(study), attempts.values(), strict=True):
        assert expected in result
    deadline = time.monotonic() + 10
    while any("61.75" in (each.info["cmdline"] or ()) for each in psutil.process_iter(["cmdline"])):
        assert time.monotonic() < deadline


def test_code_that_runs_too_long_is_stopped_with_its_children(box, monkeypatch):
    monkeypatch.setattr(sandbox, "SECONDS", 4)
    code = "import os, time; print('begun'); os.fork(); time.sleep(600)"
    assert sandbox.run(code, {}, 100) == "begun\n\n[Stopped after 4 seconds.]"


@pytest.mark.parametrize(("allowed", "why"), [(False, "--allow-code"), (True, "not installed")])
def test_without_consent_or_a_sandbox_there_is_no_python(tmp_path, server, monkeypatch, capsys, allowed, why):
    if allowed:
        monkeypatch.setenv("PATH", str(tmp_path))
        monkeypatch.setattr(sandbox, "why_unavailable", sandbox.why_unavailable.__wrapped__)
    server.respond = script(python(f"open({str(tmp_path / 'ran')!r}, 'w')"))
    study = write_gradable(tmp_path, ["quality 1"], [server.toml(extra=TOOLS)])
    assert judged(study, allow_code=allowed)["score"].tolist() == [100]
    assert "no tool run_python" in returned(study)[0] and not (tmp_path / "ran").exists()
    assert [tool["function"]["name"] for tool in server.requests[0]["tools"]] == records(study)[0]["tools"]
    assert "run_python" not in records(study)[0]["tools"]
    assert why in capsys.readouterr().err.partition("It has no Python")[2]


def test_a_reply_without_python_stands_until_the_user_regrades(tmp_path, server, box, capsys):
    study = write_gradable(tmp_path, ["quality 1"], [server.toml(extra=TOOLS)])
    assert "none of its tools" in judged(study).at[0, "warnings"]
    judged(study, allow_code=True)
    assert len(server.requests) == 1 and "REGRADE=1" in capsys.readouterr().err
    judged(study, allow_code=True, regrade=True)
    assert sorted(len(record["tools"]) for record in records(study)) == [2, 3]


@pytest.mark.parametrize("setting", ["allow_code = true", 'rubric_model = { model = "m", tools = true }'])
def test_a_study_cannot_allow_code_and_only_judges_have_tools(tmp_path, server, setting):
    with pytest.raises(InputError, match=setting.split()[0]):
        judged(write_gradable(tmp_path, ["work"], [server.toml()], setting))


@pytest.mark.parametrize("tools", ["true", "false"])
@pytest.mark.parametrize("references", ["true", "false"])
def test_references_are_seen_only_if_the_study_says_so_and_are_then_in_the_key(tmp_path, server, tools, references):
    server.respond = script(
        ("read_file", {"file": "key.txt"}), ("read_file", {"file": "../../../tasks/t/references/key.txt"})
    )
    study = write_gradable(tmp_path, ["work"], [server.toml(extra=f"tools = {tools}, references = {references}")])
    judged(write(study, {"tasks/t/references/key.txt": "Forty-two"}))
    assert str(server.requests[-1]).count("Forty-two") == (references == "true")
    judged(write(study, {"tasks/t/references/key.txt": "Forty-three"}))
    assert len(records(study)) == 1 + (references == "true")


@pytest.mark.parametrize("name", EVERY)
@pytest.mark.parametrize(("at_once", "steps"), [(1, exchange.STEPS), (30, 2)])
def test_a_judge_that_never_stops_is_asked_for_its_verdict(tmp_path, hosted, name, at_once, steps):
    hosted.respond = lambda request: using(*[READ] * at_once) if request.get("tools") else None
    study = write_gradable(tmp_path, ["quality 1"], [hosted.toml(name, TOOLS)])
    totals = judged(study)
    assert (totals.at[0, "score"], len(hosted.requests)) == (100, steps + 1)
    assert "up to the limit" in totals.at[0, "warnings"]
    assert returned(study).count("[Characters 0 to 9 of 9]\nquality 1") == min(at_once * steps, exchange.USES)


def test_prose_and_bad_arguments_are_mended_without_starting_over(tmp_path, server):
    bad = using(READ)
    bad[1]["choices"][0]["message"]["tool_calls"][0]["function"]["arguments"] = '{"file": '
    replies = [
        bad,
        using(("read_file", {"name": "x"})),
        using(READ),
        completion("It is fine."),
        completion("Yes."),
        None,
    ]
    server.respond = lambda request: replies.pop(0)
    study = write_gradable(tmp_path, ["quality 1"], [server.toml(extra=TOOLS)])
    assert judged(study)["score"].tolist() == [100]
    closing = text_of(server.requests[-1])
    assert all(words in closing for words in ("not a JSON object.", "arguments are wrong", "[Characters 0 to 9"))
    assert sum(record["input_tokens"] for record in records(study)) == sum(map(tokens_in, server.requests))


def test_a_verdict_too_large_for_a_schema_is_asked_without_one(tmp_path, hosted, monkeypatch):
    monkeypatch.setattr("fake_providers.GRAMMAR_BYTES", 100)
    hosted.respond = lambda request: completion("It is fine.") if request["tools"] else None
    assert judged(write_gradable(tmp_path, ["quality 1"], [hosted.toml("anthropic", TOOLS)]))["score"].tolist() == [100]


def test_every_step_counts_towards_the_budget_and_none_is_paid_for_twice(tmp_path, server):
    server.respond = script(READ, READ, READ)
    judge = server.toml(extra=f"{TOOLS}, price = {{ input = 0, output = 5000 }}, settings = {{ max_tokens = 20 }}")
    study = write_gradable(tmp_path, ["quality 1"], [judge])
    llm = LLM(loaded := load_study(study), True, 0.25)
    assert grading.judge(llm, grading.read_rubrics(loaded)).totals["status"].tolist() == ["not asked"]
    assert (len(server.requests), llm.usage().at[0, "cost"]) == (2, "$0.20")
    assert judged(study)["score"].tolist() == [100]
    assert [record["cost_usd"] for record in records(study)] == [pytest.approx(0.1 * len(server.requests))] == [0.4]


def test_a_model_without_tools_stops_the_run(tmp_path, server):
    server.respond = lambda request: error(400, "registry.ollama.ai/library/gemma:latest does not support tools")
    with pytest.raises(InputError, match="Remove tools = true"):
        judged(write_gradable(tmp_path, ["a", "b"], [server.toml(extra=TOOLS)]))
    assert len(server.requests) == 1


def test_an_exchange_stays_out_of_the_report_and_the_export_and_is_forgotten(tmp_path, server, box):
    def respond(request):
        if not results_in(request):
            return using(python("print(open('answer.txt').read()[::-1])"))
        return completion(verdict(request), "length" if "0.25" in text_of(request) else "stop")

    server.respond = respond
    works = ["quality 1 elbbirg", "quality 0.25 elbbirg", *(f"quality 0.{n}" for n in (5, 6, 7, 9))]
    study = write_gradable(project(tmp_path) / "data/pilot", works, [server.toml(extra=TOOLS)])
    assert "It may run Python" in run(tmp_path, "collab", "run", "pilot", "--live", "--allow-code")
    assert len(found(study, "gribble")) == len(found(study / "replies", "unfinished")) == 1
    run(tmp_path, "collab", "export", "pilot", "--to", "public")
    assert not found(tmp_path / "public", "gribble", "elbbirg")
    assert "gribble" not in (tmp_path / "figures/pilot/report.html").read_text(encoding="utf-8")
    shutil.rmtree(tmp_path / "public")  # an export in the project would be listed as left
    run(tmp_path, "collab", "forget", "pilot", "h0", "--yes")
    assert not found(tmp_path, "gribble", "elbbirg") and not found(study, "unfinished")
