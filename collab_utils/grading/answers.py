"""From the text of a reply to its JSON object. Prose is never searched for one, and a fragment is never repaired."""

import contextlib
import json
import re
from typing import Any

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


class InvalidReply(ValueError):
    """A reply that is not, as a whole, an answer to its question."""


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
    except InvalidReply:
        raise
    except (ValueError, RecursionError) as error:
        ran_out = isinstance(error, json.JSONDecodeError) and (error.pos >= len(text) - 8 or "Unterm" in error.msg)
        whole = isinstance(error, json.JSONDecodeError) and error.msg == "Extra data"
        raise InvalidReply("the reply is cut off" if ran_out and not whole else "the reply is not valid JSON") from None
