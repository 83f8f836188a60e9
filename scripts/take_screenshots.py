"""Follow docs/tutorial.md in JupyterLab, in a scratch project, and take its screenshots. Run it with `make docs`."""

import json
import os
import re
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Locator, Page, expect, sync_playwright

from collab_utils._commands.starter import init

ROOT = Path(__file__).parents[1]
IMAGES = ROOT / "docs/images"
TUTORIAL = (ROOT / "docs/tutorial.md").read_text(encoding="utf-8")
PATIENCE_MS = 300_000


def from_tutorial(pattern: str) -> str:
    return re.findall(pattern, TUTORIAL, re.MULTILINE)[0]


@contextmanager
def jupyter_lab(project: Path, home: Path) -> Iterator[str]:
    """Start a JupyterLab with settings of its own, and yield the address of start_here."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port, token = free.getsockname()[1], secrets.token_hex()
    settings = home / "lab/user-settings/@jupyterlab"
    for name, values in {
        "notebook-extension/tracker": {"windowingMode": "none"},
        "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    }.items():
        (path := settings / f"{name}.jupyterlab-settings").parent.mkdir(parents=True)
        path.write_text(json.dumps(values), encoding="utf-8")
    variables = os.environ | {"JUPYTER_CONFIG_DIR": str(home), "JUPYTER_DATA_DIR": str(home), "JUPYTER_TOKEN": token}
    command = [sys.executable, "-m", "jupyterlab", "--allow-root", "--no-browser", "--ip=127.0.0.1", f"--port={port}"]
    with subprocess.Popen(command, cwd=project, env=variables, stderr=subprocess.PIPE, text=True) as server:
        try:
            next(line for line in server.stderr or () if "is running at" in line)
            yield f"http://127.0.0.1:{port}/lab/tree/notebooks/start_here.ipynb?token={token}"
        finally:
            server.terminate()
            server.communicate()


def shown(page: Page) -> Locator:
    """Return the notebook that was opened last, whose tab is in front."""
    return page.locator(".jp-NotebookPanel").last


def open_notebook(page: Page, name: str) -> None:
    page.locator(".jp-DirListing-item", has_text=name).dblclick()
    expect(page.locator("#jp-main-statusbar")).to_contain_text(name)
    expect(page.locator("#jp-main-statusbar")).to_contain_text("Idle")


def run_all(page: Page, until: str) -> None:
    page.get_by_role("menuitem", name="Run", exact=True).click()
    page.locator(".lm-Menu").get_by_text("Run All Cells", exact=True).click()
    expect(shown(page).locator(".jp-OutputArea").get_by_text(until).first).to_be_attached()
    expect(page.locator("#jp-main-statusbar")).to_contain_text("Idle")


def set_parameter(page: Page, name: str, line_number: int) -> None:
    """Type the tutorial's line for a parameter over that line of the first code cell, and save."""
    shown(page).locator(".jp-CodeCell .cm-line").nth(line_number).click()
    page.keyboard.press("Home")
    page.keyboard.press("Shift+End")
    page.keyboard.insert_text(from_tutorial(f"^{name} = .*"))
    page.keyboard.press("ControlOrMeta+s")
    expect(page.locator(".lm-TabBar-tab.jp-mod-dirty", has_text="01_")).to_have_count(0)


def take(page: Page, name: str, at_top: Locator | None = None) -> None:
    if at_top:
        at_top.evaluate("element => element.scrollIntoView()")
    page.mouse.move(0, 0)
    page.wait_for_timeout(1_000)
    page.screenshot(path=IMAGES / f"{name}.png")


def follow_the_tutorial(page: Page, project: Path) -> None:
    expect(shown(page).get_by_role("heading", name="Start here")).to_be_visible()
    take(page, "start")

    open_notebook(page, "04_filter_skills")
    run_all(page, until="The report:")
    take(page, "leaderboard", shown(page).locator(".jp-CodeCell", has_text="rating.rate(").first)
    page.get_by_role("button", name="As the data suggest").click()
    expect(page.locator(".widget-html-content")).not_to_contain_text("MU0=0 ")
    take(page, "sliders", page.locator(".widget-slider").first)

    (project / "notebooks/times.csv").write_text(from_tutorial(r"title=times.csv\n([^`]*)"), encoding="utf-8")
    open_notebook(page, "01_ingest_sessions")
    set_parameter(page, "STUDY", 0)
    run_all(page, until="no result until you answer")
    page.locator(".collab-question", has_text="Who chose").locator("select").select_option(index=1)
    take(page, "questions", shown(page).locator(".widget-vbox").first)
    page.get_by_role("button", name="Save the answers").click()
    expect(page.get_by_text("Saved in")).to_be_attached()
    run_all(page, until="figures/times/report.html")

    open_notebook(page, "07_best_agent")
    run_all(page, until="figures/times/report.html")
    page.goto((project / "figures/times/report.html").as_uri())
    take(page, "report")


def main() -> None:
    IMAGES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        init(project := Path(scratch, "workbook"))
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium") or shutil.which("google-chrome"))
        page = browser.new_page(viewport={"width": 1180, "height": 720})
        page.set_default_timeout(PATIENCE_MS)
        page.on("dialog", lambda dialog: dialog.accept())  # Lab asks before it is left
        expect.set_options(timeout=PATIENCE_MS)
        with jupyter_lab(project, Path(scratch, "jupyter")) as address:
            page.goto(address)
            follow_the_tutorial(page, project)
        browser.close()


if __name__ == "__main__":
    main()
