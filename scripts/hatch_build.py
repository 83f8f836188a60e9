"""Hatch's build hook: package the notebooks with no outputs but the example's.

A clone that has been worked in has notebooks that were saved with its user's study in them.
"""

import runpy
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class CleanNotebooks(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._copies = tempfile.TemporaryDirectory()
        if version == "editable":  # which uses the clone's own notebooks
            return
        root = Path(self.root)
        clean = runpy.run_path(str(root / "collab_utils/_privacy/git/output_filter.py"))["clean"]
        for path in root.glob("notebooks/*.ipynb"):
            copy = Path(self._copies.name, path.name)
            copy.write_bytes(clean(path.read_bytes()))
            build_data["force_include"][str(copy)] = f"notebooks/{path.name}"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._copies.cleanup()
