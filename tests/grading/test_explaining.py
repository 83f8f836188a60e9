"""The view of one session, in notebook 03."""

import lxml.html
import pandas as pd
from fake_llm import completion, results_in, using, verdict
from studies import judged, write, write_gradable

from collab_utils import grading, load_study
from collab_utils.grading.llm import LLM
from collab_utils.workbook import browsing

ODD = "<img src=x onerror=alert(1)> **costs** $5 or $6 \\(x\\) </pre></details>"


def explained(folder, session_id):
    study = load_study(folder)
    return grading.explain_score(LLM(study, live=True), grading.read_rubrics(study), session_id)


def test_a_session_shows_its_task_work_conversation_reasons_and_steps_as_text(tmp_path, server):
    def respond(request):
        if "tools" in request and not results_in(request):
            return using(("search_files", {"text": "costs"}))
        return completion({name: given | {"reason": ODD * 20} for name, given in verdict(request).items()})

    server.respond = respond
    judges = [server.toml("plain", "per_criterion = true, max_chars = 200"), server.toml("handy", "tools = true")]
    study = write_gradable(tmp_path, [f"quality 0.5 {ODD} {'and so on ' * 50}"], judges)
    write(study, {"sessions/s0/log.json": [{"role": "user", "content": f"Mind {ODD}"}], "tasks/t/prompt.md": ODD})
    judged(study)
    sent, page = len(server.requests), explained(study, "s0")

    assert len(server.requests) == sent
    assert page["The task"] == ODD and f"Mind {ODD}" in page["The conversation, which no judge sees"]
    assert "characters left out here" in page["The work, as put before openai/plain"]
    assert "and so on " * 49 in page["The work, as put before openai/handy"]
    assert "search_files\ntext: costs" in page["What openai/handy ran"] and "What openai/plain ran" not in page
    points = page["Points and reasons"]["1. The total is right. (Facts)"]
    assert all(f"openai/{judge}: 40 of 80\n{ODD * 20}" in points for judge in ("plain", "handy"))
    shown = lxml.html.fromstring(browsing.as_html(page))
    assert {element.tag for element in shown.iter()} == {"div", "details", "summary", "b", "pre"}
    assert ODD * 20 in shown.text_content() and "mathjax_ignore" in shown.get("class")


def test_a_session_without_a_score_says_why(tmp_path, server):
    server.respond = lambda request: completion(None, refusal="I would rather not.")
    judged(study := write_gradable(tmp_path, ["work", None, {"a.docx": b"PK\x03\x04 broken"}], [server.toml()]))
    for session_id, why in {"s0": "I would rather not.", "s1": "handed in", "s2": "unreadable"}.items():
        assert why in str(explained(study, session_id)["Points and reasons"])


def test_the_list_is_sorted_by_any_column_with_blanks_last_and_shows_the_chosen_row():
    table = pd.DataFrame({"disagreement": [5, 30, None], "score": [10, 80, None]}, ["a", "b", "c"])
    order, choice, page = browsing.browser(table, lambda id: {"Page": f"about {id}"}).children
    assert [id for _, id in choice.options] == ["b", "a", "c"] and "about b" in page.value
    order.value = "score, lowest first"
    assert [id for _, id in choice.options] == ["a", "b", "c"] and "about a" in page.value
    choice.value = "c"
    assert "about c" in page.value
