"""One decoder reads every file, and what the first release stored under another reading still counts.

`fixtures/misread.json` has three studies, as each file's bytes in Latin-1. The first release graded them and forgot
Müller, whose row then came back. It is never regenerated.
"""

import io
import json
import zipfile
from pathlib import Path

import chardet
import pytest
from studies import write

from collab_utils import _reading, documents, grading, load_study, logs
from collab_utils._commands.forget import forget
from collab_utils.grading.llm import LLM

MISREAD = json.loads((Path(__file__).parent / "fixtures/misread.json").read_bytes())
SHEET = "person;agent;score;note\r\nMüller;a;80;{}\r\nMöller;a;70;\r\n"
POINTS = {"correctness": 40, "completeness": 20, "requirements": 25, "quality": 15}


def people(folder, data):
    study = load_study(write(folder, {"t.csv": data}) / "t.csv")
    return study.sessions["human_id"].tolist(), any("is not valid UTF-8" in note for note in study.notes)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "utf-32-le"])
def test_two_people_stay_two(tmp_path, encoding):
    sheet = SHEET.format("„Gruß“").encode(encoding)  # in Windows-1252, ß“ is valid UTF-8 too
    assert people(tmp_path, sheet) == (["Müller", "Möller"], encoding == "cp1252")


def test_two_people_stay_two_in_an_encoding_that_is_not_read(tmp_path):
    assert people(tmp_path, SHEET.format("ça va").encode("mac-roman")) == (["M\ufffd9Fller", "M\ufffd9Aller"], True)


def test_an_accent_far_down_a_file_counts(tmp_path):
    sheet = "person;agent;score\n" + f"{'x' * 1000};a;50\n" * 400 + "Zoë;a;60\n"
    assert people(tmp_path, sheet.encode("cp1252"))[0][-1] == "Zoë"


@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_a_table_with_one_broken_byte_opens_with_a_note(tmp_path, mark):
    sheet = (mark + SHEET.format("^")).encode().replace(b"^", b"\xff")
    assert people(tmp_path, sheet) == (["MÃ¼ller", "MÃ¶ller"], True)


@pytest.mark.parametrize(("text", "read", "warning"), [("café", "cafÃ©ÿ.", "garbled"), ("あ", "あ\ufffd.", "damaged")])
def test_a_document_with_one_broken_byte_is_read_with_a_warning(tmp_path, text, read, warning):
    document = documents.extract(write(tmp_path, {"a.txt": text.encode() + b"\xff."}) / "a.txt")
    assert (document.text, document.status) == (read, "ok")
    assert warning in "".join(document.warnings)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le"])
def test_a_log_is_read_by_the_same_rules(tmp_path, encoding):
    lines = '{"role": "user", "content": "„Gruß“, Müller"}\n{"role": "assistant", "content": "Hallo"}\n'
    assert logs.read_log(write(tmp_path, {"log": lines.encode(encoding)}) / "log").human_prompts == ["„Gruß“, Müller"]


@pytest.mark.parametrize(
    ("declared", "encoding", "text"),
    [
        ("iso-8859-2", "iso-8859-2", "Łódź"),
        ("iso-8859-1", "cp1252", "“€5”"),
        ("gb2312", "utf-8", "é"),
        ("none-such", "cp1252", "é"),
    ],
)
def test_a_page_is_read_as_it_declares_where_that_can_be_so(tmp_path, declared, encoding, text):
    page = f'<meta charset="{declared}"><p>{text}</p>'
    assert documents.extract(write(tmp_path, {"a.html": page.encode(encoding)}) / "a.html").text == text


@pytest.mark.parametrize("encoding", ["utf-8", "cp437"])
def test_a_zip_need_not_say_how_its_names_are_encoded(tmp_path, encoding):
    name = "Grüße.txt".encode(encoding)
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("x" * len(name), "Hallo")
    write(tmp_path, {"a.zip": packed.getvalue().replace(b"x" * len(name), name)})
    assert "=== a.zip/Grüße.txt ===" in documents.extract(tmp_path / "a.zip").text


@pytest.mark.parametrize("change", ["library", "our call"])
def test_what_was_read_is_read_again_once_the_decoder_changes(tmp_path, monkeypatch, change):
    monkeypatch.setattr(_reading, "_code_version", _reading._code_version.__wrapped__)
    reader, files = _reading.Reader(tmp_path / "cache"), _reading.Files.of(write(tmp_path / "work", {"a.txt": "é"}))
    reader.document(files)
    if change == "library":
        monkeypatch.setattr(chardet, "__version__", "99")
    else:
        monkeypatch.setattr("collab_utils._text.__file__", __file__)
    reader.document(files)
    assert len(list((tmp_path / "cache").iterdir())) == 2


@pytest.fixture(params=MISREAD)
def misread(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("collab_utils.grading.sending.Sender.send", lambda *_: pytest.fail("A call was made."))
    return write(tmp_path / "study", {name: text.encode("latin-1") for name, text in MISREAD[request.param].items()})


def test_paid_replies_are_still_found(misread):
    llm = LLM(load_study(misread), live=True)
    assert grading.write_rubrics(llm, POINTS)["status"].tolist() == ["ok"]
    assert grading.judge(llm, grading.read_rubrics(llm.study)).totals["score"].tolist() == [100, 50]
    assert grading.code_behaviours(llm)[0]["checks"].to_dict() == {"s2": 1}
    assert not any("not read" in note for note in llm.study.notes)

    next(misread.glob("rubrics/*.json")).unlink()
    assert grading.write_rubrics(llm, POINTS)["status"].tolist() == ["ok"]


def test_an_edited_prompt_does_not_take_the_old_replies(misread):
    (prompt,) = misread.glob("tasks/*/prompt.md")
    prompt.write_bytes(prompt.read_bytes().replace(b"Summe", b"Liste"))
    llm = LLM(load_study(misread))
    assert set(grading.judge(llm, grading.read_rubrics(llm.study)).totals["status"]) == {"not asked"}


def test_someone_who_withdrew_stays_out_even_once_the_sheet_is_saved_as_utf8(misread):
    study = load_study(misread)
    assert (len(study.sessions), study.dropped["reason"].tolist()) == (2, ["withdrawn"])
    if b"\x9f" not in (misread / "sessions.csv").read_bytes():  # an id that was read from Mac Roman is past mending
        write(misread, {"sessions.csv": "session_id,human_id,agent_id\ns2,Lee,b\ns3,Müller,a\ns4,Miller,a\n"})
        assert load_study(misread).sessions["human_id"].tolist() == ["Lee", "Miller"]


def test_forgetting_finds_a_folder_and_replies_that_go_by_the_old_reading(misread):
    forget(misread, load_study(misread).sessions.at[0, "human_id"], confirm=lambda _: True, results=[])
    assert [folder.name for folder in (misread / "sessions").iterdir()] == ["s2"]
    assert [json.loads(path.read_bytes())["sessions"] for path in misread.glob("replies/judgements/*")] == [["s2"]]
    assert load_study(misread).sessions["human_id"].tolist() == ["Lee"]
