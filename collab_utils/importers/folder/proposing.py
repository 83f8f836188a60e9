"""Add a row to the proposal for each upload that is new or has changed. The user's edits stand."""

from collections import Counter
from pathlib import Path

from collab_utils import logs
from collab_utils._errors import InputError
from collab_utils._files import digest_file, shown
from collab_utils.documents.folders import files_in, list_folder
from collab_utils.importers.folder import flags
from collab_utils.importers.folder.matching import blind_name, match
from collab_utils.importers.folder.proposal import Upload, proposal_path, read_proposal, write_proposal
from collab_utils.study import Study
from collab_utils.study.findings import listed, quoted
from collab_utils.study.names import Directory, words
from collab_utils.study.withdrawn import Withdrawn, read_withdrawn

_TEXT = (".json", ".jsonl", ".log", ".md", ".txt")
_LOG_WORDS = {"chat", "conversation", "log", "transcript"}
_SHOWN = 20  # flags in the terminal; the proposal has them all


def propose(source: Path, study: Study) -> str:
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
            upload = _guess(path, file, sha256, directory)
            upload.others = rows[file].others if file in rows else {}
            if _is_withdrawn(upload, directory, withdrawn):
                left_out.append(file)
            else:
                new.append(upload)

    flags.flag_duplicates(new, list(old.values()))
    flags.flag_versions(new, _settled(study, list(old.values()), {upload.session_id for upload in new} - {""}))
    uploads = rows | {upload.file: upload for upload in new}
    write_proposal(study, uploads.values())

    fresh = [upload for upload in new if upload.file not in rows or upload.session_id]
    lines = [f"New files: {len(fresh):,}. Changed: {len(changed):,}."]
    lines += _flagged([*changed, *new])
    lines += [f"Passed over {shown(path, source)}: {what}." for path, what in listing.passed_over]
    lines += [f"Passed over {shown(path, source)}: it cannot be opened." for path in listing.locked]
    if left_out:
        lines.append(f"Left out, as they seem to be from someone who has withdrawn: {listed(left_out, _SHOWN)}.")
    actions = Counter(upload.action for upload in uploads.values())
    waiting = actions["copy"] + actions["replace"]
    lines.append(f"In all: {waiting:,} to copy, {actions['skip']:,} to skip, {actions['done']:,} copied before.")
    return "\n".join([*lines, f"Check and edit {shown(proposal_path(study))}, then run this again with --accept."])


def _is_withdrawn(upload: Upload, directory: Directory, withdrawn: Withdrawn) -> bool:
    """Say whether an upload is from someone who has withdrawn: by its path or, if it has no session, by its bytes."""
    named = directory.names_a_stranger(upload.file, lambda name: withdrawn.has("name", name))
    return named or (not upload.session_id and withdrawn.has("file", upload.sha256))


def _guess(path: Path, file: str, sha256: str, directory: Directory) -> Upload:
    (session_id, why_not), name = match(file, directory), blind_name(file, directory)
    log_format = _log_format(path, name)
    to = f"log{path.suffix.lower()}" if log_format else f"deliverables/{name}"
    upload = Upload(file, session_id, to, "copy", sha256=sha256)
    if not session_id:
        upload.hold(f"unmatched: {why_not}")
    elif log_format:
        agents = directory.runs.set_index("session_id")["agent_id"]
        if flags.is_another_agents(log_format, agents[session_id], agents.unique()):
            upload.hold(f"wrong agent: a {log_format} log, but the session's agent is {quoted(agents[session_id])}")
    return upload


def _log_format(path: Path, name: str) -> str | None:
    """A log is known by its content or, as plain text, by being called little else than "log" or "chat"."""
    if path.suffix.lower() not in _TEXT:
        return None
    try:
        found = logs.read_log(path).format
    except InputError:
        found = "unreadable"
    called = {word for word in words(Path(name).stem) if word.isalpha()}
    return found if found not in ("text", "unreadable") or (called and called <= _LOG_WORDS) else None


def _settled(study: Study, old: list[Upload], session_ids: set[str]) -> list[tuple[str, str]]:
    """Return the session and name of each file that is to be copied already, or is in one of these sessions."""
    settled = [(upload.session_id, upload.to) for upload in old if upload.action in ("copy", "replace")]
    for session_id in session_ids:
        folder = study.session_folder(session_id)
        present = [*folder.glob("log.*"), *files_in(folder / "deliverables")]
        settled += [(session_id, path.relative_to(folder).as_posix()) for path in present]
    return settled


def _flagged(uploads: list[Upload]) -> list[str]:
    lines = [f"  {quoted(upload.file)}, {upload.action}: {upload.note}." for upload in uploads if upload.note]
    return lines[:_SHOWN] + [f"  And {len(lines) - _SHOWN:,} more."] * (len(lines) > _SHOWN)
