"""What takes the real runner to show: papermill, ports, signals, and notebooks side by side."""

import json
import shutil
import signal
import socket
import subprocess
import threading
import time

import psutil
import pytest
from jupyter_client import run_kernel
from jupyter_client.connect import LocalPortCache
from projects import COLLAB, ROOT, SCORES, environment, manifest, notebook, outputs, project, really, report, table
from studies import write

from collab_utils._commands.cli import main

START = "import pandas as pd\nfrom collab_utils import workbook\nnb = workbook.start({})"


@pytest.fixture
def small(tmp_path, monkeypatch):
    """A project whose only notebook is a first one that does next to nothing."""
    monkeypatch.chdir(write(project(tmp_path), {"t.csv": SCORES}))
    for path in tmp_path.glob("notebooks/*"):
        path.unlink() if path.is_file() else None
    notebook(tmp_path, "01_ingest_sessions", "pass")
    return tmp_path


def test_notebooks_that_do_not_build_on_each_other_run_at_once_and_the_next_waits(small):
    meet = (
        "import pathlib, time\npathlib.Path('{}').touch()\n"
        "assert any(time.sleep(0.1) or pathlib.Path('{}').exists() for _ in range(1_200))"
    )
    notebook(
        small, "02_a", START.format("'02', after=['01']"), meet.format("a", "b"), "nb.keep(a=pd.Series([1], name='x'))"
    )
    notebook(small, "03_b", START.format("'03', after=['01']"), meet.format("b", "a"))
    notebook(small, "04_c", START.format("'04'"), "assert nb.load('a')['x'].item() == 1")
    really(small, "collab", "run", "t.csv")
    assert all(record["finished"] for record in manifest(small / "figures/t").values())


def test_a_warning_is_printed_once_however_often_it_is_given(small):
    cell = "import sys\nfor _ in range(50):\n    print('Mind this.', file=sys.stderr, flush=True)"
    notebook(small, "01_ingest_sessions", cell, cell + " ")
    assert really(small, "collab", "run", "t.csv").count("Mind this.") == 1


def test_a_port_that_is_taken_before_the_kernel_binds_it_costs_only_a_new_kernel(small, monkeypatch, capfd):
    with socket.create_server(("127.0.0.1", 0)) as squatter:
        ports, find = [squatter.getsockname()[1]], LocalPortCache.find_available_port

        def taken_first(cache, ip):
            cache.currently_used_ports.update(ports)
            return ports.pop() if ports else find(cache, ip)

        monkeypatch.setattr(LocalPortCache, "find_available_port", taken_first)
        assert main(["run", "t.csv"]) == 0
    assert not ports and "Traceback" not in "".join(capfd.readouterr())


@pytest.mark.parametrize(("code", "message"), [("import os; os._exit(1)", "kernel died"), ("1 / 0", "ZeroDivision")])
def test_a_failing_cell_is_named_and_nothing_after_it_runs(small, code, message):
    notebook(small, "01_ingest_sessions", "pass", code)
    notebook(small, "02_next", "open('ran', 'w')")
    said = really(small, "collab", "run", "t.csv", status=1)
    assert f"01_ingest_sessions.ipynb, cell 2 ({code})" in said and message in said
    assert not (small / "notebooks/ran").exists() and not manifest(small / "figures/t")["01"]["finished"]


def test_a_notebook_runs_here_whatever_kernel_it_was_saved_with(small):
    path = notebook(small, "01_ingest_sessions", "open('ran', 'w').write(WORD)", parameters="WORD = 'x'")
    saved = json.loads(path.read_bytes())
    saved["metadata"]["kernelspec"] = {"name": "my-env", "display_name": "Mine", "language": "python"}
    path.write_text(json.dumps(saved))
    really(small, "make", "reproduce", "STUDY=t.csv", "WORD=given")
    assert (small / "notebooks/ran").read_text() == "given"


def test_ctrl_c_ends_every_kernel(small):
    notebook(small, "01_ingest_sessions", "import time\nopen('begun', 'w')\ntime.sleep(600)")
    notebook(small, "02_waiting", "pass")
    process = psutil.Popen([*COLLAB, "run", "t.csv"], env=environment(), stderr=subprocess.PIPE, text=True)
    while not (small / "notebooks/begun").exists() and process.poll() is None:
        time.sleep(0.05)
    kernels = process.children(recursive=True)
    process.send_signal(signal.SIGINT)
    said = process.communicate(timeout=120)[1]
    assert process.returncode == 130 and "Traceback" not in said, said
    alive = psutil.wait_procs(kernels, timeout=2)[1]
    assert kernels and {each.status() for each in alive} <= {psutil.STATUS_ZOMBIE}


DRAWING = """\
import os, matplotlib.pyplot as plt
print(os.getpid(), file=open("{name}.pid", "w"))
scores = nb.study.sessions["score"] / 7
nb.figure(scores.plot(), "{name}")
nb.table(pd.DataFrame({{"shown": [repr(scores)], "may_send": ["COLLAB_REPLAY_ONLY" not in os.environ]}}), "{name}")
assert "leftover" not in globals()"""
MEDDLING = """\
import matplotlib as mpl, os
mpl.style.use("dark_background")
pd.set_option("display.precision", 1)
leftover = os.environ.pop("COLLAB_REPLAY_ONLY", None)
nb.needs(False, "its last section is skipped")"""


def test_results_are_the_same_bytes_whichever_kernel_ran_them_and_nothing_carries_over(small):
    notebook(small, "01_ingest_sessions", START.format("'01'"), DRAWING.format(name="first"), MEDDLING, "pass")
    for number, name in [("04", "filter_skills"), ("11", "mine")]:
        notebook(small, f"{number}_{name}", START.format(repr(number)), DRAWING.format(name=name))
    really(small, "collab", "run", "t.csv")
    first, ours, mine = ((small / f"{name}.pid").read_text() for name in ("first", "filter_skills", "mine"))
    assert first == ours != mine

    together = outputs(small / "figures/t")
    really(small, "collab", "run", "t.csv", "--from", "04", "--until", "04")
    assert (small / "filter_skills.pid").read_text() != ours and outputs(small / "figures/t") == together
    assert together["filter_skills.png"] == together["mine.png"] == together["first.png"]
    assert not table(small / "figures/t", "filter_skills")["may_send"].item()


def test_a_live_notebook_passes_no_consent_on_to_the_next_on_its_kernel(small):
    notebook(small, "01_ingest_sessions", START.format("'01'"), DRAWING.format(name="a"), parameters="LIVE = False")
    notebook(small, "04_filter_skills", START.format("'04'"), DRAWING.format(name="b"))
    really(small, "collab", "run", "t.csv", "--live")
    assert (small / "a.pid").read_text() == (small / "b.pid").read_text()
    assert [table(small / "figures/t", name)["may_send"].item() for name in "ab"] == [True, False]


def test_after_a_kill_the_old_report_is_marked(small):
    waiting = "import time\nopen('begun', 'w')\ntime.sleep(WAIT)"
    notebook(small, "01_ingest_sessions", START.format("'01'"), "nb.say('Found.', 'x')", waiting, parameters="WAIT = 0")
    really(small, "collab", "run", "t.csv")
    assert "Out of date" not in report(small / "figures/t")
    (small / "begun").unlink()
    process = psutil.Popen([*COLLAB, "run", "t.csv", "WAIT=600"], env=environment(), stdout=subprocess.DEVNULL)
    while not (small / "begun").exists() and process.poll() is None:
        time.sleep(0.05)
    for each in [process, *process.children(recursive=True)]:
        each.kill()
    process.wait()
    assert "Out of date" in report(small / "figures/t").partition("Found.")[0]


def test_a_sheet_that_is_edited_during_a_run_and_put_back_reaches_no_notebook(small):
    sheet = "import pathlib\npathlib.Path('t.csv').write_text({!r})"
    notebook(small, "01_ingest_sessions", START.format("'01'"), sheet.format(SCORES.replace(",a,", ",edited,")))
    notebook(small, "02_later", START.format("'02'"), "nb.table(nb.study.sessions, 'seen')", sheet.format(SCORES))
    really(small, "collab", "run", "t.csv")
    assert set(table(small / "figures/t", "seen")["agent_id"]) == set("abc")


def test_an_edit_of_the_package_makes_the_results_stale(small):
    shutil.copytree(ROOT / "collab_utils", small / "collab_utils")
    notebook(small, "02_next", "pass")
    really(small, "collab", "run", "t.csv", PYTHONPATH=str(small))
    with (small / "collab_utils/stats.py").open("a") as module:
        module.write("# an edit\n")
    assert "01_ingest" in really(small, "collab", "run", "t.csv", "--from", "02", PYTHONPATH=str(small))


def test_braces_in_a_name_and_a_notebook_that_is_being_saved_stop_nothing(small):
    write(small, {"ratings {v2}.csv": SCORES})
    path = notebook(small, "01_ingest_sessions", "open('ran', 'w')")
    whole = path.read_bytes()
    path.write_bytes(whole[:40])
    threading.Timer(0.5, path.write_bytes, [whole]).start()
    assert main(["run", "ratings {v2}.csv"]) == 0
    assert (small / "notebooks/ran").exists() and (small / "figures/ratings {v2}/run" / path.name).is_file()


def test_catching_up_by_hand_keeps_one_kernel_warm_which_ends_with_the_notebooks(small):
    first = "import os\nopen('../pid', 'w').write(str(os.getpid()))"
    notebook(small, "01_ingest_sessions", first)
    later, pids = notebook(small, "02_later", START.format("'02'")), []
    variables = environment(JPY_SESSION_NAME=str(later))
    really(small, "collab", "run", "t.csv")
    with run_kernel(cwd=later.parent, env=variables) as client:
        for edit in ("# one", "# another"):
            notebook(small, "01_ingest_sessions", first, edit)
            assert client.execute_interactive(START.format("'02'"))["content"]["status"] == "ok"
            pids.append((small / "pid").read_text())
            (small / "pid").unlink()
        warm = psutil.Process(int(pids[0]))
        assert pids[0] == pids[1]
        warm.parent().kill()
    assert any(time.sleep(0.1) or not warm.is_running() or warm.status() == "zombie" for _ in range(300))
