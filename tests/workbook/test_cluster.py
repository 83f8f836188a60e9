"""A real Dask scheduler and workers on loopback give the same results as no cluster, even if a worker is killed."""

import json
import subprocess
import sys
import threading
import time

import numpy as np
import pandas as pd
import pytest
from distributed import Client
from oracles import random_sessions
from projects import SCORES, outputs, project, run
from studies import write

from collab_utils import rating
from collab_utils._long_steps import connect
from collab_utils._reading import Files, LogFile, Reader


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dask")
    common = [
        "--scheduler-file",
        "scheduler.json",
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
    ]

    def start(*words):
        return subprocess.Popen([sys.executable, "-m", "dask", *words, *common], cwd=folder, stderr=subprocess.DEVNULL)

    workers = {name: start("worker", "--name", name, "--nthreads", "1", "--no-nanny") for name in ("stays", "dies")}
    scheduler = start("scheduler", "--port", "0")
    try:
        with Client(scheduler_file=str(folder / "scheduler.json"), timeout=180, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=180)
            yield json.loads((folder / "scheduler.json").read_text())["address"], client, workers
    finally:
        for process in [*workers.values(), scheduler]:
            process.kill()
            process.wait()


def test_the_planner_and_the_readers_give_the_same_on_two_workers(cluster, tmp_path):
    executor = connect(cluster[0])
    design = (10, [6, 12], [3], 3, 8, {"human": 50, "task": 50, "noise": 100}, 20)
    pd.testing.assert_frame_equal(rating.power(*design, executor=executor), rating.power(*design))

    write(tmp_path, {"work/a.html": "<p>Hello</p>", "log.json": [{"role": "user", "content": "Hi"}]})
    sources = [Files.of(tmp_path / "work"), LogFile.of(tmp_path / "log.json")]
    Reader(tmp_path / "far", executor).prefetch(sources)
    Reader(tmp_path / "near").prefetch(sources)
    assert outputs(tmp_path / "far") == outputs(tmp_path / "near") != {}


def test_a_worker_killed_while_it_holds_draws_changes_nothing(cluster):
    address, client, workers = cluster
    (doomed,) = (key for key, worker in client.scheduler_info()["workers"].items() if worker["name"] == "dies")

    def kill_when_busy():
        deadline = time.monotonic() + 120
        while time.monotonic() < deadline and not client.processing()[doomed]:
            time.sleep(0.005)
        if client.processing()[doomed]:
            workers["dies"].kill()

    sessions = random_sessions(np.random.default_rng(0), n=3_000, agents=5, humans=300)
    (killer := threading.Thread(target=kill_when_busy)).start()
    found = rating.bootstrap(sessions, 20_000, executor=connect(address))
    killer.join()
    assert workers["dies"].wait(5)
    pd.testing.assert_frame_equal(found.ranks, rating.bootstrap(sessions, 20_000).ranks)


def test_make_hands_the_scheduler_to_the_notebooks(cluster, tmp_path):
    address, client, _ = cluster
    done_before = sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())
    run(
        write(project(tmp_path), {"t.csv": SCORES}),
        "make",
        "reproduce",
        "STUDY=t.csv",
        "UNTIL=04",
        f"SCHEDULER={address}",
    )
    assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) >= done_before + 10
    found = pd.read_csv(tmp_path / "figures/t/tables/bootstrap.csv")
    pd.testing.assert_frame_equal(found, rating.bootstrap(pd.read_csv(tmp_path / "t.csv")).agents)
