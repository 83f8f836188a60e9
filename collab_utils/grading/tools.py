"""What a judge with tools can do: read any part of a file, search the files, and run Python on a copy of the work."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from collab_utils._errors import explain
from collab_utils._reading import Files, Reader
from collab_utils.documents import files_in
from collab_utils.grading import sandbox
from collab_utils.grading.answers import plain_schema

PAGE = 8_000  # characters that one use of a tool returns
PYTHON = "run_python"
_MATCHES = 30
_AROUND = 100


class _Read(BaseModel):
    """Read a file as text, a page at a time. Office files and PDFs are converted."""

    file: str = Field(description="Its name in the list of files")
    start: int = Field(0, description="The character to start from, 0 for the first")


class _Search(BaseModel):
    """Find a word, number or phrase in all the files, whatever its case. Returns each place, with what is around it."""

    text: str


class _Python(BaseModel):
    """Run Python in a folder with a copy of the work's files, and return what it prints. It has pandas and openpyxl,
    and no network. Nothing is kept from one run to the next."""

    code: str


_TOOLS: dict[str, type[BaseModel]] = {"read_file": _Read, "search_files": _Search, PYTHON: _Python}


def definition(name: str) -> dict[str, Any]:
    """Describe a tool as litellm takes it."""
    schema = json.loads(plain_schema(_TOOLS[name]))
    description = " ".join(schema.pop("description").split())
    described = {"name": name, "description": description, "parameters": {"type": "object"} | schema}
    return {"type": "function", "function": described}


def offered(*, python: bool) -> list[str]:
    return [name for name in _TOOLS if python or name != PYTHON]


@dataclass(frozen=True)
class Toolbox:
    """One piece of work. The references can be read and searched, but are kept from the code that a stranger wrote."""

    work: Files
    references: Files | None
    reader: Reader
    page: int  # characters

    def listing(self) -> str:
        return "\n".join(f"{name} ({len(self._text(file)):,} characters)" for name, file in self._files().items())

    def use(self, name: str, arguments: str, allowed: list[str]) -> str:
        """Return a tool's result. A call that makes no sense is answered with what was wrong, for the judge to mend."""
        if name not in allowed:
            return f"There is no tool {name}. There are {', '.join(allowed)}."
        try:
            match _TOOLS[name].model_validate(json.loads(arguments, strict=False)):
                case _Read(file=file, start=start):
                    return self._read(file, max(0, start))
                case _Search(text=text):
                    return self._search(text)
                case _Python(code=code):
                    return sandbox.run(code, _paths(self.work), self.page) or "[It printed nothing.]"
        except ValidationError as error:
            return f"The arguments are wrong: {explain(error)}"
        except (ValueError, RecursionError):
            pass
        return "The arguments are not a JSON object."

    def _files(self) -> dict[str, Files]:
        """Each file by itself, so that no text can pass for another file's. The slash tells it from a folder of one."""
        folders = {"": self.work, "[reference] ": self.references}
        return {
            f"{label}{name}": Files(path, ((f"/{name}", hash),))
            for label, files in folders.items()
            if files
            for (name, hash), path in zip(files.hashes, _paths(files).values(), strict=False)
        }

    def _text(self, file: Files) -> str:
        document = self.reader.document(file)
        return document.text + "".join(f"\nNot shown: {warning}" for warning in document.warnings)

    def _read(self, name: str, start: int) -> str:
        files = self._files()
        if not (file := files.get(name) or files.get(f"[reference] {name}")):
            return f"There is no file {name}. Give its name as the list of files does."
        text = self._text(file)
        end = min(len(text), start + self.page)
        return f"[Characters {min(start, end)} to {end} of {len(text)}]\n{text[start:end]}"

    def _search(self, wanted: str) -> str:
        """Search for the literal text, since a judge's regular expression could run for ever."""
        places = []
        count = 0
        pattern = re.compile(re.escape(wanted), re.IGNORECASE)
        for name, file in self._files().items() if wanted else ():
            for found in pattern.finditer(text := self._text(file)):
                if (count := count + 1) <= _MATCHES:
                    around = text[max(0, found.start() - _AROUND) : found.end() + _AROUND]
                    places.append(f"{name}, character {found.start()}: {' '.join(around.split())}")
        return "\n".join([f"[Places found: {count}]", *places])[: self.page]


def _paths(files: Files) -> dict[str, Path]:
    return {path.relative_to(files.folder).as_posix(): path for path in files_in(files.folder)}
