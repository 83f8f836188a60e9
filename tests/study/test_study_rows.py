"""Every row of a sheet is a session, or is listed with a reason, and no session's number moves."""

import io
import stat

import openpyxl
import pandas as pd
import pytest
from studies import proposed, write

from collab_utils import InputError, load_study
from collab_utils._commands.forget import forget
from collab_utils.study.answers import save_answers
from collab_utils.study.tables.headers import candidates
from collab_utils.study.tables.summaries import summary_rows

HEAD, PEOPLE = "Person,Claude,Copilot\n", ["Ann,80,70\n", "Bob,72,78\n", "Cy,85,74\n", "Di,79,69\n", "Ed,76,73\n"]
WIDE = HEAD + "".join(PEOPLE)
LONG = "Person,Agent,Score\nAnn,a,80\nBob,a,72\nCy,a,85\nAnn,b,70\nBob,b,78\nCy,b,75\n"
SHORT = "Name,a,b\nAnn,5,3\nBob,4,3\nCy,4,2\nDee,5,4\n"
RATED = "Person,Agent,Score\nAnn,a,5\nBob,a,3\nCy,b,5\n{}Di,b,4\nEd,a,5\nFay,b,2\n"
TASKS = "Person,Agent,Task,Score\nAnn,a,memo,4\nAnn,a,plan,4\nBob,b,memo,3\nBob,b,plan,5\n"
TIMED = "Person,Agent,Score,Date\nAnn,a,80,{0}\nAnn,b,70,{0}\nAnn,a,80,{0}\nBob,a,60,{0}\n"


def triples(study):
    return study.sessions[["human_id", "agent_id", "score"]].to_numpy().tolist()


def reasons(study):
    return dict(zip(study.dropped["row"], study.dropped["reason"], strict=True))


def verdicts(table):
    """Return the labels of the rows that are sure summaries, and of those in doubt."""
    cells = pd.read_csv(io.StringIO(table), dtype="str", keep_default_na=False, na_values="").dropna(how="all")
    ids = {role: found[0] for role in ("human_id", "agent_id", "task_id") if (found := candidates(role, cells))}
    return tuple(labels.tolist() for labels in summary_rows(cells, ids))


def as_xlsx(rows, *merges):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merges:
        book.active.merge_cells(cells)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


@pytest.mark.parametrize(
    ("clean", "at", "rows"),
    [
        (WIDE, 6, "Mean,78.4,72.8\nMin,72,69\nMax,85,78\n"),
        (WIDE, 1, "Mean,78.4,72.8\n"),
        (WIDE, 6, "Sum,392,364\n"),
        (WIDE, 6, "SD,4.83,3.56\n"),
        (WIDE, 6, "Pilot average,78.4,72.8\n"),
        (LONG, 7, "Max,,85\n"),
        (WIDE, 6, ",,\nAVG:,78,73\nStd. Dev.,4.83,3.56\nn,5,5\nMedian,79,73\nSum,392,364\nRange,13,9\n"),
        (WIDE, 3, "Subtotal,152,148\n"),
        (WIDE, 6, "Class average,78.4,72.8\n"),
        (WIDE, 6, "Average,=AVERAGE(B2:B6),=AVERAGE(C2:C6)\n"),
        (SHORT, 5, "Mean,4.5,3\nMax,5,4\n"),
        (LONG, 7, "Mean,a,79\nMean,b,74.3\nMin,a,72\nMin,b,70\nMax,a,85\nMax,b,78\n"),
        (LONG, 4, "Average,,79\n"),
        (LONG, 7, "Ann,Average,75\nBob,Average,75\nCy,Average,80\n"),
        (LONG, 7, "a total,,237\nb total,,223\nGrand Total,,460\n"),
        (LONG, 7, ",Mean,76.67\n"),
    ],
)
def test_summary_rows_are_listed_and_not_counted_wherever_they_stand(as_proposed, clean, at, rows):
    lines = clean.splitlines(keepends=True)
    study = as_proposed("".join([*lines[:at], rows, *lines[at:]]))
    assert triples(study) == triples(as_proposed(clean))
    assert list(reasons(study).values()) == ["summary row"] * len(rows.replace(",,\n", "").splitlines())


@pytest.mark.parametrize(
    "table",
    [
        WIDE + "N. Best,85,69\nMax Weber,85,78\nSum Lee,70,80\n",
        LONG.replace(",b,", ",a Max,"),
        TASKS + "Ann,a,Sum two columns,8\n",
        TASKS + "Ann,a,Average speed,4\n",
        "Run,Agent,Task,Score\na-budget-variance,a,budget-variance,4\n",
    ],
)
def test_ordinary_data_is_neither_dropped_nor_doubted(table):
    assert verdicts(table) == ([], [])


@pytest.mark.parametrize(
    ("table", "sure", "doubted"),
    [
        (WIDE + "Max,85,78\n", [], ["Max"]),
        (WIDE.replace("Di,", "Di Overall,"), [], ["Di Overall"]),
        (LONG.replace(",b,", ",Total Recall,"), [], ["Total Recall"] * 3),
        (RATED.format("Max,a,5\n"), [], ["Max"]),
        (WIDE + "Mean,77.1,71.9\nMin,60,65\nMax,85,80\n", ["Mean"], ["Min", "Max"]),
        (WIDE + "Pilot average,77,72\n", [], ["Pilot average"]),
        (WIDE + "SD,5.5,3.9\n", [], ["SD"]),
        (WIDE + "95% CI,6,4.4\n", [], ["95% CI"]),
        (WIDE + "Std. Dev.,5.5,3.9\n", [], ["Std. Dev."]),
        (WIDE + "Mean,78 (5),73 (4)\n", ["Mean"], []),
        (WIDE + "Mean,78.4,72.8\nMode,80,70\nQ1,76,70\n", ["Mean"], ["Mode", "Q1"]),
        (WIDE + "Mean,78.4,72.8\n95% CI,6,4.4\n", ["Mean"], ["95% CI"]),
        (WIDE + "mean,78.4,72.8\n25%,76,70\n75%,80,74\nmax,85,78\n", ["mean"], ["25%", "75%", "max"]),
        (LONG + "a max,,85\nb max,,78\n", [], ["a max", "b max"]),
        (TASKS + "Ann,a,Median,1\n", [], ["Median"]),
        ("Level,Agent,Score\nEasy,a,5\nAverage,a,3\n", [], ["Average"]),
    ],
)
def test_a_row_is_sure_only_if_it_has_mean_or_total_in_a_persons_place(table, sure, doubted):
    assert verdicts(table) == (sure, doubted)


def test_a_summary_is_found_under_headers_that_a_setting_names(lone):
    table = LONG.replace("Person", "Wer") + "Mean,a,79\nMean,b,74.3\n"
    assert len(lone(table, columns={"human_id": "Wer"}).sessions) == 6


@pytest.mark.parametrize("time", ["2026-03-02 10:01", "3/2/2026 9:05 AM", "46083.4174"])
def test_a_row_pasted_twice_counts_once_and_keeps_its_number_unused(lone, time):
    study = lone(TIMED.format(time))
    assert (study.sessions["session_id"].tolist(), reasons(study)) == (["1", "2", "4"], {4: "duplicate"})


@pytest.mark.parametrize("time", ["2026-03-02", "2026-03-02 00:00:00", ""])
def test_a_repeat_without_a_time_of_day_is_kept_and_flagged(lone, time):
    study = lone(TIMED.format(time))
    assert len(study.sessions) == 4 and any("same session as row 4" in guess for guess in study.guesses)


def test_a_copy_with_its_id_goes_and_one_with_work_of_its_own_stays(lone, folder):
    row = "s1,Ann,a,80,2026-03-02 10:01\n"
    assert len(lone(f"session_id,Person,Agent,Score,Date\n{row}{row}").sessions) == 1
    path = folder({"sessions.csv": TIMED.format("2026-03-02 10:01"), "sessions/3/log.txt": "hi"})
    assert len(load_study(path).sessions) == 4


def test_what_is_no_session_still_takes_its_number(lone):
    study = lone(f"{HEAD}Ann,80,70\nBob,72,78\nMean,76,74\nCy,85,74\nDi,79,69\n")
    assert study.sessions["session_id"].tolist() == [*"1234789", "10"]
    study = lone("Person,a,SD,b,Mean\nAnn,80,7.1,70,75\nBob,72,4.2,78,75\n")
    assert study.sessions[["session_id", "agent_id"]].agg("".join, axis=1).tolist() == ["1a", "3b", "4a", "6b"]


@pytest.mark.parametrize(
    "table",
    [
        TIMED.format("2026-03-02 10:01") + "Cy,b,65,\n",
        "Person,a,b,SD\nAnn,76,74,6\nBob,72,78,4\nCy,80,70,8\nMean,76,74,6\nMin,72,70,4\nMax,80,78,8\n",
        "Person,Agent,Score\nAnn,a,80\nAnn,b,71\nAnn,Mean,75.5\nBob,a,60\nBob,b,71\nBob,Mean,65.5\n",
    ],
)
def test_forgetting_someone_moves_no_other_number_and_makes_no_person(tmp_path, table):
    path = write(tmp_path, {"t.csv": table}) / "t.csv"
    save_answers(path, proposed(load_study(path)))
    before = load_study(path).sessions.query("human_id != 'Ann'")
    forget(path, "Ann", confirm=bool, results=[])
    columns = ["session_id", "human_id", "score"]
    assert load_study(path).sessions[columns].to_numpy().tolist() == before[columns].to_numpy().tolist()
    assert "Ann" not in path.read_text(encoding="utf-8")


def test_forgetting_keeps_the_mode_and_lists_a_near_duplicate(tmp_path):
    path = write(tmp_path, {"t.csv": "Person,Agent,Score\nZoë Ng,a,80\nZoe Ng,b,70\nBob,a,72\n"}) / "t.csv"
    path.chmod(0o600)
    mode = stat.S_IMODE(path.stat().st_mode)
    said = forget(path, "Zoë Ng", confirm=lambda plan: '"Zoe Ng"' in plan, results=[]).message
    assert 'near-duplicate name, which stay: "Zoe Ng"' in said and stat.S_IMODE(path.stat().st_mode) == mode


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ('Person,Agent,Score,Notes\nA,a,1,ok\nA,b,2,"slow\nB,a,3,ok\nB,b,4,27"\nC,b,4,ok\n', "row 3: a quote opens"),
        ('Person,Agent,Score\nA,a,1\n",b,2\n",c,3\nB,b,4\nB,c,4\n', "row 3: a quote opens"),
        ('Person,Agent,Score\nA,a,1\n"""",b,2\n', "row 3: human_id .* ditto mark"),
        ("Person,Agent,Score\nA,a,1\nB,〃,2\n", "row 3: agent_id .* ditto mark"),
    ],
)
def test_a_quote_or_a_ditto_mark_is_named(lone, table, message):
    with pytest.raises(InputError, match=message):
        lone(table)


def test_a_remark_may_have_lines_and_commas(lone):
    table = 'Person,Agent,Score,Notes\nA,a,1,"Good.\nSlow, odd, costly, but right\n1,2"\nB,a,3,ok\n'
    assert len(lone(table).sessions) == 2


@pytest.mark.parametrize(
    ("rows", "merges"),
    [
        ([["Person", "Agent", "Score"], ["Ann", "a", 80], [None, "b", 70]], ["A2:A3"]),
        ([["Pilot"], ["Person", "Score"], [None, "a", "b"], ["Ann", 80, 70]], ["A1:C1", "A2:A3", "B2:C2"]),
        ([["Person", "a", "b"], [None, "Score", "Score"], ["Ann", 80, 70]], ["A1:A2"]),
        ([["Person", None, "a", "b"], ["Ann", None, 80, 70], [None]], ["A1:B1", "A2:B3", "C2:C3", "D2:D3"]),
    ],
)
def test_a_merged_cells_value_holds_for_all_its_cells(lone, rows, merges):
    assert triples(lone(as_xlsx(rows, *merges), "t.xlsx")) == [["Ann", "a", 80], ["Ann", "b", 70]]


def test_a_merged_cell_outlives_the_erasure_of_its_first_row(tmp_path):
    rows = [["Agent", "Person", "Score"], ["a", "Ann", 80], [None, "Bob", 70], [None, "Cy", 60]]
    path = write(tmp_path, {"t.xlsx": as_xlsx(rows, "A2:A4")}) / "t.xlsx"
    forget(path, "Ann", confirm=bool, results=[])
    assert triples(load_study(path)) == [["Bob", "a", 70], ["Cy", "a", 60]]


def test_empty_columns_at_the_right_count_towards_no_limit(lone, monkeypatch):
    padded = WIDE.replace("\n", "," * 16_381 + "\n")
    assert triples(lone(padded)) == triples(lone(WIDE))
    monkeypatch.setattr("collab_utils.study.tables.grid.CELLS", 1000)
    assert triples(lone(padded)) == triples(lone(WIDE))
