"""Windows' hidden streams, which become files of their own on other disks, are litter."""

import pytest
from documents.specimens import zipped
from studies import write

from collab_utils._commands.import_uploads import import_folder
from collab_utils._files import digest_file
from collab_utils.documents import extract, files_in

ZONE = "[ZoneTransfer]\nZoneId=3\nHostUrl=https://agent.example/files\n"
COLONS = [":", "\uf03a", "\uf022", "\uff1a", "%3A", "#003A", "#Uf03a", "ï€º", "_", "-", ".", " ", ""]
SIDECARS = [
    *(f"memo.txt{colon}Zone.Identifier" for colon in COLONS),
    "MEMO.TXT:ZONE.IDENTIFIER",
    "memo.txt:Zone.Identifier:$DATA",
    "memo.txt_Zone.Identifier_$DATA",
    "memo.txt:Zone.Identifier:Zone.Identifier",
    "memo.txt_Zone (1).Identifier",
    "memo.txt_Zone - Copy.Identifier",
    "memo.txt:Zone.Identifier (2)",
    "MakefileZone.Identifier",
    "drafts/:Zone.Identifier",
    "memo.txt:sec.endpointdlp",
    "memo.txt\uf03acom.dropbox.attrs",
    "memo.txt:com.apple.quarantine",
    "memo.txt:SmartScreen",
    "Thumbs.db:encryptable",
]


@pytest.mark.parametrize("sidecar", SIDECARS)
def test_a_sidecar_in_a_zip_is_not_read(tmp_path, sidecar):
    (tmp_path / "work.zip").write_bytes(zipped({"memo.txt": "The memo.", sidecar: ZONE}))
    document = extract(tmp_path)

    assert (document.status, document.warnings) == ("ok", [])
    assert "The memo." in document.text
    assert "agent.example" not in document.text


@pytest.mark.parametrize(
    "name",
    ["Zone.Identifier.md", "ozone.identifier", "zone_identifier", "On SmartScreen", "Re\uff1a rota.txt", "a.data"],
)
def test_work_with_a_similar_name_is_read(tmp_path, name):
    write(tmp_path, {name: "The memo."})

    assert files_in(tmp_path) == [tmp_path / name]


def test_a_sidecar_alone_is_no_work(tmp_path):
    write(tmp_path, {"drafts/memo.txt\uf03aZone.Identifier": ZONE})

    assert (files_in(tmp_path), extract(tmp_path).status) == ([], "missing")


@pytest.fixture
def study(tmp_path):
    return write(tmp_path / "study", {"sessions.csv": "session_id,human_id,agent_id\ns01,P1,Codex\n"})


def imported(study):
    return sorted(path.name for path in (study / "sessions").rglob("*") if path.is_file())


def test_the_importer_copies_no_sidecar_and_takes_none_for_a_log(tmp_path, study):
    uploads = {"s01/memo.txt": "The memo.", "s01/memo.txt\uf03aZone.Identifier": ZONE, "s01/chat.txt": "Hello."}
    source = write(tmp_path / "uploads", uploads)
    write(study, {"sessions/s01/log.txt_Zone.Identifier": ZONE})
    for accept in (False, True):
        import_folder(source, study, accept=accept)

    assert imported(study) == ["log.txt", "log.txt_Zone.Identifier", "memo.txt"]


def test_a_sidecar_that_an_earlier_release_proposed_is_not_copied(tmp_path, study):
    sidecar = "memo.txt_Zone.Identifier"
    source = write(tmp_path / "uploads", {sidecar: ZONE})
    row = f"{sidecar},s01,deliverables/{sidecar},copy,,{digest_file(source / sidecar)}"
    write(study, {"uploads/proposal.csv": f"file,session_id,to,action,note,sha256\n{row}\n"})
    import_folder(source, study, accept=True)

    assert imported(study) == []
