"""Notebooks that run side by side, in real kernels, leave what they would one after another."""

import json
import shutil
import signal
import subprocess
import time

import psutil
from projects import COLLAB, ROOT, SCORES, edit, environment, manifest, outputs, really, run, table
from studies import write

from collab_utils.workbook import staging
from collab_utils.workbook.sources import Saved

NEW_PRIOR = ["collab", "run", "007", "--from", "04", "--set", "SIGMA0=10"]


def times(folder, step):
    (path,) = folder.glob(f"figures/007/run/{step}*.ipynb")
    ran = json.loads(path.read_bytes())["metadata"]["papermill"]
    return ran["start_time"], ran["end_time"]


def test_the_shipped_notebooks_are_known():
    now = {name: Saved(ROOT / "notebooks" / name).code[:16] for name in staging.AS_SHIPPED}
    assert now == staging.AS_SHIPPED, "If it still meets the others only through `nb`, put its hash in AS_SHIPPED."


def test_they_overlap_and_yet_labels_and_priors_arrive_as_in_turn(folder, monkeypatch):
    write(folder, {"data/007/study.toml": "planned_sessions = 60\n"})
    together = really(folder, *NEW_PRIOR)
    assert times(folder, "08")[0] < times(folder, "04")[1]
    assert set(table(folder / "figures/007", "effects")["data"]) == {"interim"}
    expected = outputs(folder / "figures/007")

    shutil.rmtree(folder / "figures")
    monkeypatch.setattr(staging, "AS_SHIPPED", {})
    in_turn = run(folder, *NEW_PRIOR, draw=True)
    assert [name for name, made in outputs(folder / "figures/007").items() if expected.pop(name) != made] == []
    assert not expected
    lines = [[line.partition("done at")[0] for line in said.splitlines()] for said in (together, in_turn)]
    assert [line for line in lines[0] if "ipynb" in line] == [line for line in lines[1] if "ipynb" in line]


def test_an_edited_notebook_runs_alone_and_may_read_what_others_wrote(folder):
    copy = "nb.table(pd.read_csv('figures/007/tables/table2_agents.csv'), 'copied')\nnb.report()"
    edit(folder, "07", "nb.report()", copy)
    really(folder, *NEW_PRIOR)
    assert table(folder / "figures/007", "copied").equals(table(folder / "figures/007", "table2_agents"))
    assert times(folder, "06")[1] < times(folder, "07")[0] < times(folder, "07")[1] < times(folder, "08")[0]


def test_a_failure_is_told_once_and_nothing_after_it_is_recorded(folder):
    header, *rows = SCORES.splitlines()
    write(folder, {"data/007/sessions.csv": "\n".join([header, *(row.rpartition(",")[0] + "," for row in rows)])})
    before = outputs(folder / "figures/007")
    said = really(folder, "collab", "run", "007", status=2)
    assert said.count("No session has a score") == 1 and "05_human" not in said
    records = manifest(folder / "figures/007")
    assert [key for key, record in records.items() if record["finished"]] == ["01", "02", "03"]
    assert not records["08"]["outputs"] and "tables/effects.csv" in records["08"]["outdated"]
    assert (folder / "figures/007/tables/effects.csv").read_bytes() == before["tables/effects.csv"]
    assert not (folder / "figures/007/run/staged").exists()


def test_ctrl_c_ends_them_all(folder):
    process = psutil.Popen([*COLLAB, *NEW_PRIOR[1:]], env=environment(), stderr=subprocess.PIPE, text=True)
    while not (folder / "figures/007/run/staged/08/entry.json").exists() and process.poll() is None:
        time.sleep(0.02)
    kernels = process.children(recursive=True)
    process.send_signal(signal.SIGINT)
    said = process.communicate(timeout=120)[1]
    assert process.returncode == 130 and "Traceback" not in said, said
    alive = psutil.wait_procs(kernels, timeout=1)[1]
    assert len(kernels) > 2 and {each.status() for each in alive} <= {psutil.STATUS_ZOMBIE}
    run(folder, *NEW_PRIOR)
    assert "sigma0 = 10" in (folder / "figures/007/tables/table2_agents.md").read_text()
