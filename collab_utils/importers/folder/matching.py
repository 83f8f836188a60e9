"""From an upload's path to its session, and to a name that does not tell a judge who or what made it."""

import re
from pathlib import PurePosixPath

from collab_utils.study.findings import listed
from collab_utils.study.ids import folder_name
from collab_utils.study.names import Directory, key, mentions, words

_TOOLS = {"chatgpt", "claude", "claudecode", "codex", "copilot", "cowork", "gemini", "geminicli", "manus"}
_GAP = r"[\s_.,+-]*"


def match(file: str, directory: Directory) -> tuple[str, str]:
    """Return the one session that a path points to, or else nothing and the reason."""
    named, runs = directory.named(file), directory.runs
    if not named["session_id"] and not named["human_id"]:
        return "", "its path names no session or person"
    if len(named["human_id"]) > 1:
        return "", "its path names several people"
    for role, ids in named.items():
        # Beside a session's id, a word that is also an agent's or a task's name is just a word.
        if ids and (role in ("session_id", "human_id") or not named["session_id"]):
            runs = runs[runs[role].isin(ids)]
    if len(runs) == 1:
        return runs["session_id"].iloc[0], ""
    return "", f"it could be {listed(runs['session_id'])}" if len(runs) else "no session has all that its path names"


def blind_name(file: str, directory: Directory) -> str:
    """Return a path for the deliverables folder. Folders below the last that names an id are part of the work."""
    path = PurePosixPath(file)
    filing = [n for n, folder in enumerate(path.parts[:-1], start=1) if any(directory.named(folder).values())]
    folders = [folder for folder in path.parts[filing[-1] : -1] if key(folder) != "deliverables"] if filing else []
    people = directory.named(file)["human_id"]
    own = {word for person in people for name in directory.people[person] for word in _name_parts(name)}

    def telling(each: str) -> bool:
        return each in own or each in _TOOLS or any(role != "task_id" for role, _ in directory.meanings.get(each, ()))

    def blind(name: str) -> str:
        for start, end, _ in reversed(mentions(name, telling)):
            before = re.sub(rf"{_GAP}[(\[]?$", "", name[:start])
            after = re.sub(rf"^(['’]s\b)?[)\]]?{_GAP}", "", name[end:])
            name = "_".join(filter(None, [before, after]))
        return name.strip()

    suffix = path.suffix if not any(each.end == len(path.name) for each in mentions(path.name, telling)) else ""
    name = (blind(path.name.removesuffix(suffix)) or "work") + suffix
    return "/".join(folder_name(part).replace("%25", "%") for part in [*filter(None, map(blind, folders)), name])


def _name_parts(name: str) -> list[str]:
    """Someone whose folder has their full name may put only the first on a file."""
    return [word for word in words(name.partition("@")[0]) if len(word) > 2 and word.isalpha()]
