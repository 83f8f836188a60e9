"""A results folder. Its manifest says which notebook wrote each file, from what inputs and with what parameters."""

import functools
import json
import shutil
from importlib import metadata
from pathlib import Path
from typing import Any

import pandas as pd

from collab_utils._errors import InputError
from collab_utils._files import as_json, is_litter, relative, shown, write_atomic
from collab_utils.study.model import study_name

_PACKAGES = ("collabskill-workbook", "litellm", "matplotlib", "numpy", "pandas", "scipy", "statsmodels")


class Results:
    """Only files that the manifest lists are ever replaced or removed."""

    def __init__(self, folder: Path, study: Path) -> None:
        self.folder, self.study = folder, study
        self.scratch = folder / "run"
        self.steps: dict[str, dict[str, Any]] = self._read_steps()

    def _read_steps(self) -> dict[str, dict[str, Any]]:
        """Return what earlier runs recorded, or refuse a folder that is not this study's."""
        folder, remedy = self.folder, "Name a new or empty folder with --out (OUT= for make)."
        if folder.is_file():
            raise InputError(f"{shown(folder)} is a file. {remedy}")
        try:
            manifest = json.loads((folder / "manifest.json").read_bytes())
            name, steps = manifest["study"], manifest["notebooks"]
        except (OSError, ValueError, LookupError, TypeError):
            if others := sorted(path.name for path in folder.glob("*") if not is_litter(path.name)):
                raise InputError(
                    f"{shown(folder)} holds files that no run wrote, such as {others[0]}. {remedy}"
                ) from None
            return {}
        # Two studies may share a name. The note is relative, so a project that is moved or copied whole still fits.
        note = self.scratch / "study.txt"
        source = (folder / note.read_text(encoding="utf-8")).resolve() if note.is_file() else self.study
        if name != study_name(self.study) or (source != self.study and source.exists()):
            other = shown(source) if source != self.study else name
            raise InputError(f"{shown(folder)} holds the results of another study, {other}. {remedy}")
        return steps

    def save(self) -> None:
        manifest = {"study": study_name(self.study), "packages": _versions(), "notebooks": self.steps}
        write_atomic(self.folder / "manifest.json", as_json(manifest))
        write_atomic(self.scratch / "study.txt", relative(self.study, self.folder))

    def clear_from(self, first: str) -> None:
        """Remove what this notebook and the later ones wrote, so that old results never pass for new ones."""
        for step in [step for step in self.steps if step >= first]:
            self.steps[step]["finished"] = False
        self.save()
        for step in [step for step in self.steps if step >= first]:
            for name in self.steps.pop(step)["outputs"]:
                if (path := self.folder / name).resolve().is_relative_to(self.folder.resolve()):
                    path.unlink(missing_ok=True)
        for path in self.scratch.glob("[0-9][0-9]"):
            if path.name >= first:
                shutil.rmtree(path)
        self.save()

    def handed_over(self, name: str) -> pd.DataFrame:
        """Return the table that a notebook last kept under this name, or an empty one."""
        paths = sorted(self.scratch.glob(f"[0-9][0-9]/{name}.parquet"))
        return pd.read_parquet(paths[-1]) if paths else pd.DataFrame()

    def claim(self, step: str, *names: str) -> list[Path]:
        """List files as a notebook's, before they are written, and return their paths."""
        listed = self.steps[step]["outputs"]
        for name in names:
            if name not in listed and (self.folder / name).exists():
                raise InputError(
                    f"{shown(self.folder / name)} exists, and this notebook did not write it. Move it away."
                )
        listed += [name for name in names if name not in listed]
        self.save()
        return [self.folder / name for name in names]


@functools.cache
def _versions() -> dict[str, str]:
    return {name: metadata.version(name) for name in _PACKAGES}
