"""Folders and zips, and the status of the whole."""

from pathlib import Path
from zipfile import ZipInfo

import pytest
from documents.specimens import image, zipped

from collab_utils.documents import extract, files_in

AUDIO = b"ID3\x03" + bytes(200)


def folder_of(folder, files):
    folder.mkdir(exist_ok=True)
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


def test_files_come_under_their_relative_names_without_litter(tmp_path):
    litter = [".DS_Store", "a/Thumbs.db", "~$b.docx", "__MACOSX/x", ".git/HEAD", ".ipynb_checkpoints/x", ".gitkeep"]
    folder_of(tmp_path, {"b.txt": b"3", "a/z.txt": b"2", "a.txt": b"1"} | dict.fromkeys(litter, b"litter"))
    assert [path.relative_to(tmp_path).as_posix() for path in files_in(tmp_path)] == ["a.txt", "a/z.txt", "b.txt"]
    assert extract(tmp_path).text == "=== a.txt ===\n\n1\n\n=== a/z.txt ===\n\n2\n\n=== b.txt ===\n\n3"


@pytest.mark.parametrize(
    ("files", "status", "warned"),
    [
        ({"a.txt": b" \n"}, "empty", None),
        ({"a.docx": b""}, "empty", "a.docx"),
        ({"a.txt": b"work", "b.mp3": AUDIO}, "ok", "b.mp3"),
        ({"a.txt": b"work", "b.png": image()}, "ok", "b.png"),
        ({"a.txt": b"work", "b.rtf": b"{\\rtf1 x}"}, "ok", "b.rtf: left out; installing LibreOffice"),
        ({"a.txt": b"", "b.mp3": AUDIO}, "unreadable", "b.mp3"),
        ({"b.png": image()}, "unreadable", "b.png"),
        ({"a.txt": b"work", "b.docx": b"PK\x03\x04 and no more"}, "unreadable", "b.docx: not read"),
        ({"a.txt": b"work", "b.csv": bytes(range(256))}, "unreadable", "b.csv: not read"),
        ({"b.pdf": b"version https://git-lfs.github.com/spec/v1\n"}, "unreadable", "git lfs pull"),
    ],
)
@pytest.mark.parametrize("as_zip", [False, True])
def test_the_status_of_the_whole(tmp_path, files, status, warned, as_zip):
    document = extract(folder_of(tmp_path, {"all.zip": zipped(files)} if as_zip else files))
    assert document.status == status
    assert warned in " ".join(document.warnings) if warned else document.warnings == []
    assert str(tmp_path) not in document.text + " ".join(document.warnings)


def test_no_files_is_missing(tmp_path):
    assert extract(folder_of(tmp_path, {"sub/.gitkeep": b""})).status == "missing"
    assert extract(tmp_path / "absent").status == "missing"
    assert files_in(tmp_path / "absent") == []


def test_links_out_of_the_folder_are_not_followed(tmp_path):
    outside = folder_of(tmp_path / "outside", {"private.txt": b"private"})
    work = folder_of(tmp_path / "work", {"a.txt": b"work"})
    targets = {"file": outside / "private.txt", "folder": outside, "loop": work / "loop", "self": work}
    try:
        for name, target in targets.items():
            (work / name).symlink_to(target)
    except OSError:
        pytest.skip("this account may not make links")
    document = extract(work)
    assert files_in(work) == [work / "a.txt"]
    assert (document.status, document.text) == ("ok", "=== a.txt ===\n\nwork")
    assert [warning.split()[1] for warning in document.warnings] == list(targets)


def test_a_zip_member_reaches_nothing_outside(read, tmp_path):
    link = ZipInfo("link")
    link.external_attr = 0o120777 << 16
    document = read("a.zip", zipped({"../up.txt": b"1", "/root.txt": b"2", "C:\\drive.txt": b"3", link: b"../x"}))
    headings = [line for line in document.text.splitlines() if line.startswith("===")]
    assert headings == [f"=== a.zip/{name}.txt ===" for name in ("drive", "root", "up")]
    assert document.warnings == ["a.zip: link left out, since it is a link."]
    assert list(tmp_path.iterdir()) == [tmp_path / "a.zip"]
    assert not (tmp_path.parent / "up.txt").exists()


def test_a_file_that_another_program_holds_is_locked(tmp_path, monkeypatch):
    def refuse(path):
        raise PermissionError(13, "Permission denied", str(path))

    folder_of(tmp_path, {"a.txt": b"work"})
    monkeypatch.setattr(Path, "read_bytes", refuse)
    document = extract(tmp_path)
    assert document.status == "unreadable"
    assert document.warnings == ["a.txt: not read, since it is locked by another program or by its permissions."]
