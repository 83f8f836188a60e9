"""Which of a study's files each notebook depends on, and their hashes."""

import json
import os
from collections.abc import Iterator
from pathlib import Path

from collab_utils._files import digest, digest_file, is_hidden, write_atomic
from collab_utils.study.config import read_config
from collab_utils.study.model import inside
from collab_utils.workbook.places import Run

# Notebook 01 depends on every file at the study's top level too.
_READS = {
    "01": ["sessions", "tasks", "surveys"],
    "02": ["rubrics"],
    "03": ["prompts/judge.md", "prompts/tools.md", "prompts/coverage.md", "replies/judgements", "replies/coverage"],
    "05": ["prompts/behaviours.md", "replies/behaviours"],
}


def input_hashes(step: str, run: Run) -> dict[str, str]:
    """Return a hash of each file or folder that a notebook reads. A file is hashed again only if it was touched."""
    step = max(step, "01")
    paths = [run.study / name for name in _READS.get(step, [])]
    if step == "01":
        top = [run.study] if run.study.is_file() else sorted(run.study.iterdir())
        paths += [path for path in top if path.is_file() and not is_hidden(path.name)]
        surveys = read_config(inside(run.study, "study.toml")).surveys.values()
        paths += [inside(run.study, str(survey.path)) for survey in surveys if survey.path]

    memory = run.out / "run" / "cache" / f"hashes-{step}.json"
    before, now = json.loads(memory.read_bytes()) if memory.is_file() else {}, {}

    def hash_of(path: str) -> str:
        stat = Path(path).stat()
        stamp = digest([path, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns])[:24]
        now[stamp] = before.get(stamp) or digest_file(Path(path))
        return now[stamp]

    hashes = {"settings": digest(run.overrides)} if step == "01" and run.overrides else {}
    for path in paths:
        name = path.name if path == run.study else path.relative_to(run.study).as_posix()
        if path.is_file():
            hashes[name] = hash_of(str(path))
        elif path.is_dir() and (files := {within: hash_of(file) for within, file in _files(str(path))}):
            hashes[f"{name}/"] = digest(files)
    if now != before:
        write_atomic(memory, json.dumps(now))
    return dict(sorted(hashes.items()))


def _files(folder: str, prefix: str = "") -> Iterator[tuple[str, str]]:
    for entry in os.scandir(folder):
        if is_hidden(entry.name):
            continue
        if entry.is_dir(follow_symlinks=False):
            yield from _files(entry.path, f"{prefix}{entry.name}/")
        elif entry.is_file() and os.access(entry.path, os.R_OK):
            yield prefix + entry.name, entry.path
