"""Values out of JSON that may hold anything.

Logs have no fixed schema and get damaged, so a value of the wrong type reads as absent. The formats take every
value through these functions and need no error handling of their own. Most take a path of keys:
`string(record, "agent", "name")` is `record["agent"]["name"]`, if that is there and is a string.
"""

import json
import re
from datetime import UTC, datetime
from typing import Any

Record = dict[str, Any]


def dig(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def mapping(holder: object, *path: str) -> Record:
    return value if isinstance(value := dig(holder, *path), dict) else {}


def mappings(holder: object, *path: str) -> list[Record]:
    items = dig(holder, *path)
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def string(holder: object, *path: str) -> str:
    return value if isinstance(value := dig(holder, *path), str) else ""


def identifier(holder: object, *path: str) -> str:
    return str(value) if isinstance(value := dig(holder, *path), str | int) else ""


def total(record: Record, *keys: str) -> int | None:
    """Return the sum of the counts under `keys`, or None if there is none."""
    numbers = (float(v) if isinstance(v, str) and v.isdecimal() else v for v in map(record.get, keys))
    counts = [number for number in numbers if isinstance(number, int | float) and 0 <= number < 1e15]
    return int(sum(counts)) if counts else None


def seconds(holder: object, *path: str) -> float | None:
    """Return Unix seconds from an ISO time (UTC unless it says otherwise), or from Unix seconds or milliseconds."""
    if isinstance(value := dig(holder, *path), str):
        try:
            if not value.replace(".", "", 1).isdigit():
                time = datetime.fromisoformat(value)
                return time.replace(tzinfo=time.tzinfo or UTC).timestamp()
            value = float(value)
        except ValueError:
            return None
    if isinstance(value, int | float) and 0 < value < 1e14:
        return value / 1000 if value > 1e11 else float(value)  # 1e11 seconds is the year 5138
    return None


def blocks(holder: object, *path: str) -> list[Record]:
    """Return a message's content as a list of blocks, whether it came as a string, one block or a list of either."""
    content = dig(holder, *path)
    items = content if isinstance(content, list) else [content]
    return [{"type": "text", "text": i} if isinstance(i, str) else i for i in items if isinstance(i, str | dict)]


def texts(content: object) -> list[str]:
    """Return the texts that a reader of the message saw, which leaves out the model's thoughts."""
    return [block["text"] for block in blocks(content) if string(block, "text") and not block.get("thought")]


def text_of(holder: object, *path: str) -> str:
    return "\n".join(texts(dig(holder, *path))).strip()


def parsed(value: object) -> Record:
    """Return the object that a string of JSON holds, as tools' arguments and results are often stored."""
    try:
        return mapping(json.loads(value) if isinstance(value, str) else value)
    except (ValueError, RecursionError):
        return {}


def leaves(value: object) -> list[str]:
    """Return every string in a value, in order, however deep it lies."""
    found, pending = [], [value]
    while pending:
        if isinstance(item := pending.pop(), str):
            found.append(item)
        elif isinstance(item, dict | list):
            pending += reversed(item.values() if isinstance(item, dict) else item)
    return found


def is_element(text: str, name: str) -> bool:
    """Say whether a text opens and closes with tags whose name fits a pattern. Programs wrap their own messages so."""
    return re.fullmatch(rf"<(?:{name})[ >].*</(?:{name})>", text.strip(), re.DOTALL) is not None


def has_media(content: object) -> bool:
    """Return whether a message holds an image, a recording or a file."""
    kinds = ("image", "audio", "file", "document")
    return any(
        "inlineData" in block or "fileData" in block or any(kind in string(block, "type") for kind in kinds)
        for block in blocks(content)
    )
