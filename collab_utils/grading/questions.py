"""A question for an LLM: what it is shown, what it must answer, and the key under which the reply is stored."""

import itertools
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib import resources
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, FiniteFloat, ValidationError

from collab_utils._errors import explain
from collab_utils._files import digest, write_atomic
from collab_utils._former_keys import StoredForms, variants
from collab_utils._reading import Files
from collab_utils._text import decode
from collab_utils.documents import Picture
from collab_utils.grading.answers import InvalidReply, json_object, plain_schema
from collab_utils.grading.tools import Toolbox
from collab_utils.study import Study
from collab_utils.study.config import ModelSpec

KEY_VERSION = 1
T = TypeVar("T")


class CannotAsk(Exception):
    """Its arguments are a status, which is "missing", "unreadable" or "retired", and the reason."""


class Strict(BaseModel):
    """Part of a reply. Nothing is coerced: "8" and true are not points."""

    model_config = ConfigDict(extra="forbid", strict=True)


class Points(Strict):
    reason: str
    points: FiniteFloat


class YesNo(Strict):
    reason: str
    result: Annotated[Literal["yes", "no"], BeforeValidator(lambda said: str(said).lower())]


@dataclass(frozen=True)
class Material:
    """The text that a question puts before the model, and warnings of what that leaves out."""

    text: str
    pictures: Sequence[Picture] = ()
    warnings: Sequence[str] = ()
    length: int = 0  # characters of the user's own material, before any shortening

    @property
    def digest(self) -> str:
        return digest([self.text, [picture.label for picture in self.pictures]])


@dataclass(frozen=True)
class Question:
    """`material` reads the files, and so is called only when a reply is missing or may be out of date."""

    kind: str  # the folder under replies/
    model: ModelSpec
    instructions: str
    inputs: Mapping[str, Any]  # all else that the user controls: prompts, criteria, the names and hashes of files
    material: Callable[[], Material]
    request: str  # comes after the material, so that a server can reuse what several questions share
    fields: Mapping[str, Any]  # the reply's properties, each with a Strict model
    files: Files | None = None  # the documents that `material` reads, so that many can be read at once
    check: Callable[[dict[str, Any]], None] = lambda answer: None
    sessions: list[str] = field(default_factory=list)  # whose work or log it is about
    toolbox: Toolbox | None = None
    halves: Callable[[], list["Question"]] = list  # the same question in two parts, if it has more than one item
    forms: Mapping[str, Iterable[Any]] = field(default_factory=dict)  # of some `inputs`: see `_former_keys`

    @property
    def file_hashes(self) -> list[str]:
        if self.files:
            return [hash for _, hash in self.files.hashes]
        return [self.inputs["log"]] if "log" in self.inputs else []

    @cached_property
    def key(self) -> str:
        """A hash of what the user controls, and of nothing that an upgrade or a moved folder would change."""
        return self._key(self.instructions, self.inputs)

    def keys(self, stored: StoredForms | None = None) -> Iterator[str]:
        """Yield the key, and then those that earlier releases may have given the same question."""
        yield self.key
        yield from itertools.starmap(self._key, variants(self.instructions, self.inputs, self.forms))
        if stored and self.files:
            forms = {**self.forms, "files": stored.of(self.files.hashes, self.files.listed)}
            yield from itertools.starmap(self._key, variants(self.instructions, self.inputs, forms))

    def _key(self, instructions: str, inputs: Mapping[str, Any]) -> str:
        model = self.model
        settings = {name: float(v) if isinstance(v, int) else v for name, v in model.settings.items()}
        turned_on = model.model_dump(include={"images", "max_chars", "per_criterion"}, exclude_defaults=True)
        return digest([KEY_VERSION, self.kind, model.model, settings | turned_on, instructions, inputs])

    @property
    def schema(self) -> dict[str, Any]:
        """The reply's JSON schema, kept to what every provider takes: no references, no bounds, all required."""
        properties = {name: json.loads(plain_schema(form)) for name, form in self.fields.items()}
        return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}

    def parse(self, reply: str) -> list[Any]:
        """Return the values of the reply's fields, if all of them are valid."""
        found = json_object(reply)
        if missing := [name for name in self.fields if name not in found]:
            raise InvalidReply(f"the reply leaves out {', '.join(missing)}")
        if extra := [name for name in found if name not in self.fields]:
            raise InvalidReply(f"the reply has {', '.join(extra)}, which was not asked for")
        answer = {}
        for name, form in self.fields.items():
            try:
                answer[name] = form.model_validate(found[name])
            except ValidationError as error:
                raise InvalidReply(f"in {name}, {explain(error).splitlines()[0].rstrip('.')}") from None
        self.check(answer)
        return list(answer.values())


def in_calls(model: ModelSpec, items: Sequence[T], ask: Callable[[Sequence[T]], Question]) -> list[Question]:
    """Return one question about all the items, or one about each if the model takes them `per_criterion`."""

    def about(some: Sequence[T]) -> Question:
        middle = len(some) // 2
        return replace(ask(some), halves=lambda: [about(some[:middle]), about(some[middle:])] if middle else [])

    return [about([item]) for item in items] if model.per_criterion else [about(items)]


def fence(name: str, text: str) -> str:
    """Mark off text that is data. The tag holds the text's own hash, so the text cannot contain its closing tag."""
    tag = f"{name}-{digest(text)[:8]}"
    return f"<{tag}>\n{text}\n</{tag}>"


def shorten(text: str, limit: int | None) -> tuple[str, list[str]]:
    """Keep the start and the end of a text that is over a model's `max_chars`, and say so to it and to the user."""
    if limit is None or len(text) <= limit:
        return text, []
    cut = len(text) - limit
    half = limit // 2
    kept = f"{text[: limit - half]}\n\n[{cut:,} characters left out here]\n\n{text[-half:]}"
    return kept, [f"shortened to max_chars: the middle {cut:,} of {len(text):,} characters were not seen"]


def instructions(study: Study, name: str) -> str:
    """Return the study's own copy of one of our prompts, making it if absent. An upgrade thus changes no key."""
    path = study.file("prompts", f"{name}.md")
    if not path.is_file():
        write_atomic(path, resources.files(__package__).joinpath("prompts", path.name).read_bytes())
    return decode(path.read_bytes()).strip()


def task_prompt(study: Study, task_id: str) -> str:
    """Return what a task asked for, or nothing if the study lacks it."""
    folder = study.task_folder(task_id).name
    for name in ("prompt.md", "prompt.txt"):
        if (path := study.file("tasks", folder, name)).is_file():
            return decode(path.read_bytes()).strip()
    return ""


def references(study: Study, task_id: str) -> Files:
    return Files.of(study.file("tasks", study.task_folder(task_id).name, "references"))


def yes_no_request(heading: str, items: Mapping[str, str]) -> str:
    """Ask for a reason and a yes or no about each named item."""
    form = '{"<its name>": {"reason": "...", "result": "yes" or "no"}}'
    listed = "\n".join(f"{name}: {text}" for name, text in items.items())
    return f"Answer for each item below in this form: {form}\n\n# {heading}\n\n{listed}"
