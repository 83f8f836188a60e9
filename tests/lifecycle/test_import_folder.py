import pandas as pd
import pytest
from lifecycle.looking import snapshot
from studies import write

from collab_utils import InputError
from collab_utils._commands.import_uploads import import_folder

SESSIONS = """session_id,human_id,agent_id,task_id
s01,Zoë Quixwick,Codex,memo
s02,Zoë Quixwick,Claude Code,budget
s03,P1,Codex,memo
s04,P12,Codex,memo
s05,ulric.marrowby@example.org,Codex,memo
s06,7,Codex,memo
"""
CLAUDE_LOG = '{"type": "user", "sessionId": "a", "uuid": "b", "message": {"role": "user", "content": "Go."}}\n'


class Drive:
    def __init__(self, folder):
        self.source, self.study = folder / "drive", write(folder / "study", {"sessions.csv": SESSIONS})
        self.path = self.study / "uploads" / "proposal.csv"

    def propose(self, files):
        self.said = import_folder(write(self.source, files), self.study)
        return self.rows()

    def rows(self):
        return pd.read_csv(self.path, dtype=str, keep_default_na=False, index_col="file")

    def edit(self, file, **cells):
        rows = self.rows()
        rows.loc[file, list(cells)] = list(cells.values())
        rows.to_csv(self.path)

    def accept(self):
        self.said = import_folder(self.source, self.study, accept=True)
        return snapshot(self.study / "sessions")


@pytest.fixture
def drive(tmp_path):
    return Drive(tmp_path)


@pytest.mark.parametrize(
    ("file", "session", "to"),
    [
        ("s01/report.docx", "s01", "report.docx"),
        ("week 2/S02 - budget (Claude Code).xlsx", "s02", "budget.xlsx"),
        ("zoe_quixwick_memo.pdf", "s01", "memo.pdf"),
        ("Zoe\u0308 Quixwick/codex/Zoe\u0308's notes.md", "s01", "notes.md"),
        ("ZoeQuixwick/budget/site/css/main.css", "s02", "site/css/main.css"),
        ("P1_2.docx", "s03", "2.docx"),
        (" p12.docx", "s04", "work.docx"),
        ("Plan - Ulric Marrowby.docx", "s05", "Plan.docx"),
        ("participant 7/deliverables/made with ChatGPT.txt", "s06", "made with.txt"),
    ],
)
def test_a_file_finds_its_session_and_loses_its_makers_names(drive, file, session, to):
    (row,) = drive.propose({file: "work"}).itertuples()
    assert (row.session_id, row.to, row.action) == (session, f"deliverables/{to}", "copy")
    assert drive.accept() == {f"{session}/deliverables/{to}": b"work"}


@pytest.mark.parametrize(
    "file", ["week 7/memo.docx", "zoe quixwick.docx", "P1 and P12.docx", "s01/P1.docx", "P1/budget.md"]
)
def test_an_ambiguous_file_is_flagged_and_not_copied(drive, file):
    assert drive.propose({file: "work"}).at[file, "note"].startswith("unmatched")
    assert file in drive.said
    assert drive.accept() == {}


@pytest.mark.parametrize(
    ("file", "session"),
    [
        ("solo runs/Codex/memo/budget.xlsx", "r1"),
        ("solo runs/claude_code/memo/a.md", "r2"),
        ("budget/Codex/a.md", "r3"),
        ("week 2/codex alone - budget.xlsx", "r3"),
        ("solo runs/Codex/a.md", ""),
        ("solo runs/Claude Code/budget/a.md", ""),
        ("Jon Stranger/Codex/memo/a.md", ""),
        ("codex memo by Jon.md", ""),
        ("Codex/memo/P1.md", "s03"),
    ],
)
def test_a_solo_run_is_found_by_its_agent_and_task(drive, file, session):
    runs = "r1,Codex,memo\nr2,Claude Code,memo\nr3,Codex,budget\nr4,Claude Code,budget\nr5,Claude Code,budget\n"
    write(drive.study, {"solo.csv": f"session_id,agent_id,task_id\n{runs}"})
    assert drive.propose({file: "work"}).at[file, "session_id"] == session
    assert [name.split("/")[0] for name in drive.accept()] == [session] * bool(session)


def test_duplicates_drafts_and_another_agents_log_are_flagged(drive):
    files = {"s01/memo draft.md": "a", "s01/memo_FINAL.md": "b", "s01/x.jsonl": CLAUDE_LOG, "s02/x.jsonl": CLAUDE_LOG}
    files |= {"s03/a.md": "b", "s04/v2.md": "c", "s04/v10.md": "d", "s05/a.md": "e", "s05/b.md": "e"}
    rows = drive.propose(files | {"mon/s06 a.md": "f", "tue/s06 a.md": "g", "s06/.DS_Store": "h"})

    assert (rows["action"] + " " + rows["note"].str.partition(":")[0]).to_dict() == {
        "s01/memo draft.md": "skip draft",
        "s01/memo_FINAL.md": "copy duplicate",
        "s01/x.jsonl": "skip wrong agent",
        "s02/x.jsonl": "copy duplicate",
        "s03/a.md": "copy duplicate",
        "s04/v2.md": "skip draft",
        "s04/v10.md": "copy ",
        "s05/a.md": "copy ",
        "s05/b.md": "skip duplicate",
        "mon/s06 a.md": "skip version",
        "tue/s06 a.md": "skip version",
    }
    assert drive.accept()["s02/log.jsonl"] == CLAUDE_LOG.encode()


def test_repeating_adds_only_what_is_new_and_keeps_edits(drive):
    drive.propose({"s01/a.md": "a", "scan.pdf": "b", "s07/c.md": "c"})
    drive.edit("scan.pdf", session_id="S03", action="Copy", checked="by me")
    first, originals = drive.accept(), snapshot(drive.source)
    assert first == {"s01/deliverables/a.md": b"a", "s03/deliverables/scan.pdf": b"b"}
    assert snapshot(drive.source) == originals

    write(drive.study, {"sessions.csv": SESSIONS + "s07,P9,Codex,memo\n", "sessions/s01/deliverables/a.md": "redacted"})
    assert drive.propose({}).at["scan.pdf", "checked"] == "by me"
    assert drive.accept() == first | {"s01/deliverables/a.md": b"redacted", "s07/deliverables/c.md": b"c"}


@pytest.mark.parametrize("later", ["s01/memo.md", "s01/memo final.md"])
def test_a_later_version_waits_for_the_user_and_the_earlier_one_is_kept(drive, later):
    drive.propose({"s01/memo.md": "first"})
    before = drive.accept()
    assert "replace" in drive.propose({later: "second"}).at[later, "note"]
    assert drive.accept() == before

    drive.edit(later, action="replace")
    after = drive.accept()
    assert after.pop("s01/deliverables/memo.md") == b"second"
    assert [(name.split("/")[1], data) for name, data in after.items()] == [("replaced", b"first")]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"session_id": "s1"}, 'row 3: there is no session "s1". Did you mean s01'),
        ({"to": "deliverables/../../../study.toml"}, "row 3: to is"),
        ({"to": "b.md"}, "row 3: to is"),
        ({"action": "move"}, 'row 3: action is "move"'),
        ({"session_id": "s01", "to": "deliverables/A.md"}, "row 3: row 2 goes to the same place"),
        ({"sha256": "0"}, "row 3: .* is not as it was when proposed"),
        ({"to": "deliverables/mine.md"}, "row 3: .*mine.md exists, and differs"),
    ],
)
def test_a_bad_row_stops_all_copying(drive, cells, message):
    write(drive.study, {"sessions/s02/deliverables/mine.md": "mine"})
    drive.propose({"s01/a.md": "a", "s02/b.md": "b"})
    drive.edit("s02/b.md", **cells)
    before = snapshot(drive.study)
    with pytest.raises(InputError, match=message):
        drive.accept()
    assert snapshot(drive.study) == before


def test_a_name_that_the_user_typed_and_that_tells_is_pointed_out(drive):
    drive.propose({"s01/a.md": "a"})
    drive.edit("s01/a.md", to="deliverables\\by codex.md")
    assert drive.accept() == {"s01/deliverables/by codex.md": b"a"}
    assert "Judges will see" in drive.said


def test_a_proposal_reads_as_a_european_spreadsheet_or_a_mac_saves_it(drive):
    text = drive.propose({"s01/café.md": "a"}).to_csv(sep=";", lineterminator="\r\n")
    drive.path.write_bytes(text.replace("s01/café", "s01/cafe\u0301").encode("utf-8-sig"))
    assert list(drive.accept().values()) == [b"a"]


def test_the_wrong_folders_are_refused(drive, tmp_path):
    write(drive.source, {"a.md": "a"})
    with pytest.raises(InputError, match="without --accept first"):
        drive.accept()
    with pytest.raises(InputError, match="assignment sheet"):
        import_folder(drive.source, drive.study / "sessions.csv")
    with pytest.raises(InputError, match="within the other"):
        import_folder(tmp_path, drive.study)


def test_a_file_of_keys_is_not_proposed_as_work(drive):
    rows = drive.propose({f"s01/{name}": name for name in (".env", "site/id_rsa", ".env.example", "talk.key")})
    assert sorted(rows.index[rows["action"].eq("copy")]) == ["s01/.env.example", "s01/talk.key"]
