"""The JSON that a model writes: the schema that it is given, and the way from the text of its reply to an object.

Prose is never searched for an object, and a fragment is never repaired.
"""

import contextlib
import functools
import json
import re
from typing import Any

from pydantic import BaseModel

# Some servers leave a model's thinking in front of its answer. Its opening mark may be missing, since many chat
# templates write that themselves, so only the end is looked for.
_END_OF_THINKING = re.compile(
    r"""[<\[◁] \|? (?:/|end_(?:of_)?) [\w:]*? (?:think|thought|reason|analysis|scratchpad|reflection) \w* \|? [>\]▷]
      | <\|channel\|>final .{0,40}? <\|message\|>
      | <channel\|>
      | \[BEGIN\ FINAL\ RESPONSE\]
      | ^Here\ is\ my\ response:
      | \A```(?:think|thought|reason)\w*\n (?s:.*?) \n```""",
    re.IGNORECASE | re.VERBOSE | re.MULTILINE,
)
_TAG = r"(?:<[\w/|]+>|\[END FINAL RESPONSE\])"
_BETWEEN_TAGS = re.compile(rf"(?:{_TAG}\s*)*(.*?)(?:{_TAG}\s*){{0,3}}", re.DOTALL)  # such as <response> and its end


class InvalidReply(Exception):
    """A reply that is not, as a whole, an answer to its question."""


@functools.cache
def plain_schema(form: type[BaseModel]) -> str:
    """Return a JSON schema that every provider takes. It is text, since litellm edits what it is given."""
    schema = form.model_json_schema()
    definitions = schema.pop("$defs", {})

    def plain(part: Any) -> Any:
        if not isinstance(part, dict):
            return part
        if "$ref" in part:
            return plain(definitions[part["$ref"].removeprefix("#/$defs/")])
        return {key: plain(value) for key, value in part.items() if key not in ("title", "default")}

    return json.dumps(plain(schema))


def json_object(reply: str) -> dict[str, Any]:
    """Return the object that is the whole reply, or all of it after the thinking. Either part may quote a mark."""
    text = reply.strip()
    for end in _END_OF_THINKING.finditer(reply):
        with contextlib.suppress(InvalidReply):
            return _whole(text)
        text = reply[end.end() :].strip()
        text = bare[1].strip() if (bare := _BETWEEN_TAGS.fullmatch(text)) else text
    return _whole(text)


def _whole(text: str) -> dict[str, Any]:
    def once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(found := dict(pairs)) < len(pairs):
            raise InvalidReply("the reply gives one field twice")
        return found

    if fenced := re.fullmatch(r"```(?i:json)?(.*?)(?:```)?", text, re.DOTALL):
        text = fenced[1].strip()
    if not text.startswith("{"):
        raise InvalidReply(f"the reply is not a JSON object: {text[:80]!r}" if text else "the reply is empty")
    try:
        found = json.loads(text, object_pairs_hook=once_each, strict=False)
        # Half of an escaped emoji is valid JSON, and no text that could be written to a file.
        return json.loads(json.dumps(found, ensure_ascii=False).encode(errors="replace"))
    except json.JSONDecodeError as error:
        is_cut_off = error.msg != "Extra data" and (error.pos >= len(text) - 8 or "Unterm" in error.msg)
        raise InvalidReply("the reply is cut off" if is_cut_off else "the reply is not valid JSON") from None
    except (ValueError, RecursionError):  # a number that is too long, or nesting that is too deep
        raise InvalidReply("the reply is not valid JSON") from None
