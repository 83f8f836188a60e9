import io
import tempfile
from pathlib import Path

import pandas as pd
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from studies import write

from collab_utils import load_study
from collab_utils._commands.row_removal import erase
from collab_utils.study.ids import fold, fold_all
from collab_utils.study.loading import check_study


def seeded(examples):
    return settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
        phases=[Phase.generate],  # shrinking a table takes minutes
    )


def as_xlsx(table):
    table.to_excel(saved := io.BytesIO(), index=False)
    return saved.getvalue()


WRITERS = {
    "t.csv": lambda table: table.to_csv(index=False).encode("utf-8-sig"),
    "t.txt": lambda table: table.to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n").encode(),
    "t.tsv": lambda table: table.to_csv(index=False, sep="\t").encode("utf-16"),
    "t.json": lambda table: table.to_json(orient="records", indent=1).encode(),
    "t.jsonl": lambda table: table.to_json(orient="records", lines=True, force_ascii=False).encode(),
    "t.parquet": lambda table: table.to_parquet(),
    "t.xlsx": as_xlsx,
}
IDS = st.sampled_from(["007", "7", "NA", "None", "1e3", "1,5", "true"]) | st.text('aé字 ,;|"\t\n%<', min_size=1).map(
    lambda text: f"x{text}x"
)
ROWS = st.lists(st.tuples(IDS, IDS, st.integers(0, 100_000).map(lambda n: n / 1000)), min_size=2, max_size=5)
SURVEY = b"EndDate,Status,Finished,Q1,Q2\nEnd Date,Type,Finished,Participant ID,Trust\n1/2/26,0,1,h,5\n2/2/26,0,1,h,3\n"


def frame(rows):
    return pd.DataFrame(rows, columns=["human_id", "agent_id", "score"])


@seeded(20)
@given(ROWS, st.sampled_from(list(WRITERS)))
def test_any_table_reads_back_the_same_in_any_form_and_after_losing_a_row(rows, name):
    with tempfile.TemporaryDirectory() as scratch:
        path = write(Path(scratch), {name: WRITERS[name](frame(rows))}) / name
        study = load_study(path, not_missing=["NA"])
        assert load_study(path).questions or len(load_study(path).sessions) == len(rows)
        assert study.sessions[["human_id", "agent_id", "score"]].to_numpy().tolist() == [list(row) for row in rows]
        source = study.sources[name]
        path.write_bytes(erase(source.path, set(source.rows.index[:1]), source.sheet))
        assert load_study(path, not_missing=["NA"]).sessions["score"].tolist() == [score for _, _, score in rows[1:]]


@seeded(30)
@given(st.sampled_from([*WRITERS, "survey"]), st.floats(0, 1), st.binary(max_size=4), st.booleans())
def test_a_garbled_file_gives_a_study_or_problems_and_never_a_traceback(name, where, noise, truncated):
    whole = SURVEY if name == "survey" else WRITERS[name](frame([("h", "a", 1.5), ("i", "b", 70)]))
    at = int(where * len(whole))
    garbled = whole[:at] + noise + (b"" if truncated else whole[at + len(noise) :])
    files = {"surveys/pre.csv": garbled, "sessions.csv": "human_id,agent_id\nh,a\n"} if name == "survey" else None
    with tempfile.TemporaryDirectory() as scratch:
        report = check_study(write(Path(scratch), files or {f"sessions{Path(name).suffix}": garbled}))
    assert (not report.problems) == (report.study is not None)
    assert ("The study can run" in report.text()) == (not report.problems and not report.questions)


@seeded(50)
@given(st.lists(st.text(min_size=1), min_size=1))
def test_folding_a_column_is_folding_each_id(ids):
    assert fold_all(pd.Series(ids, dtype="str")).tolist() == [fold(id) for id in ids]


# Each column of one sheet, under headers that are true of it. Quick is the faster, and does the better work.
HEADERS = {
    "person": ["person", "Participant ID", "Name", "dev", "subject", "assignmentId", ""],
    "tool": ["tool", "Agent", "condition", "Model", "group", "Werkzeug"],
    "minutes": [
        *("minutes", "Time (s)", "total-time", "Score (minutes)", "Result", "Time score", "Dauer", "Penalty points"),
        *("Score (lower is better)", "Rating (1 = best)", "Errors", "Difficulty rating", "score_time", "Golf score"),
    ],
    "quality": ["score", "Quality", "Accuracy", "Grade", "Punkte", "outcome", "Result (higher is better)", "tests"],
    "index": ["", "Unnamed: 0", "ID", "#", "row"],
}


def sheet_under(headers):
    people = [f"w{n // 2}" for n in range(16)]
    quick = pd.Series([n % 2 == 0 for n in range(16)])
    noise = pd.Series([n * 7 % 5 for n in range(16)])
    columns = {
        "person": people,
        "tool": quick.map({True: "Quick", False: "Slow"}),
        "minutes": 60 - 30 * quick + noise,
        "quality": 50 + 30 * quick + noise,
        "index": range(16),
    }
    return pd.DataFrame(columns)[list(headers)].to_csv(index=False, header=list(headers.values()))


@seeded(250)
@given(
    st.fixed_dictionaries({column: st.sampled_from(names) for column, names in HEADERS.items()}),
    st.permutations(list(HEADERS)),
    st.sets(st.sampled_from(["minutes", "quality", "index"]), max_size=2),
)
def test_renaming_or_reordering_columns_never_reverses_a_winner_without_a_question(names, order, absent):
    with tempfile.TemporaryDirectory() as scratch:
        text = sheet_under({column: names[column] for column in order if column not in absent})
        study = check_study(write(Path(scratch), {"t.csv": text}) / "t.csv").study
    if study and not study.questions:
        rated = study.for_rating()
        assert rated.groupby("agent_id")["score"].mean().idxmax() == "Quick"
        assert rated["human_id"].nunique() == 8


def test_that_property_has_sheets_with_a_winner_to_speak_of(lone):
    for score in [{"minutes": "Score (lower is better)"}, {"quality": "Accuracy"}]:
        study = lone(sheet_under({"index": "", "person": "Name", "tool": "condition"} | score))
        assert study.for_rating().groupby("agent_id")["score"].mean().idxmax() == "Quick"
