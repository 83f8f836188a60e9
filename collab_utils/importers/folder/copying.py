"""Follow the proposal. Every row is checked before the first file is copied."""

import re
import unicodedata
from pathlib import Path

from collab_utils._errors import InputError, did_you_mean
from collab_utils._files import digest_file, shown, write_atomic
from collab_utils.importers.folder.proposal import Upload, proposal_path, read_proposal, write_proposal
from collab_utils.study import Study
from collab_utils.study.findings import listed, quoted
from collab_utils.study.ids import fold
from collab_utils.study.names import Directory

_PART = r'[^\x00-\x1f<>:"/|?*]*[^\x00-\x1f<>:"/|?*. ]'  # a name that every system takes, which ".." is not
_PLACE = re.compile(rf"log\.{_PART}|deliverables(/{_PART})+")


def copy_accepted(source: Path, study: Study) -> str:
    if not (path := proposal_path(study)).is_file():
        raise InputError(f"There is no {shown(path)} to accept. Run this without --accept first, and check it.")
    directory, uploads = Directory(study), read_proposal(study)
    sessions = {fold(id): id for id in directory.runs["session_id"]}
    wanted = [upload for upload in uploads if upload.action in ("copy", "replace")]

    problems, claimed = [], dict[tuple[str, str], int]()
    for upload in wanted:
        upload.session_id = sessions.get(fold(upload.session_id), upload.session_id)
        first = claimed.setdefault((upload.session_id, "log" if upload.is_log else fold(upload.to)), upload.row)
        clash = f"row {first} goes to the same place.\nRename one, or skip it." if first != upload.row else None
        if problem := _bad_cell(upload, sessions) or clash or _bad_file(upload, source, study):
            problems.append(f"{shown(path)}, row {upload.row}: {problem}")
    if problems:
        raise InputError("\n".join([*problems, "Nothing was copied."]))

    for upload in wanted:
        _copy(upload, source, study)
        upload.action, upload.note = "done", ""
    write_proposal(study, uploads)

    skipped = sum(upload.action == "skip" for upload in uploads)
    lines = [f"Files copied: {len(wanted):,}. Skipped, as the proposal says: {skipped:,}."]
    named = {upload.to: directory.named(upload.to) for upload in wanted if not upload.is_log}
    if telling := [to for to, ids in named.items() if ids["human_id"] or ids["agent_id"]]:
        lines.append(f"Judges will see these names, which seem to say who or what made the work: {listed(telling)}.")
    return "\n".join(lines)


def _bad_cell(upload: Upload, sessions: dict[str, str]) -> str | None:
    if fold(upload.session_id) not in sessions:
        hint = did_you_mean(upload.session_id, sessions.values())
        return f"there is no session {quoted(upload.session_id)}.{hint}\nName one from the sessions table, or skip it."
    if not _PLACE.fullmatch(upload.to):
        return f"to is {quoted(upload.to)}.\nWrite a name such as deliverables/report.docx or log.jsonl."
    return None


def _bad_file(upload: Upload, source: Path, study: Study) -> str | None:
    original = _original(upload, source)
    if not original.is_file() or not original.resolve().is_relative_to(source):
        return f"{shown(source)} has no file {quoted(upload.file)}.\nCheck --from, or skip the row."
    if digest_file(original) != upload.sha256:
        return f"{quoted(upload.file)} is not as it was when proposed.\nRun this without --accept, and check it again."
    if upload.action == "copy" and (others := _in_the_way(upload, study)):
        return f"{shown(others[0])} exists, and differs.\nSet the action to replace or skip, or give another name."
    return None


def _original(upload: Upload, source: Path) -> Path:
    """An editor may have saved the proposal with its accents in the other Unicode form."""
    names = (upload.file, unicodedata.normalize("NFC", upload.file), unicodedata.normalize("NFD", upload.file))
    return next((source / name for name in names if (source / name).is_file()), source / upload.file)


def _place(upload: Upload, study: Study) -> Path:
    return study.file("sessions", study.session_folder(upload.session_id).name, upload.to)


def _in_the_way(upload: Upload, study: Study) -> list[Path]:
    place = _place(upload, study)
    rivals = sorted(place.parent.glob("log.*")) if upload.is_log else [place]
    return [path for path in rivals if path.exists() and (path != place or digest_file(path) != upload.sha256)]


def _copy(upload: Upload, source: Path, study: Study) -> None:
    """What is replaced is kept in the session's folder, where no judge looks: its original may be gone by now."""
    for earlier in _in_the_way(upload, study):
        shelf = study.session_folder(upload.session_id) / "replaced" / digest_file(earlier)[:12]
        shelf.mkdir(parents=True, exist_ok=True)
        earlier.replace(shelf / earlier.name)
    write_atomic(_place(upload, study), _original(upload, source).read_bytes())
