"""What a person should look at before uploads are copied: duplicates, drafts, and logs of the wrong agent."""

import re
from collections import defaultdict
from collections.abc import Iterable

from collab_utils.importers.folder.proposal import Upload
from collab_utils.study.findings import quoted
from collab_utils.study.ids import fold
from collab_utils.study.names import key, words

_FORMATS = {  # the first of these that is in an agent's id says which logs it writes
    "cowork": {"cowork", "claude_code"},  # one of its logs is Claude Code's
    "claudecode": {"claude_code", "claude_code_text"},
    "claude": {"claude_ai_export", "claude_code", "claude_code_text", "cowork"},
    "codex": {"codex"},
    "chatgpt": {"chatgpt_export"},
    "gemini": {"gemini_checkpoint", "gemini_cli", "gemini_logs"},
    "manus": {"manus"},
}
_STAGES = {"draft": -1, "old": -1, "wip": -1, "copy": 0, "new": 1, "revised": 1, "updated": 1, "final": 2}
_VERSION = re.compile(r"(?<![^\W_])v(?:ersion)?[ _]?(\d+)(?![^\W_])|\((\d+)\)", re.IGNORECASE)


def is_another_agents(log_format: str, agent: str, agents: Iterable[str]) -> bool:
    """An agent that we do not know may write any log, except one that is the mark of another in the study."""

    def formats(name: str) -> set[str]:
        return next((written for tool, written in _FORMATS.items() if tool in key(name)), set())

    rivals = _FORMATS.values() if formats(agent) else map(formats, agents)
    return log_format not in formats(agent) and any(log_format in written for written in rivals)


def flag_duplicates(new: list[Upload], old: list[Upload]) -> None:
    """Hold back a session's second copy of a file. Two sessions may well hand in the same, so that is only noted."""
    alike: dict[str, list[Upload]] = defaultdict(list)
    for upload in [*(u for u in old if u.action != "skip"), *sorted(new, key=_lateness, reverse=True)]:
        if upload.session_id:
            alike[upload.sha256].append(upload)
    for upload in (upload for upload in new if upload.action == "copy"):
        first = next(other for other in alike[upload.sha256] if other.session_id == upload.session_id)
        if first is not upload:
            upload.hold(f"duplicate: the same bytes as {quoted(first.file)}")
        elif any(other.session_id != upload.session_id for other in alike[upload.sha256]):
            upload.note = "duplicate: another session has the same file"


def flag_versions(new: list[Upload], settled: Iterable[tuple[str, str]]) -> None:
    """Of several versions of a file, keep the latest. `settled` has the session and name of those already chosen."""
    taken = {(session_id, _family(to)): to for session_id, to in settled}
    families = defaultdict(list)
    for upload in (upload for upload in new if upload.action == "copy"):
        families[upload.session_id, _family(upload.to)].append(upload)
    for family, versions in families.items():
        latest, *earlier = sorted(versions, key=_lateness, reverse=True)
        if family in taken:
            for upload in versions:
                upload.to = taken[family]
                upload.hold("version: the session has another. To use this one, set the action to replace")
        elif earlier and _lateness(earlier[0]) == _lateness(latest):
            for upload in versions:
                upload.hold(f"version: one of {len(versions)}, and none is clearly the last. Set one to copy")
        else:
            for upload in earlier:
                upload.hold(f"draft: {quoted(latest.file)} looks later")


def _family(to: str) -> str:
    """Return what the versions of one file have in common. A session has one log, whatever its format."""
    if to.startswith("log."):
        return "log"
    kept = [word for word in words(_VERSION.sub(" ", fold(to))) if word not in _STAGES and word != "work"]
    return " ".join(kept)


def _lateness(upload: Upload) -> tuple[int, int]:
    """Go by the name alone: a download resets a file's time."""
    stage = sum(_STAGES.get(word, 0) for word in words(upload.file))
    return stage, max((int(v or bracketed) for v, bracketed in _VERSION.findall(upload.file)), default=0)
