"""A new study folder, which appears whole and checked or not at all."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import tomli_w

from collab_utils.errors import InputError
from collab_utils.files import shown, write_atomic
from collab_utils.study import load_study
from collab_utils.study.config import FORMAT


@contextmanager
def new_study(target: Path, **settings: Any) -> Iterator[Path]:
    """Yield a draft folder that has `settings` as its study.toml, and move it to `target` if it reads as a study."""
    if target.exists() and (target.is_file() or any(target.iterdir())):
        raise InputError(f"{shown(target)} already exists, and an import overwrites nothing. Choose another --to.")
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        write_atomic(draft / "study.toml", tomli_w.dumps({"format": FORMAT, **settings}))
        yield draft
        load_study(draft)
        if target.exists():
            target.rmdir()
        draft.rename(target)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
