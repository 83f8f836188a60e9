"""JupyterLab and the report, in a real browser."""

import io
import os
import re
import shutil
import signal
import socket
import subprocess

import pypdfium2 as pdfium
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from projects import edit, environment, manifest, project, run, table, top
from studies import write

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")

# `rare` scores higher, but has so few sessions that the paper's prior mean of zero puts it last.
SHEET = "human_id,agent_id,score\n" + "".join(
    f"h{i % 8},{'rare' if i < 3 else 'common'},{(85 if i < 3 else 65) + i * 7 % 11}\n" for i in range(32)
)
# Minutes, which no header says. Helper saves 20 of them on average, and Floor is no arm.
TRIAL = "Participant,Floor,No AI,Helper\n" + "".join(
    f"P{i},{1 + i % 5},{55 + i * 7 % 13},{35 + i * 7 % 13 + (-3, 3)[i % 2]}\n" for i in range(16)
)
LONG = "a-provider/" + "an_unbroken_model_name" * 4


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = write(project(tmp_path_factory.mktemp("browser")), {"pilot.csv": SHEET.replace("common", LONG)})
    run(folder, "make", "reproduce", "STUDY=pilot.csv", draw=True)
    shutil.copy(folder / "figures/pilot/report.html", folder)  # alone, as it would be passed on
    return folder


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"])
        page = browser.new_page()
        page.set_default_timeout(180_000)
        expect.set_options(timeout=180_000)
        yield page
        browser.close()


@pytest.mark.parametrize("width", [1280, 390])
def test_the_report_fits_loads_nothing_and_describes_its_figures(folder, page, width):
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", complaints.append)
    page.set_viewport_size({"width": width, "height": 800})
    page.goto((folder / "report.html").as_uri())

    expect(page.locator(".verdict")).to_be_in_viewport()
    assert "Choose rare" in page.locator(".verdict").inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    unfolded = "[...document.images].filter(image => !image.closest('details'))"
    assert page.evaluate(f"Math.max(...{unfolded}.map(image => image.width))") <= width
    images = page.evaluate("[...document.images].map(image => [image.naturalWidth, image.alt])")
    assert images and all(pixels and alt for pixels, alt in images)
    assert [url for url in requests if not url.startswith("data:")] == [page.url]
    assert complaints == []

    assert page.evaluate("[...document.querySelectorAll('table')].every(t => t.offsetWidth <= innerWidth)")
    per_inch = "[...document.images].map(image => 150 * image.width / image.naturalWidth)"
    assert min(page.evaluate(per_inch)) * 10 / 72 >= 9  # the pixels of 10-point text
    page.get_by_role("link", name="Limits").click()
    expect(page.get_by_role("heading", name="Limits")).to_be_in_viewport()
    numbers = page.locator("details", has_text="The numbers").first
    expect(numbers.locator("table")).to_be_hidden()
    numbers.locator("summary").click()
    expect(numbers.locator("table")).to_be_visible()


def test_the_printed_report_has_the_answer_on_its_first_page_and_nothing_cut_off(folder, page):
    page.goto((folder / "report.html").as_uri())
    pages = [sheet.get_textpage() for sheet in pdfium.PdfDocument(page.pdf(format="A4"))]
    assert "Choose rare" in pages[0].get_text_bounded()
    assert "screen or assess" in " ".join(" ".join(sheet.get_text_bounded() for sheet in pages).split())
    assert max(sheet.get_rect(i)[2] for sheet in pages for i in range(sheet.count_rects())) < 595 - 36  # in points


def test_a_tall_figure_is_printed_at_a_size_that_can_be_read(folder, page):
    page.goto((folder / "report.html").as_uri())
    page.emulate_media(media="print")
    tall = "Object.assign(document.createElement('canvas'), {width: 825, height: 1200}).toDataURL()"
    page.evaluate(f"async () => {{ document.images[0].src = {tall}; await document.images[0].decode() }}")
    assert 72 * page.evaluate("document.images[0].width") / 96 / 5.5 * 10 / 72 >= 8  # the points of 10-point text


def test_on_a_phone_a_table_that_is_cut_off_shows_it(folder, page):
    def right_edge(table):
        picture = Image.open(io.BytesIO(table.screenshot())).convert("RGB")
        return picture.getpixel((picture.width - 2, 5))

    page.set_viewport_size({"width": 390, "height": 800})
    page.goto((folder / "report.html").as_uri())
    table = page.locator(".wide:has(table)").first
    assert right_edge(table) == (255, 255, 255)
    table.locator("table").evaluate("table => table.style.minWidth = '900px'")
    assert right_edge(table) != (255, 255, 255)


@pytest.fixture
def lab(tmp_path, request):
    """`make lab` in a fresh copy of the project, with settings of its own. Yields its address."""
    folder = write(project(tmp_path / "clone"), {"notebooks/pilot.csv": request.param})  # where Lab puts an upload
    edit(folder, "01", 'STUDY = ""', 'STUDY = "pilot.csv"')
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    settings = {
        "ServerApp": {"ip": "127.0.0.1", "port": port, "open_browser": False},
        "LabApp": {
            "open_browser": False,
            "news_url": None,
            "check_for_updates_class": "jupyterlab.NeverCheckForUpdate",
        },
    }
    tracker = "lab/user-settings/@jupyterlab/notebook-extension/tracker.jupyterlab-settings"
    write(tmp_path, {"jupyter_lab_config.json": settings, tracker: {"windowingMode": "none"}})
    variables = environment(JUPYTER_CONFIG_DIR=str(tmp_path), JUPYTER_DATA_DIR=str(tmp_path), JUPYTER_TOKEN="test")
    with subprocess.Popen(
        ["make", "lab"], cwd=folder, env=variables, stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as server:
        try:
            assert any("is running at" in line for line in server.stderr)
            yield f"http://127.0.0.1:{port}"
        finally:
            os.killpg(server.pid, signal.SIGTERM)
            server.communicate()


def open_and_run(page, name):
    page.get_by_role("link", name=name).first.click()
    expect(page.locator("#jp-main-statusbar")).to_contain_text(name)
    expect(page.locator("#jp-main-statusbar")).to_contain_text("Idle")
    run_all(page)


def run_all(page):
    page.get_by_role("menuitem", name="Run", exact=True).click()
    page.locator(".lm-Menu").get_by_text("Run All Cells", exact=True).click()


@pytest.mark.parametrize("lab", [TRIAL], indirect=True, ids=["trial"])
def test_a_team_lead_answers_the_form_by_its_menus_and_gets_the_right_report(lab, page, tmp_path):
    def choose(question, answer):
        menu = page.locator(".collab-question", has_text=question).locator("select")
        before = menu.element_handle()
        menu.select_option(label=answer)
        page.wait_for_function("menu => !menu.isConnected", arg=before)  # the form is drawn again

    page.goto(f"{lab}/?token=test")
    open_and_run(page, "01_ingest_sessions")
    expect(page.locator(".widget-html").get_by_role("cell", name="P0", exact=True)).to_be_attached()
    choose('What is "Floor"?', "Nothing special")
    choose("Which way is better", "Lower, as for times, costs and errors")
    choose("What is the outcome's unit?", "minutes")
    choose("Who chose the agents?", "They were assigned, such as at random")
    page.get_by_role("button", name="Save the answers").click()
    expect(page.get_by_text("Saved in notebooks/pilot.answers.toml")).to_be_attached()
    run_all(page)
    expect(page.get_by_role("link", name="figures/pilot/report.html")).to_be_attached()

    page.locator(".lm-TabBar-tab", has_text="start_here").click()
    open_and_run(page, "08_did_ai_help")
    expect(page.get_by_role("link", name="figures/pilot/report.html")).to_be_attached()
    results = tmp_path / "clone/figures/pilot"
    effect = table(results, "effects").iloc[0]
    assert (effect["agent_id"], effect["versus"], effect["clear"]) == ("Helper", "No AI", True)
    assert effect["estimate"] == pytest.approx(-20) and re.search(r"20(\.0)? minutes less", top(results))


@pytest.mark.parametrize("lab", [SHEET], indirect=True, ids=["team"])
def test_a_newcomer_opens_04_first_finds_the_model_and_moves_a_prior(lab, page, tmp_path):
    page.goto(f"{lab}/?token=test")
    open_and_run(page, "04_filter_skills")

    note, chart = page.locator(".widget-html-content"), page.locator(".widget-image")
    expect(note).to_contain_text("MU0=0 SIGMA0=1 BETA=1 K=3")
    expect(page.locator(".jp-OutputArea").get_by_text("Study: pilot").first).to_be_attached()
    screen = page.locator(".jp-WindowedPanel-outer").last
    screen.evaluate("panel => panel.scrollTop = 0")
    model, box = page.locator(".jp-MarkdownCell mjx-container[display]").first.bounding_box(), screen.bounding_box()
    assert model["y"] + model["height"] - box["y"] < box["height"]
    assert page.evaluate("[...document.querySelectorAll('.cm-scroller')].every(e => e.scrollWidth <= e.clientWidth)")

    def picture():
        return chart.evaluate("async image => [...new Uint8Array(await (await fetch(image.src)).arrayBuffer())].join()")

    first = picture()
    track = page.locator(".widget-slider", has_text="sigma0").locator(".noUi-base")
    track.click(position={"x": track.bounding_box()["width"] - 5, "y": 2})
    expect(note).to_contain_text(re.compile(r"make reproduce STUDY=notebooks/pilot.csv FROM=04 MU0=0 SIGMA0=\d\d"))
    assert picture() != first
    page.get_by_role("button", name="Reset").click()
    expect(note).to_contain_text("SIGMA0=1 ")
    assert picture() == first
    page.get_by_role("button", name="As the data suggest").click()
    expect(note).to_contain_text("MU0=35.95 ")
    page.get_by_role("link", name="figures/pilot/report.html").click()
    expect(page.frame_locator(".jp-HTMLViewer iframe").get_by_text("Appendix").first).to_be_attached()
    assert manifest(tmp_path / "clone/figures/pilot")["04"]["finished"]
