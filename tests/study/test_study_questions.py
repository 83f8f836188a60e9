"""Each fact that can decide the result is stated, plain or asked, and every answer can be pasted."""

import ast

import pytest
from studies import asked, keywords, pasted, proposed, write

from collab_utils import InputError, load_study
from collab_utils._files import digest
from collab_utils._privacy.withdrawn import Withdrawn
from collab_utils.study.flags import as_flags
from collab_utils.study.loading import check_study

WIDE = {"agent_columns": ["a", "b"], "lower_is_better": False}


def sheet(header="score", a=(30, 32, 28, 35, 31, 29), b=(60, 62, 58, 65, 61, 59), arms=("A", "B")):
    """Each person has a session with each of two arms."""
    rows = [f"p{n},{arm},{value}" for arm, values in zip(arms, (a, b), strict=True) for n, value in enumerate(values)]
    return "\n".join([f"person,tool,{header}", *rows, ""])


def best(study):
    return study.for_rating().groupby("agent_id")["score"].mean().idxmax()


def test_a_study_with_an_open_question_loads_and_gives_no_rating(lone):
    study = lone(sheet("minutes"), columns={"score": "minutes"})
    assert len(study.sessions) == 12 and asked(study) == ["direction"]
    with pytest.raises(InputError, match="--lower-is-better"):
        study.for_rating()


@pytest.mark.parametrize("header", ["Score", "Quality", "Accuracy", "Final grade", "is_correct", "Rating (0-100)"])
def test_a_plain_score_asks_nothing(lone, header):
    assert best(lone(sheet(header))) == "B"


@pytest.mark.parametrize(
    ("header", "winner"),
    [
        ("Score (lower is better)", "A"),
        ("Errors (fewer = better)", "A"),
        ("Risk (higher is worse)", "A"),
        ("minutes [higher is better]", "B"),
    ],
)
def test_a_header_may_say_which_way_is_better(lone, header, winner):
    study = lone(sheet(header), columns={"score": header})
    assert (best(study), study.config.lower_is_better) == (winner, winner == "A")


@pytest.mark.parametrize(
    ("header", "settings"),
    [
        *((name, {}) for name in ["minutes", "Error score", "Result", "Rating (1 = best)", "Score (s)", "Punkte"]),
        ("score", {"unit": "USD"}),
        ("score", {"log_scale": True}),
    ],
)
def test_any_other_direction_is_asked_and_either_answer_holds(lone, header, settings):
    given = {"columns": {"score": header}, **settings}
    study = lone(sheet(header), **given)
    assert asked(study) == ["direction"]
    answers = [pasted(study, place) for place in (0, 1)]
    assert {each["lower_is_better"]: best(lone(sheet(header), **given, **each)) for each in answers} == {
        True: "A",
        False: "B",
    }


@pytest.mark.parametrize(
    "top",
    [
        "person,A (min),B (min)",
        "person,time_A,time_B",
        "person,A stress,B stress",
        "Minutes taken\n\nperson,A,B",
        "person,A,B\n,(min),(min)",
    ],
)
def test_agents_columns_with_a_unit_are_asked_about(lone, top):
    assert asked(lone(f"{top}\np,30,60\nq,32,64\n")) == ["arm", "direction"]


def test_a_further_outcome_has_a_direction_of_its_own(lone):
    table = "person,tool,score,cost,quality\np,a,50,3,4\np,b,60,9,5\n"
    study = lone(table, outcomes=["cost", "quality"])
    assert asked(study) == ["direction"]
    for place, lower in enumerate([True, False]):
        assert lone(table, **pasted(study, place)).outcomes["cost"].lower_is_better is lower


def test_a_time_needs_no_range_but_a_slip_in_a_score_is_still_caught(lone):
    study = lone(sheet("total-time", a=[1600, 1300], b=[2600, 2300]), columns={"score": "total-time"})
    assert asked(study) == ["direction"] and study.outcomes["score"].score_range is None
    with pytest.raises(InputError, match="850"):
        lone(sheet("Punkte", a=[850, 80, 70]), columns={"score": "Punkte"})


@pytest.mark.parametrize("arm", ["No AI", "no_ai", "NoAI", "Without AI", "Unaided", "Human only", "Control (no AI)"])
def test_a_plain_control_needs_no_flag_and_can_be_overruled(lone, arm):
    table = sheet(arms=("Copilot", arm))
    assert (lone(table).config.control, asked(lone(table))) == (arm, [])
    assert lone(table, **keywords("--no-control")).config.control is None


@pytest.mark.parametrize("arm", ["Control", "None", "Manual", "baseline", "control_group", "0", "No Copilot"])
def test_a_possible_control_is_asked_about(lone, arm):
    study = lone(table := sheet(arms=("Copilot", arm)))
    assert (asked(study), pasted(study, 0)) == (["control"], {"control": arm})
    answered = [lone(table, **pasted(study, place)) for place in (0, 1)]
    assert [(each.config.control, asked(each)) for each in answered] == [(arm, []), (None, [])]


@pytest.mark.parametrize(
    "arms",
    [
        ("Explanation", "No explanation"),
        ("Copilot", "GitHub Copilot"),
        ("GPT-4", "GPT-4o"),
        ("GPT-4.1", "GPT-41"),
        ("Assistant A", "Assistant B"),
        ("Codex", "Cortex"),
    ],
)
def test_these_are_plainly_two_agents(lone, arms):
    study = lone(sheet(arms=arms))
    assert (asked(study), study.config.control, study.sessions["agent_id"].nunique()) == ([], None, 2)


@pytest.mark.parametrize(
    "arms",
    [("GPT-4", "GPT 4"), ("Modèle", "ModÃ¨le"), ("Modèle", "Modele"), ("Gemini", "Gemnini"), ("No AI", "Unaided")],
)
def test_names_that_may_be_one_agent_are_asked_about(lone, arms):
    study = lone(table := sheet(arms=arms, b=[60]))
    assert (asked(study), pasted(study, 0)) == (["same agent"], {"aliases": {arms[1]: arms[0]}})
    answered = [lone(table, **pasted(study, place)) for place in (0, 1)]
    assert [(set(each.sessions["agent_id"]), asked(each)) for each in answered] == [({arms[0]}, []), (set(arms), [])]


@pytest.mark.parametrize("spaced", ["Ann\u00a0Lee", "Ann  Lee", "ann\u2009lee", "Ann Lee\u200b"])
def test_kinds_and_runs_of_spaces_count_in_no_id(lone, spaced):
    study = lone(f"person,tool,task,score\nAnn Lee,Ann Lee,Ann Lee,50\n{spaced},{spaced},{spaced},60\n")
    assert study.sessions[["human_id", "agent_id", "task_id"]].nunique().tolist() == [1, 1, 1]


@pytest.mark.parametrize("typed_now", ["Ann\u00a0Lee", "Ann Lee"])
def test_a_withdrawal_and_a_folder_stored_with_odd_spaces_still_match(folder, typed_now):
    sessions = f"session_id,human_id,agent_id\ns1,{typed_now},a\ns 2,Bob,a\n"
    path = folder({"sessions.csv": sessions, "sessions/s\u00a02/log.txt": "hi"})
    Withdrawn("salt", frozenset([digest(["salt", "person", "ann\u00a0lee"])])).save(path)
    study = load_study(path)
    assert study.sessions["human_id"].tolist() == ["Bob"] and study.log_path("s 2").read_text() == "hi"


@pytest.mark.parametrize("code", [99, 999, -99, -9, -1, 88, 9998])
def test_a_code_among_ratings_is_asked_about(lone, code):
    study = lone(table := sheet(a=[3, 4, code, code, 4, 3], b=[4, 5, 4, 4, 5, 4]))
    assert asked(study) == ["code"]
    blank, real = (lone(table, **pasted(study, place)) for place in (0, 1))
    assert (blank.sessions["score"].count(), blank.config.score_range, best(blank)) == (10, (1, 5), "B")
    assert (real.outcome("score") == code).sum() == 2 and not real.questions


@pytest.mark.parametrize("scores", [[99, 88, 77, 45, 60, 72], [99, 99, 40, 35, 42, 38], ["99%", 5, 8, 20, 9, 12]])
def test_a_99_among_scores_to_100_is_a_score(lone, scores):
    study = lone(sheet(a=scores, b=scores))
    assert study.for_rating()["score"].max() == 99


def test_an_answer_about_one_column_blanks_no_other(folder):
    files = {
        "sessions.csv": sheet(a=[99, 80, 70, 60, 50, 40]),
        "surveys/post.csv": "person,ease\n" + "".join(f"p{n},{ease}\n" for n, ease in enumerate([99, 3, 4, 2, 5, 3])),
        "humans.csv": "person,age\np0,31\np1,-99\np2,999\np3,Prefer not to say\np4,Don’t know\np5,44\n",
        "study.toml": "[items.ease]\ntitle = 'Ease'",
    }
    study = load_study(path := folder(files), **pasted(load_study(folder(files)), 0))
    assert (study.sessions["score"].max(), study.survey("post")["ease"].max(), asked(study)) == (99, 5, [])
    assert load_study(path).traits["age"].dropna().tolist() == [31, 44]


def test_a_survey_answer_goes_by_its_words(folder):
    survey = 'human_id,doubt,ease,tools\nP01,1 - Disagree,99 - Prefer not to say,"1,3"\nP02,Agree,Good (4),2\n'
    settings = "[items.doubt]\nlabels = ['Agree', 'Disagree']\n[surveys.pre.columns]\nease = 'ease'\ntools = 'tools'"
    answers = load_study(folder({"surveys/pre.csv": survey, "study.toml": settings})).survey("pre")
    assert answers.fillna(-1).to_dict("list") == {"doubt": [2, 1], "ease": [-1, 4]}
    with pytest.raises(InputError, match="row 3"):  # a bare 2 may be the file's, or the item's
        load_study(folder({"surveys/pre.csv": survey.replace("P02,Agree", "P02,2"), "study.toml": settings}))


@pytest.mark.parametrize("cell", [">60", "> 60", "60+", "≥60", "over 60"])
def test_a_time_at_its_limit_is_read_and_marked(lone, cell):
    study = lone(sheet("minutes", a=[30, cell], b=[40, 60]), columns={"score": "minutes"}, lower_is_better=True)
    assert study.outcome("score").tolist() == [30, 60, 40, 60]
    assert study.sessions["score_at_limit"].tolist() == [False, True, False, False]


def classes(groups, header="class", label="7{}".format):
    rows = [f"s{g}-{n},{label(g)},{'AB'[g % 2]},{50 + g + n}" for g in range(groups) for n in range(4)]
    return "\n".join([f"person,{header},tool,score", *rows, ""])


@pytest.mark.parametrize(("header", "label"), [("class", "7{}".format), ("Kurs", "k{}".format)])
def test_groups_that_share_an_agent_are_clusters_whatever_their_header(lone, header, label):
    study = lone(table := classes(6, header, label))
    assert (study.config.clusters, asked(study)) == ([header], [])
    assert lone(table, **keywords("--no-cluster")).config.clusters == []


def test_two_groups_for_each_agent_are_asked_about_and_so_is_one(lone):
    study = lone(classes(4))
    assert asked(study) == ["cluster"]
    assert [lone(classes(4), **pasted(study, place)).config.clusters for place in (0, 1)] == [["class"], []]
    assert asked(lone(classes(2))) == ["confound"]


def test_a_cluster_may_be_in_the_table_of_people(folder):
    rows = [line.split(",") for line in classes(6).splitlines()]
    sessions, humans = ("".join(",".join(row[n] for n in kept) + "\n" for row in rows) for kept in [(0, 2, 3), (0, 1)])
    assert load_study(folder({"sessions.csv": sessions, "humans.csv": humans})).config.clusters == ["class"]


@pytest.mark.parametrize(("kinds", "each", "are_kinds"), [(4, 5, True), (8, 5, True), (9, 5, False), (4, 4, False)])
def test_a_covariate_of_few_whole_numbers_is_kinds(lone, kinds, each, are_kinds):
    table = "person,tool,site,score\n" + "".join(
        f"p{n},{'AB'[n % 2]},{n // each},5{n % 7}\n" for n in range(kinds * each)
    )
    assert lone(table, covariates=["site"]).config.categorical == ["site"] * are_kinds
    assert lone(table, covariates=["site"], numeric=["site"]).sessions["site"].dtype == float
    assert lone(table, covariates=["site"], categorical=["site"]).sessions["site"].dtype == "category"


@pytest.mark.parametrize("corner", ["", "Unnamed: 0", "ID"])
def test_a_column_that_counts_rows_is_never_the_person(lone, corner):
    table = f"{corner},assignmentId,arm,score\n" + "".join(f"{n},w{n // 4},{'AB'[n % 2]},5{n}\n" for n in range(8))
    study = lone(table)
    assert asked(study) == ["person"]
    assert [lone(table, **pasted(study, place)).sessions["human_id"].nunique() for place in (0, 1, 2)] == [2, 8, 8]


def test_a_sheet_with_no_id_can_be_answered(as_proposed):
    for table in ["tool,score\nA,50\nB,60\n", "A,B\n50,60\n55,66\n"]:
        assert as_proposed(table).for_rating()["human_id"].nunique() == 2


def test_all_questions_come_at_once_with_every_column_on_offer(lone):
    rows = [
        f"{n},u{n // 2},{['manual', 'Copilot'][n % 2]},{30 + n // 2},{n % 3},{-99 if n == 5 else 60 - 30 * (n % 2) + n}"
        for n in range(12)
    ]
    study = lone(table := "\n".join(["trial_index,dev,interface,age,pretest_score,total_time", *rows]))
    assert sorted(asked(study)) == ["arm", "code", "control", "direction", "person", "score", "task"]
    for question, role in zip(study.questions, ["human_id", "agent_id", "score"], strict=False):
        offered = {answer.settings.get("columns", {}).get(role) for answer in question.answers}
        assert offered >= set(table.partition("\n")[0].split(","))
    answered = lone(table, **proposed(study))
    assert (best(answered), answered.config.control, answered.sessions["score"].count()) == ("Copilot", "manual", 11)


@pytest.mark.parametrize(
    ("table", "fact"),
    [
        ("person,tool,Grade,Rating\np,a,50,60\n", "score"),
        ("person,tool,Rating,Accuracy\np,a,50,60\n", "score"),
        ("person,tool,Grade,test\n" + "".join(f"p{n // 2},{'ab'[n % 2]},{n // 6},6{n}\n" for n in range(10)), "score"),
        ("person,model,condition,score\np,m,x,50\nq,m,y,60\nr,n,x,50\n", "arm"),
        ("subject,pupil,tool,score\nmaths,p,a,50\nmaths,q,b,60\n", "person"),
    ],
)
def test_two_likely_columns_are_a_question(lone, table, fact):
    study = lone(table)
    assert asked(study)[0] == fact and len(study.questions[0].answers) >= 2


def test_a_row_that_may_be_a_summary_is_asked_about(lone):
    table, given = "Name,a,b\nAnn,5,3\nBob,4,3\nCy,4,2\nDee,5,4\nSum,4.5,3\nEve,3,3\n", WIDE
    study = lone(table, **given)
    assert asked(study) == ["summary"]
    counted, without = (lone(table, **given, **pasted(study, place)).for_rating() for place in (0, 1))
    assert (len(without), len(counted)) == (10, 12) and without["session_id"].iloc[-1] == "12"


def test_a_decimal_comma_between_commas_is_asked_about(lone):
    table = "Person,Agent,Score,Notes\nAnn,a,7,5\nAnn,b,8\n"
    assert asked(lone(table)) == asked(lone("Person,a,b,Notes\nAnn,7,5,8\nBob,6,9\n", **WIDE)) == ["decimal comma"]
    assert not lone(table, **pasted(lone(table), 0)).questions
    assert not lone("Person,Agent,Score,Feedback\nAnn,a,7,5\nAnn,b,8,4\n").questions


def test_tables_on_unlike_scales_are_asked_about(folder):
    files = {"sessions.csv": sheet(a=[0.83, 0.8], b=[0.7, 0.9]), "solo.csv": "agent_id,task_id,score\nA,t,60\n"}
    assert asked(load_study(folder(files))) == ["range"]


def test_in_a_notebook_all_the_answers_are_one_line_to_paste(tmp_path):
    table = sheet("minutes", arms=("Manual", "It's B")).replace("person", "Engineer")
    path = write(tmp_path, {"t.csv": table}) / "t.csv"
    with pytest.raises(InputError) as error:
        check_study(path, in_notebook=True, assigned=True).study.for_rating()
    settings = ast.literal_eval(str(error.value).rpartition("SETTINGS = ")[2])
    assert settings["columns"] == {"human_id": "Engineer", "score": "minutes"} and settings["assigned"]
    assert best(load_study(path, **settings)) == "Manual"


def test_a_users_text_comes_back_from_a_shell_as_it_was():
    settings = {"columns": {"score": "Cost ($) `x`"}, "missing": ["-99", "n=-9", "-x"], "keep": {"a b": ["", 'it"s']}}
    assert keywords(as_flags(settings)) == settings and "'score=Cost ($) `x`'" in as_flags(settings)


@pytest.mark.parametrize(
    "flags",
    [
        "--column agent_id=a --column agent_id=b",
        "--control a --control b",
        "--control a --no-control",
        "--lower-is-better --higher-is-better",
        "--alias x=a --alias x=b",
        "--no-cluster --cluster a",
    ],
)
def test_flags_that_contradict_each_other_are_refused(flags):
    with pytest.raises(SystemExit):
        keywords(flags)


def wide_sheet(top, *spare):
    """The first agent's scores are the lower. Each of `spare` is two values, which a further column has in turn."""
    rows = [[f"p{n}", 30 + n * 7 % 11, 60 + n * 5 % 7, *(each[n % 2] for each in spare)] for n in range(8)]
    return "\n".join([top, *(",".join(map(str, row)) for row in rows), ""])


@pytest.mark.parametrize(
    "agents", ["Zeit Claude,Zeit GPT", "TLX_A,TLX_B", "Tool A,Tool B", "GPT-4 mini,GPT-4", "score_A,score_B"]
)
def test_a_column_for_each_agent_always_raises_two_questions(lone, as_proposed, agents):
    table = wide_sheet(f"person,{agents}")
    assert asked(lone(table)) == ["arm", "direction"]
    assert asked(lone(table, agent_columns=agents.split(","))) == ["direction"]
    assert [best(as_proposed(table, lower_is_better=lower)) for lower in (True, False)] == agents.split(",")


def test_a_column_of_words_is_not_proposed_as_an_agent(as_proposed):
    assert best(as_proposed(wide_sheet("person,No AI,Claude,city", ("Oslo", "Rome")))) == "Claude"


@pytest.mark.parametrize("spare", ["pretest", "tenure"])
def test_a_wide_table_with_a_doubtful_column_is_answered_in_one_round(lone, spare):
    table = wide_sheet(f"person,Manual (min),Claude (min),{spare}", (41, 52))
    study = lone(table)
    assert asked(study) == ["arm", "direction", "control"]
    answered = lone(table, **pasted(study, 0, 0, 0))
    assert (best(answered), answered.config.control, len(answered.sessions)) == ("Manual (min)", "Manual (min)", 16)


def test_a_wide_table_without_ids_is_answered_in_one_round(lone):
    table = "No AI,Claude\n31,60\n35,66\n30,62\n"
    study = lone(table)
    assert asked(study) == ["person", "arm", "direction"]
    assert best(lone(table, **proposed(study))) == "Claude"


def test_a_wide_table_may_have_its_scores_in_words(as_proposed):
    table = "person,A,B\np1,bad,good\np2,ok,good\np3,bad,ok\n"
    assert best(as_proposed(table, score_labels=["bad", "ok", "good"])) == "B"


def test_an_agents_column_is_not_also_the_score(lone):
    with pytest.raises(InputError, match="agent_columns"):
        lone(wide_sheet("person,A,B"), agent_columns=["A", "B"], columns={"score": "B"})


@pytest.mark.parametrize("header", ["Score ↓", "Score (100-1)"])
def test_a_score_whose_header_points_down_is_asked(lone, header):
    assert "direction" in asked(lone(sheet(header)))


@pytest.mark.parametrize(
    ("low", "high", "questions"),
    [
        ("1 - Excellent", "3 - Poor", ["direction"]),
        ("Sehr gut (1)", "Ausreichend (4)", ["direction"]),
        ("1 - Not good", "3 - OK", []),
        ("3 - Good", "5 - Excellent", []),
    ],
)
def test_the_direction_is_asked_where_labels_get_worse_as_scores_rise(lone, low, high, questions):
    assert asked(lone(sheet(a=[low] * 3, b=[high] * 3))) == questions


@pytest.mark.parametrize(("spare", "is_asked"), [("minutes", 1), ("tokens", 1), ("pretest_score", 0), ("max_score", 0)])
def test_only_a_column_called_score_is_plain_beside_another_measure(lone, spare, is_asked):
    cells = {"a": ["30,9", "32,14"], "b": ["60,11", "65,12"]}
    assert asked(lone(sheet(f"Accuracy,{spare}", **cells))) == ["score"] * is_asked
    assert best(lone(sheet(f"Score,{spare}", **cells))) == "B"


@pytest.mark.parametrize("arm", ["Ohne KI", "sans IA", "Sin IA", "AI-free"])
def test_no_ai_is_the_control_in_other_words(lone, arm):
    assert lone(sheet(arms=(arm, "Claude"))).config.control == arm


@pytest.mark.parametrize(
    "arm", ["Kontrollgruppe", "Témoin", "对照组", "Ohne Hilfe", "N/A", "-", "From scratch", "Nein"]
)
def test_other_words_for_a_control_are_asked(lone, arm):
    study = lone(table := sheet(arms=(arm, "Claude")))
    assert "control" in asked(study) and lone(table, **proposed(study)).config.control == arm
    assert not lone(table, control=arm).questions


@pytest.mark.parametrize(("top", "codes"), [(5, [8, 9]), (5, [8, 8]), (7, [9, 9, 9])])
def test_an_8_or_9_above_a_short_scale_is_asked(lone, top, codes):
    ratings = [1 + n % top for n in range(14)]
    table = sheet(a=ratings + codes, b=ratings)
    assert lone(table, **pasted(lone(table), 0)).for_rating()["score"].max() == top


def test_several_scores_far_above_a_short_scale_are_refused(lone):
    ratings = [1 + n % 5 for n in range(14)]
    with pytest.raises(InputError, match="--score-range"):
        lone(sheet(a=[*ratings, 100, 100, 80, 60], b=ratings))


@pytest.mark.parametrize(
    ("item", "answers", "mean"),
    [("trust", ("1,3", "2"), None), ("tools", ("3,1", "2"), None), ("trust", ("3,5", "2,5"), 3)],
)
def test_choices_are_no_number_in_any_order_or_under_any_item(folder, item, answers, mean):
    survey = 'human_id,{}\nP01,"{}"\nP02,"{}"\n'.format(item, *answers)
    study = load_study(folder({"surveys/pre.csv": survey, "study.toml": f"[items.{item}]\n"}))
    assert study.survey("pre").mean().get(item) == mean


def school(how_many, top="person,tool,class,score"):
    """Classes of six, which have A and B in turn."""
    rows = [f"p{n},{'AB'[n % 2]},k{n % how_many},{50 + n * 7 % 23}" for n in range(6 * how_many)]
    return "\n".join([top, *rows, ""])


def test_classes_are_asked_about_if_one_pupil_has_the_other_agent(lone):
    study = lone(school(6).replace("p0,A", "p0,B"))
    assert pasted(study, 0) == {"clusters": ["class"]}


def test_groups_are_no_clusters_merely_because_one_agent_is_rare(lone):
    assert (
        asked(
            lone(
                school(6, "person,tool,town,score")
                .replace(",B,", ",A,")
                .replace("p0,A", "p0,B")
                .replace("p1,A", "p1,B")
            )
        )
        == []
    )


@pytest.mark.parametrize("top", ["person,branch,class,score", "worker_hash,tool,class,score", "x,tool,class,score"])
def test_clusters_are_asked_in_the_same_round_as_the_person_or_arm(lone, top):
    study = lone(school(4, top))
    answered = lone(school(4, top), **pasted(study, *[0] * len(study.questions)))
    assert (asked(answered), answered.config.clusters) == ([], ["class"])


def test_excluded_may_name_its_column_of_ids_session_id(folder):
    study = load_study(folder({"excluded.csv": "file,row,session_id,reason\nsessions.csv,2,s1,late\n"}))
    assert (asked(study), study.sessions["session_id"].tolist()) == ([], ["s2", "s3"])


def test_a_line_of_excluded_with_no_id_is_not_about_a_session_with_none(folder):
    sessions = "session_id,human_id,agent_id,score\ns1,ann,a,50\n,bob,b,60\n"
    with pytest.raises(InputError, match="row 3"):
        load_study(folder({"sessions.csv": sessions, "excluded.csv": "file,row,reason\nsessions.csv,40,late\n"}))


@pytest.mark.parametrize("header", ["Week", "Order", "Round", "Date", "Site", "Comments"])
@pytest.mark.parametrize("cell", ["", "NA"])
def test_a_column_that_nobody_filled_in_changes_nothing(lone, header, cell):
    rows = "".join(f"p{n // 2},{'ab'[n % 2]},{50 + n},{cell}\n" for n in range(12))
    study = lone(f"Person,Tool,Score,{header}\n{rows}")
    assert (asked(study), study.sessions["score"].tolist()) == ([], list(range(50, 62)))


def test_dropping_another_session_does_not_answer_for_an_excluded_row(folder):
    path = folder({"excluded.csv": "file,row,reason\nsessions.csv,2,late\n"})
    study = load_study(path, drop={"session_id": ["s3"]})
    assert load_study(path, **pasted(study, 0)).for_rating()["session_id"].tolist() == ["s2"]


def test_a_person_is_not_listed_as_excluded_and_still_counted(folder):
    files = {"humans.csv": "human_id,age\nP01,30\n", "excluded.csv": "file,row,reason\nhumans.csv,2,too young\n"}
    with pytest.raises(InputError, match="P01"):
        load_study(folder(files))


def test_a_column_of_words_is_not_proposed_as_the_arm_of_what_may_be_a_wide_table(lone):
    settings = proposed(lone(wide_sheet("person,Aider,Manual,city", ("Oslo", "Rome"))))
    assert (settings["agent_columns"], settings["control"]) == (["Aider", "Manual"], "Manual")


def test_letter_grades_that_get_worse_as_their_numbers_rise_are_asked_about(lone):
    study = lone("Person,Tool,Score\nP1,a,A (1)\nP1,b,C (3)\nP2,a,B (2)\nP2,b,F (5)\n")
    assert proposed(study) == {"lower_is_better": True}


def test_a_mark_for_no_answer_does_not_turn_amounts_into_clusters(lone):
    rows = [f"P{n},{'ab'[n // 9]},{50 + n},{1.5 + n // 3}" for n in range(18)]
    study = lone("\n".join(["Person,Tool,Score,Dose", *rows, "P18,b,70,NA"]))
    assert study.config.clusters == [] and not study.questions


def test_each_arm_may_have_classes_of_its_own_where_each_agent_has_a_column(lone):
    rows = [f"P{n},{n % 3 + 1},{f'{50 + n},' if n < 6 else f',{50 + n}'}" for n in range(12)]
    settings = {"agent_columns": ["A", "B"], "lower_is_better": False, "clusters": ["agent_id:Class"]}
    study = lone("\n".join(["Person,Class,A,B", *rows]), **settings)
    assert study.sessions[study.config.clusters[0]].nunique() == 6


def test_a_question_that_two_columns_ask_selects_by_neither(folder):
    header = "EndDate,Finished,PID,Q1,Q2\nEnd Date,Finished,PID,Paying attention?,Paying attention?\n"
    path = folder({"surveys/pre.csv": header + "2026-03-01,1,P01,yes,no\n2026-03-01,1,P02,no,yes\n"})
    assert set(load_study(path, keep={"Q1": "yes"}).sessions["human_id"]) == {"P01"}
    with pytest.raises(InputError, match="Paying attention"):
        load_study(path, keep={"Paying attention?": "yes"})
