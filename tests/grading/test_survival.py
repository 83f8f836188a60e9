"""Kills, a full disk, two runs at once and a bad server lose no stored reply, and pay for none twice."""

import errno
import json
import multiprocessing.forkserver
import os
import random
import re
import signal
import sys
import threading
import time
from collections import Counter

import pytest
from fake_llm import HANG_UP, completion, error, results_in, text_of, using, verdict
from studies import judged, write_gradable

from collab_utils import InputError


def works(count):
    return [f"quality {i % 101 / 100} number {i}." for i in range(count)]


def expected(count):
    return pytest.approx([i % 101 for i in range(count)])


def asked(requests):
    return [int(re.search(r"number (\d+)", text_of(request))[1]) for request in requests]


def judge_at(server, tools):
    return [server.toml(extra=f"tools = {str(tools).lower()}")]


def first_step(request):
    """A judge with tools reads the file before it answers."""
    return using(("read_file", {"file": "answer.txt"})) if "tools" in request and not results_in(request) else None


def stored(study, names="[0-9a-f]" * 64 + ".json"):
    records = (json.loads(path.read_text()) for path in study.glob(f"replies/judgements/{names}"))
    return {int(record["sessions"][0][1:]): record for record in records if not record["failure"]}


@pytest.fixture(scope="module")
def start():
    """Start live runs as processes of their own, forked from one that has loaded all that they need."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["warmed_up"])
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", os.pathsep.join(sys.path))  # Python 3.11 does not pass it on
        multiprocessing.forkserver.ensure_running()

    def start(study):
        process = context.Process(target=judged, args=(study,), kwargs={"cache": study / ".cache"})
        process.start()
        return process

    return start


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


@pytest.mark.parametrize("tools", [False, True])
def test_twenty_kills_at_random_moments(tmp_path, server, start, tools):
    rng, server.delay, server.respond = random.Random(0), 0.02, first_step
    study = write_gradable(tmp_path, works(200), judge_at(server, tools), "concurrency = 4")
    for _ in range(20):
        safe, sent, process = stored(study), len(server.requests), start(study)
        wait_for(lambda goal=sent + rng.randint(1, 8): len(server.requests) >= goal)  # noqa: B008
        time.sleep(rng.uniform(0, 0.03))
        process.kill()
        process.join()
        assert process.exitcode == -signal.SIGKILL
        assert stored(study).items() >= safe.items()
        assert not safe.keys() & set(asked(server.requests[sent:]))

    time.sleep(0.5)  # for the last run's requests to arrive
    safe, sent, server.delay = stored(study), len(server.requests), 0
    missing, begun = set(range(200)) - safe.keys(), stored(study, "*.unfinished.json")
    assert judged(study, cache=study / ".cache")["score"].tolist() == expected(200)
    assert sorted(asked(server.requests[sent:])) == sorted([*missing, *(missing - begun.keys() if tools else ())])
    assert 10 < len(safe) < 200
    assert 0 <= len(server.requests) - 200 * (1 + tools) <= 20 * 4


def test_ctrl_c_stores_the_calls_in_flight(tmp_path, server, start):
    server.delay = 0.2
    study = write_gradable(tmp_path, works(100), [server.toml()], "concurrency = 4")
    process = start(study)
    wait_for(lambda: len(server.requests) >= 5)
    os.kill(process.pid, signal.SIGINT)
    process.join()
    assert sorted(stored(study)) == sorted(asked(server.requests))
    assert len(server.requests) < 100


def test_two_runs_at_once_pay_once(tmp_path, server, start):
    server.delay = 0.05
    study = write_gradable(tmp_path, works(40), [server.toml()], "concurrency = 2")
    for process in [start(study), start(study)]:
        process.join()
        assert process.exitcode == 0
    assert sorted(asked(server.requests)) == list(range(40))


def test_a_full_disk_stops_the_sending_and_corrupts_nothing(tmp_path, server, monkeypatch):
    def fsync(_):
        if len(server.requests) > 5:
            raise OSError(errno.ENOSPC, "No space left on device")

    study = write_gradable(tmp_path, works(30), [server.toml()], "concurrency = 1")
    with monkeypatch.context() as patch, pytest.raises(InputError, match="No space left"):
        patch.setattr(os, "fsync", fsync)
        judged(study)
    assert (len(server.requests), len(list(study.glob("replies/judgements/*")))) == (6, 5)
    assert judged(study)["score"].tolist() == expected(30)
    assert len(server.requests) == 31


@pytest.mark.parametrize("tools", [False, True])
def test_a_thousand_judgements_against_a_server_that_fails_three_calls_in_ten(tmp_path, server, tools):
    faults = [
        lambda good: error(429, Retry_After="0"),
        lambda good: error(500),
        lambda good: error(503),
        lambda good: HANG_UP,
        lambda good: (200, b"<html>Bad gateway</html>", {}),
        lambda good: completion("I cannot assess this file"),
        lambda good: completion(json.dumps(good)[:-20], "length"),
        lambda good: completion(json.dumps(good)[:-20]),
        lambda good: completion(good | {"criterion_1": {"reason": "", "points": 999}}),
        lambda good: completion({"criterion_1": good["criterion_1"]}),
    ]
    rng, lock, valid, steps = random.Random(0), threading.Lock(), Counter(), Counter()

    def respond(request):
        with lock:
            if rng.random() < 0.3:
                return rng.choice(faults)(verdict(request))
            (steps if (step := first_step(request)) else valid).update(asked([request]))
            return step

    server.respond = respond
    study = write_gradable(tmp_path, works(1000), judge_at(server, tools))
    totals = judged(study)
    assert (totals["score"] - totals.index % 101).abs().max() < 1e-9
    assert set(totals.loc[totals["score"].isna(), "status"]) <= {"failed"}
    for _ in range(4):
        totals = judged(study, regrade=True) if totals["score"].isna().any() else totals
    assert totals["score"].tolist() == expected(1000)
    assert valid == Counter(range(1000))
    assert set(steps.values()) == ({1} if tools else set())
    assert 0.26 < 1 - (1000 + len(steps)) / len(server.requests) < 0.34
