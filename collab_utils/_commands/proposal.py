"""The proposal of which upload goes where: a table that the user edits, and our guess at each of its rows."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path, PurePosixPath

import pandas as pd

from collab_utils import logs
from collab_utils._errors import InputError
from collab_utils._files import is_sidecar
from collab_utils._privacy.directory import Directory
from collab_utils._privacy.names import PRODUCTS, mentions
from collab_utils._text import key, words
from collab_utils.study import Study
from collab_utils.study.findings import listed, quoted
from collab_utils.study.ids import fold, folder_name
from collab_utils.study.tables import headers, read_table, write_csv

ACTIONS = ("copy", "replace", "skip", "done")
_COLUMNS = ("file", "session_id", "to", "action", "note", "sha256")
_TEXT = (".json", ".jsonl", ".log", ".md", ".txt")
_LOG_WORDS = {"chat", "conversation", "log", "transcript"}
_KEY_FILE = re.compile(
    r"\.env(\.(?!example|sample|template).+)?|\.audit-key|\.(netrc|npmrc|pypirc)|id_(rsa|ecdsa|ed25519)|.+\.(pem|p12|pfx)"
    r"|\.?(auth|credentials|oauth_creds)\.json",
    re.IGNORECASE,
)
_NO_SESSION = "unmatched: its path names nobody, several people, or more than any one session or solo run has"
_GAP = r"[\s_.,+-]*"
_FORMATS = {  # the first of these that is in an agent's id says which logs it writes
    "cowork": {"cowork", "claude_code"},  # one of its logs is Claude Code's
    "claudecode": {"claude_code", "claude_code_text"},
    "claude": {"claude_ai_export", "claude_code", "claude_code_text", "cowork"},
    "codex": {"codex"},
    "chatgpt": {"chatgpt_export"},
    "gemini": {"gemini_checkpoint", "gemini_cli", "gemini_logs"},
    "manus": {"manus"},
    "copilot": {"copilot_cli"},
    "cursor": {"cursor"},
}
_STAGES = {"draft": -1, "old": -1, "wip": -1, "copy": 0, "new": 1, "revised": 1, "updated": 1, "final": 2}
_VERSION = re.compile(r"(?<![^\W_])v(?:ersion)?[ _]?(\d+)(?![^\W_])|\((\d+)\)", re.IGNORECASE)


@dataclass
class Upload:
    file: str  # within the folder of uploads
    session_id: str = ""
    to: str = ""  # within the session's folder
    action: str = "skip"
    note: str = ""  # never names another session or its files, which must be able to go without a trace
    sha256: str = ""
    row: int = 0
    others: dict[str, str] = field(default_factory=dict)  # the columns that the user added

    @property
    def is_log(self) -> bool:
        return self.to.startswith("log.")

    def hold(self, note: str) -> None:
        self.action, self.note = "skip", note


def proposal_path(study: Study) -> Path:
    """In a folder of its own, since a change at the study's top level makes its results stale."""
    return study.file("uploads", "proposal.csv")


def read_proposal(study: Study) -> list[Upload]:
    if not (path := proposal_path(study)).is_file():
        return []
    table = read_table(path, _COLUMNS)
    table.require("file", "action", *(name for name in ("session_id", "to", "sha256") if name not in table.cells))
    table.unique("file")
    uploads = []
    for row, cells in table.cells.fillna("").to_dict("index").items():
        file = cells.pop("file")  # a file's name may begin with a space
        upload = Upload(file, **{name: cells.pop(name, "").strip() for name in _COLUMNS[1:]}, row=row, others=cells)
        action = headers.key(upload.action)
        if action not in ACTIONS:
            raise table.fault(row, f"action is {quoted(upload.action)}", "Write copy, replace or skip.")
        upload.action, upload.to = action, upload.to.replace("\\", "/")
        if action in ("copy", "replace") and is_sidecar(file):  # an earlier release proposed these
            upload.hold("litter: Windows' note about another file")
        uploads.append(upload)
    return uploads


def write_proposal(study: Study, uploads: Iterable[Upload]) -> None:
    rows = [{name: getattr(upload, name) for name in _COLUMNS} | upload.others for upload in uploads]
    write_csv(pd.DataFrame(rows, columns=None if rows else _COLUMNS), proposal_path(study))


def guess_upload(path: Path, file: str, sha256: str, directory: Directory) -> Upload:
    sessions, name = sessions_of(file, directory), blind_name(file, directory)
    session_id = sessions[0] if len(sessions) == 1 else ""
    log_format = _log_format(path, name)
    to = f"log{path.suffix.lower()}" if log_format else f"deliverables/{name}"
    upload = Upload(file, session_id, to, "copy", sha256=sha256)
    if _KEY_FILE.fullmatch(path.name):
        upload.hold("key: it seems to hold a key or password, which judges would be sent")
    elif not session_id:
        upload.hold(f"unmatched: it could be {listed(sessions)}" if sessions else _NO_SESSION)
    elif log_format:
        agents = directory.runs.set_index("session_id")["agent_id"]
        if is_another_agents(log_format, agents[session_id], agents.unique()):
            upload.hold(f"wrong agent: a {log_format} log, but the session's agent is {quoted(agents[session_id])}")
    return upload


def _log_format(path: Path, name: str) -> str:
    """A log is known by its content or, as plain text, by being called little else than "log" or "chat"."""
    if path.suffix.lower() not in _TEXT:
        return ""
    with suppress(InputError):
        if (found := logs.read_log(path).format) not in ("text", "unreadable"):
            return found
    called = set(filter(str.isalpha, words(Path(name).stem)))
    return "text" if called and called <= _LOG_WORDS else ""


def sessions_of(file: str, directory: Directory) -> list[str]:
    """Return the sessions that a path may point to. One that names several people points to none."""
    named, runs = directory.named(file), directory.runs
    if not named["session_id"] and not named["human_id"]:
        return _solo_run_of(file, directory)
    for role, ids in named.items():
        # Beside a session's id, a word that is also an agent's or a task's name is just a word.
        if ids and (role in ("session_id", "human_id") or not named["session_id"]):
            runs = runs[runs[role].isin(ids)]
    return [] if len(named["human_id"]) > 1 else runs["session_id"].tolist()


def _solo_run_of(file: str, directory: Directory) -> list[str]:
    """Go by the first agent and task in a path. Unless it says solo, an unknown name before them may be a person's."""
    parts, runs = file.split("/"), directory.runs
    if not {"solo", "alone"} & set(words(file)):  # then only the first two folders count
        parts = parts[:-1][:2] if any(directory.named(parts[0]).values()) else []
    for start in accumulate(parts, posixpath.join):
        named = directory.named(start)
        fits = (
            runs["human_id"].isna() & runs["agent_id"].isin(named["agent_id"]) & runs["task_id"].isin(named["task_id"])
        )
        if fits.sum() == 1:
            return runs.loc[fits, "session_id"].tolist()
    return []


def blind_name(file: str, directory: Directory) -> str:
    """Return a path for the deliverables folder. Folders below the last that names an id are part of the work."""
    path = PurePosixPath(file)
    filing = [n for n, folder in enumerate(path.parts[:-1], start=1) if any(directory.named(folder).values())]
    folders = [folder for folder in path.parts[filing[-1] : -1] if key(folder) != "deliverables"] if filing else []
    # Someone whose folder has their full name may put only the first on a file.
    names = (name for person in directory.named(file)["human_id"] for name in directory.people[person])
    own = {word for name in names for word in words(name.partition("@")[0]) if len(word) > 2 and word.isalpha()}

    def telling(each: str) -> bool:
        return each in own or each in PRODUCTS or any(role != "task_id" for role, _ in directory.meanings.get(each, ()))

    def blind(name: str) -> str:
        for start, end, _ in reversed(mentions(name, telling)):
            before = re.sub(rf"{_GAP}[(\[]?$", "", name[:start])
            after = re.sub(rf"^(['’]s\b)?[)\]]?{_GAP}", "", name[end:])
            name = "_".join(filter(None, [before, after]))
        return name.strip()

    suffix = path.suffix if not any(each.end == len(path.name) for each in mentions(path.name, telling)) else ""
    name = (blind(path.name.removesuffix(suffix)) or "work") + suffix
    return "/".join(folder_name(part).replace("%25", "%") for part in [*filter(None, map(blind, folders)), name])


def is_another_agents(log_format: str, agent: str, agents: Iterable[str]) -> bool:
    """An agent that we do not know may write any log, except one that is the mark of another in the study."""

    def formats(name: str) -> set[str]:
        return next((written for tool, written in _FORMATS.items() if tool in key(name)), set())

    rivals = _FORMATS.values() if formats(agent) else map(formats, agents)
    return log_format not in formats(agent) and any(log_format in written for written in rivals)


def flag_duplicates(new: list[Upload], settled: list[Upload]) -> None:
    """Hold back a session's second copy of a file. Two sessions may well hand in the same, so that is only noted."""
    firsts: dict[str, dict[str, Upload]] = defaultdict(dict)  # by hash and session
    for upload in settled + sorted(new, key=_lateness, reverse=True):
        if upload.session_id:
            firsts[upload.sha256].setdefault(upload.session_id, upload)
    for upload in (upload for upload in new if upload.action == "copy"):
        if (first := firsts[upload.sha256][upload.session_id]) is not upload:
            upload.hold(f"duplicate: the same bytes as {quoted(first.file)}")
        elif len(firsts[upload.sha256]) > 1:
            upload.note = "duplicate: another session has the same file"


def flag_versions(new: list[Upload], settled: list[Upload]) -> None:
    """Of several versions of a file, keep the latest, unless one has been `settled` on already."""
    taken = {_family(upload): upload.to for upload in settled}
    families = defaultdict(list)
    for upload in sorted(new, key=_lateness, reverse=True):
        if upload.action == "copy":
            families[_family(upload)].append(upload)
    for family, versions in families.items():
        latest, *earlier = versions
        is_tied = earlier and _lateness(earlier[0]) == _lateness(latest)
        for upload in versions:
            if family in taken:
                upload.to = taken[family]
                upload.hold("version: the session has another. To use this one, set the action to replace")
            elif is_tied:
                upload.hold(f"version: one of {len(versions)}, and none is clearly the last. Set one to copy")
            elif upload is not latest:
                upload.hold(f"draft: {quoted(latest.file)} looks later")


def _family(upload: Upload) -> tuple[str, str]:
    """Return what the versions of one file have in common: a session and a name. It has one log, in any format."""
    kept = [word for word in words(_VERSION.sub(" ", fold(upload.to))) if word not in _STAGES and word != "work"]
    return upload.session_id, "log" if upload.is_log else " ".join(kept)


def _lateness(upload: Upload) -> tuple[int, int]:
    """Go by the name alone: a download resets a file's time."""
    stage = sum(_STAGES.get(word, 0) for word in words(upload.file))
    return stage, max((int(v or bracketed) for v, bracketed in _VERSION.findall(upload.file)), default=0)
