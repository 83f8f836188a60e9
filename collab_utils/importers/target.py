"""A new study folder, which appears whole and checked or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import tomli_w

from collab_utils._files import new_folder, write_atomic
from collab_utils.study import load_study
from collab_utils.study.config import FORMAT


@contextmanager
def new_study(target: Path, **settings: Any) -> Iterator[Path]:
    """Yield a draft folder that has `settings` as its study.toml, and move it to `target` if it reads as a study."""
    with new_folder(target) as draft:
        write_atomic(draft / "study.toml", tomli_w.dumps({"format": FORMAT, **settings}))
        yield draft
        load_study(draft)
