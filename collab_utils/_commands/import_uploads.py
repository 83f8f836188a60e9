"""`collab import folder`: sort a folder of uploads into a study's sessions. The originals are only ever read."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from collab_utils._commands.proposal import (
    Upload,
    flag_duplicates,
    flag_versions,
    guess_upload,
    proposal_path,
    read_proposal,
    write_proposal,
)
from collab_utils._errors import InputError, did_you_mean
from collab_utils._files import digest_file, is_sidecar, shown, write_atomic
from collab_utils._privacy.directory import Directory
from collab_utils._privacy.withdrawn import read_withdrawn
from collab_utils.documents.extraction import files_in, list_folder
from collab_utils.study import Study
from collab_utils.study.findings import listed, quoted
from collab_utils.study.ids import fold
from collab_utils.study.loading import load_whole
from collab_utils.study.tables import tables_in

_SHOWN = 20  # flags in the terminal; the proposal has them all
_PART = r'[^\x00-\x1f<>:"/|?*]*[^\x00-\x1f<>:"/|?*. ]'  # a name that every system takes, which ".." is not
_PLACE = re.compile(rf"log\.{_PART}|deliverables(/{_PART})+")


def import_folder(source: Path, target: Path, *, accept: bool = False, overrides: Mapping[str, Any] = {}) -> str:
    """Write or extend the proposal of which file goes where or, with `accept`, follow it. Returns what to tell."""
    source, target = source.expanduser().resolve(), target.expanduser().resolve()
    if not source.is_dir():
        raise InputError(f"{shown(source)} is not a folder. Give --from the folder of uploads, unpacked.")
    if "sessions" not in tables_in(target):
        raise InputError(
            f"{shown(target)} is not a folder with a table of sessions, so there is nothing to match the files to.\n"
            "Make a folder for the study, and save the assignment sheet in it as sessions.csv."
        )
    if source.is_relative_to(target) or target.is_relative_to(source):
        raise InputError(
            f"One of {shown(source)} and {shown(target)} lies within the other.\n"
            "Keep the uploads apart from the study, so that originals and copies are never confused."
        )
    return (copy_accepted if accept else propose)(source, load_whole(target, overrides))


def propose(source: Path, study: Study) -> str:
    """Add a row to the proposal for each upload that is new or has changed. The user's edits are kept."""
    directory, withdrawn, listing = Directory(study), read_withdrawn(study.path), list_folder(source)
    # A file that matched nothing gets another try, since the sessions table grows too.
    rows = {upload.file: upload for upload in read_proposal(study)}
    old = {file: u for file, u in rows.items() if u.session_id or not u.note.startswith("unmatched")}
    new, changed, left_out = [], [], []
    for path in listing.files:
        file, sha256 = path.relative_to(source).as_posix(), digest_file(path)
        if (known := old.get(file)) and known.sha256 != sha256:
            known.sha256 = sha256
            if known.action == "done":
                known.hold("version: changed since it was copied. To use this one, set the action to replace")
            changed.append(known)
        elif not known:
            upload = guess_upload(path, file, sha256, directory)
            upload.others = rows.get(file, upload).others
            if directory.names_a_leaver(file, withdrawn) or (not upload.session_id and withdrawn.has("file", sha256)):
                left_out.append(file)
            else:
                new.append(upload)

    settled = [upload for upload in old.values() if upload.action != "skip"]
    flag_duplicates(new, settled)
    flag_versions(new, [upload for upload in settled if upload.action != "done"] + _already_there(study, new))
    uploads = rows | {upload.file: upload for upload in new}
    write_proposal(study, uploads.values())

    fresh = [upload for upload in new if upload.file not in rows or upload.session_id]
    lines = [f"New files: {len(fresh):,}. Changed: {len(changed):,}."]
    flags = [f"  {quoted(upload.file)}, {upload.action}: {upload.note}." for upload in changed + new if upload.note]
    lines += flags[:_SHOWN]
    if unshown := flags[_SHOWN:]:
        lines.append(f"  And {len(unshown):,} more.")
    lines += [f"Passed over {shown(path, source)}: {what}." for path, what in listing.passed_over]
    lines += [f"Passed over {shown(path, source)}: it cannot be opened." for path in listing.locked]
    if left_out:
        lines.append(f"Left out, as they seem to be from someone who has withdrawn: {listed(left_out, _SHOWN)}.")
    actions = Counter(upload.action for upload in uploads.values())
    waiting = actions["copy"] + actions["replace"]
    lines.append(f"In all: {waiting:,} to copy, {actions['skip']:,} to skip, {actions['done']:,} copied before.")
    return "\n".join([*lines, f"Check and edit {shown(proposal_path(study))}, then run this again with --accept."])


def _already_there(study: Study, new: list[Upload]) -> list[Upload]:
    """Return the files that the sessions of these uploads have."""
    present = []
    for session_id in {upload.session_id for upload in new} - {""}:
        folder = study.session_folder(session_id)
        files = _logs_in(folder) + files_in(folder / "deliverables")
        present += [Upload("", session_id, path.relative_to(folder).as_posix()) for path in files]
    return present


def _logs_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("log.*") if not is_sidecar(path.name))


def copy_accepted(source: Path, study: Study) -> str:
    """Follow the proposal. Every row is checked before the first file is copied."""
    if not (path := proposal_path(study)).is_file():
        raise InputError(f"There is no {shown(path)} to accept. Run this without --accept first, and check it.")
    directory, uploads = Directory(study), read_proposal(study)
    sessions = {fold(id): id for id in directory.runs["session_id"]}
    wanted = [upload for upload in uploads if upload.action in ("copy", "replace")]

    problems, claimed = [], dict[tuple[str, str], int]()
    for upload in wanted:
        upload.session_id = sessions.get(fold(upload.session_id), upload.session_id)
        first = claimed.setdefault((upload.session_id, "log" if upload.is_log else fold(upload.to)), upload.row)
        if problem := _problem(upload, first, sessions, source, study):
            problems.append(f"{shown(path)}, row {upload.row}: {problem}")
    if problems:
        raise InputError("\n".join([*problems, "Nothing was copied."]))

    for upload in wanted:
        # What is replaced is kept in the session's folder, where no judge looks: its original may be gone by now.
        for earlier in _in_the_way(upload, study):
            backup = study.session_folder(upload.session_id) / "replaced" / digest_file(earlier)[:12]
            backup.mkdir(parents=True, exist_ok=True)
            earlier.replace(backup / earlier.name)
        write_atomic(_place(upload, study), _original(upload, source).read_bytes())
        upload.action, upload.note = "done", ""
    write_proposal(study, uploads)

    skipped = sum(upload.action == "skip" for upload in uploads)
    lines = [f"Files copied: {len(wanted):,}. Skipped, as the proposal says: {skipped:,}."]
    named = {upload.to: directory.named(upload.to) for upload in wanted if not upload.is_log}
    if revealing := [to for to, ids in named.items() if ids["human_id"] or ids["agent_id"]]:
        lines.append(f"Judges will see these names, which seem to say who or what made the work: {listed(revealing)}.")
    return "\n".join(lines)


def _problem(upload: Upload, first_row: int, sessions: dict[str, str], source: Path, study: Study) -> str:
    """Say why a row cannot be followed, if it cannot. `first_row` is the first that goes to the same place."""
    if fold(upload.session_id) not in sessions:
        hint = did_you_mean(upload.session_id, sessions.values())
        return f"there is no session {quoted(upload.session_id)}.{hint}\nName one from the sessions table, or skip it."
    if not _PLACE.fullmatch(upload.to):
        return f"to is {quoted(upload.to)}.\nWrite a name such as deliverables/report.docx or log.jsonl."
    if first_row != upload.row:
        return f"row {first_row} goes to the same place.\nRename one, or skip it."
    original = _original(upload, source)
    if not original.is_file() or not original.resolve().is_relative_to(source):
        return f"{shown(source)} has no file {quoted(upload.file)}.\nCheck --from, or skip the row."
    if digest_file(original) != upload.sha256:
        return f"{quoted(upload.file)} is not as it was when proposed.\nRun this without --accept, and check it again."
    if upload.action == "copy" and (others := _in_the_way(upload, study)):
        return f"{shown(others[0])} exists, and differs.\nSet the action to replace or skip, or give another name."
    return ""


def _original(upload: Upload, source: Path) -> Path:
    """An editor may have saved the proposal with its accents in the other Unicode form."""
    typed = source / upload.file
    others = [source / unicodedata.normalize(form, upload.file) for form in ("NFC", "NFD")]
    return next(filter(Path.is_file, [typed, *others]), typed)


def _place(upload: Upload, study: Study) -> Path:
    return study.file("sessions", study.session_folder(upload.session_id).name, upload.to)


def _in_the_way(upload: Upload, study: Study) -> list[Path]:
    place = _place(upload, study)
    candidates = _logs_in(place.parent) if upload.is_log else [place]
    return [path for path in candidates if path.exists() and (path != place or digest_file(path) != upload.sha256)]
