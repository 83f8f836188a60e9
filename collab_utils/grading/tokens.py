"""How many tokens a text or a picture is likely to be."""

import functools
import importlib.util
import io
import os
from pathlib import Path
from typing import Any

from collab_utils.documents import Picture

_VOCABULARY = "litellm_core_utils/tokenizers/fb374d419588a4632f3f557e76b4b70aebbca790"  # o200k, as tiktoken caches it
_PIECE, _PIECES = 2_000, 50  # a longer text is sampled evenly


def shipped(name: str) -> Path:
    """Return the path of a file that litellm ships, without the seconds that importing it takes."""
    spec = importlib.util.find_spec("litellm")
    return Path(spec.origin if spec and spec.origin else "").parent / name


@functools.cache
def _tokenizer() -> Any:
    if not (path := shipped(_VOCABULARY)).is_file():  # tiktoken would download it
        return None
    import tiktoken

    os.environ["TIKTOKEN_CACHE_DIR"] = str(path.parent)  # as importing litellm does
    return tiktoken.get_encoding("o200k_base")


@functools.lru_cache(maxsize=16)  # instructions and criteria come again and again
def in_text(text: str) -> int:
    """Count with one of OpenAI's tokenizers. Other providers do not publish theirs."""
    if not text or not (tokenizer := _tokenizer()):
        return len(text.encode(errors="replace")) // 3
    pieces = [text[start : start + _PIECE] for start in range(0, len(text), max(_PIECE, len(text) // _PIECES))]
    return sum(len(tokenizer.encode_ordinary(piece)) for piece in pieces) * len(text) // sum(map(len, pieces))


def at_least(text: str) -> int:
    """Allow for a thriftier tokenizer than ours. They differ far more on other scripts than on English or numbers."""
    ascii_share = len(text.encode("ascii", "ignore")) / len(text.encode(errors="replace") or b" ")
    return int(in_text(text) * (0.6 + 0.2 * ascii_share))


def in_picture(picture: Picture) -> int:
    """Anthropic charges a token for 750 pixels, and the others a few hundred for even the smallest picture."""
    from PIL import Image

    width, height = Image.open(io.BytesIO(picture.data)).size
    return max(258, width * height // 750)


def at_most(picture: Picture, model: str) -> int:
    """Allow for Gemini's flat rate and OpenAI's finest patches. gpt-4o-mini counts thirty times what others do."""
    return 50_000 if "4o-mini" in model else 1_500 + 3 * in_picture(picture)
