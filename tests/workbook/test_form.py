"""The form's menus, chosen as a user would choose them. `test_browser.py` clicks through the widgets themselves."""

import pytest
from studies import write

from collab_utils import load_study
from collab_utils.study.answers import read_answers, save_answers
from collab_utils.workbook.menus import Draft

ROWS = [
    f"e{n // 4},{'ab'[n % 2]},{'xy'[n // 2 % 2]},{'uvw'[n // 8]},{4 + n % 2 + n % 3},{60 - 20 * (n % 2) + n},{word}"
    for n, word in enumerate(["so-so", "neat", "awful"] * 8)
]
TEAM = "\n".join(["Engineer,Tool,Kind,Office,Quality,Minutes,Verdict", *ROWS])


@pytest.fixture
def form(tmp_path):
    class Form:
        def __init__(self, sheet, name="t.csv"):
            self.path = write(tmp_path, {name: sheet}) / name
            self.draft = Draft(self.path, read_answers(self.path), {})

        def menu(self, text):
            return next(menu for menu in self.draft.menus() if text in menu.text)

        def shows(self, text):
            return (menu := self.menu(text)).options[menu.chosen].meaning

        def choose(self, text, answer):
            menu = self.menu(text)
            self.draft.choose(menu, next(option for option in menu.options if option.meaning.startswith(answer)))
            assert self.shows(text).startswith(answer)

        def saved(self):
            assert not self.draft.report.problems
            save_answers(self.path, self.draft.answers)
            study = load_study(self.path)
            assert not study.questions
            return study

    return Form


def test_the_proposals_are_chosen_and_marked_and_every_column_is_on_offer(form):
    team = form(TEAM)
    assert [bool(team.menu(text).evidence) for text in ("person", "agent or arm", "main outcome")] == [
        True,
        False,
        True,
    ]
    assert len(team.menu("main outcome").options) == 7 and team.shows("person").startswith("Engineer")
    study = team.saved()
    assert study.headers["score"] == "Quality" and not study.config.states("assigned")


def test_what_no_sheet_can_tell_is_saved_and_shown_again(form):
    team = form(TEAM)
    team.choose("Who chose", "They were assigned")
    team.choose("Who scored", "People scored")
    team.choose('What is "Minutes"', "A further outcome")
    team.choose("task", "No column")
    team.choose('What is "Office"', "Groups")
    team.choose('What is "Verdict"', "A result")
    study = team.saved()
    config = study.config
    assert (config.assigned, config.states("independent_scores"), config.independent_scores) == (True, True, False)
    assert (config.clusters, config.ignore, study.outcomes["duration_min"].lower_is_better) == (
        ["Office"],
        ["Verdict"],
        True,
    )

    again = form(TEAM)
    assert not any(menu.evidence for menu in again.draft.menus()) and again.shows("Who chose").startswith("They were")
    again.choose('What is "Minutes"', "Nothing")
    again.choose("Who chose", "Not said")
    assert list(again.saved().outcomes) == ["score"] and not again.saved().config.states("assigned")


def test_a_direction_stays_with_its_column(form):
    team = form(TEAM)
    team.choose("Which way", "Lower")
    team.choose("main outcome", "Minutes")
    team.choose("Which way", "Higher")
    team.choose("main outcome", "Quality")
    assert team.shows("Which way").startswith("Lower") and team.saved().config.lower_is_better


def test_scores_in_words_are_put_in_order_by_menus(form):
    team = form(TEAM)
    team.choose("main outcome", "Verdict")
    team.choose('"neat"', "The best")
    assert team.saved().config.score_labels == ["awful", "so-so", "neat"]


def test_a_column_gives_up_its_role_for_another(form):
    team = form(TEAM)
    team.choose("task", "Kind")
    team.choose("agent or arm", "Kind")
    study = team.saved()
    assert study.headers["agent_id"] == "Kind" and study.headers.get("task_id") != "Kind"


def test_two_factors_are_named_one_after_the_other(form):
    team = form(TEAM)
    team.choose("task", "No column")
    team.choose('What is "Kind"', "A factor")
    team.choose('What is "Office"', "A factor")
    assert team.saved().config.factors == ["Kind", "Office"]


def test_a_wide_sheet_can_be_told_from_a_long_one_either_way(form):
    sheet = form("Name,Batch,Points\n" + "".join(f"p{n},{1 + n % 2},{50 + n}\n" for n in range(8)))
    sheet.choose("agent or arm", "Each agent has a column")
    assert set(sheet.saved().sessions["agent_id"]) == {"Batch", "Points"}
    sheet.choose("agent or arm", "Batch")
    assert set(sheet.saved().sessions["agent_id"]) == {"1", "2"}


def test_another_question_stays_on_the_form_once_it_is_answered_and_can_be_taken_back(form):
    rows = [f"p{n // 2},{'ab'[n % 2]},{99 if n == 3 else 1 + n % 5}" for n in range(12)]
    sheet = form(text := "\n".join(["person,tool,score", *rows]))
    sheet.choose("99", "It is a real value")
    assert sheet.saved().sessions["score"].max() == 99
    again = form(text)
    menu = again.menu("real value")
    again.draft.choose(menu, menu.options[1])
    assert again.saved().sessions["score"].max() == 5
