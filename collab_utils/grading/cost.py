"""What calls cost, and a budget that calls in flight cannot overrun."""

import asyncio
import functools
import importlib.util
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from collab_utils.grading.questions import Material, Question
from collab_utils.study.config import ModelSpec

REPLY_CAP = 16_000  # tokens. Under a budget every reply needs a limit; reasoning counts towards it.
_PICTURE, _PICTURE_AT_MOST = 1_500, 50_000  # tokens; a few models charge thirty times what most do


@functools.cache
def _price_list() -> dict[str, dict[str, Any]]:
    """Read the list that litellm ships, without the seconds that importing it takes."""
    spec = importlib.util.find_spec("litellm")
    path = Path(spec.origin if spec and spec.origin else "").parent / "model_prices_and_context_window_backup.json"
    return json.loads(path.read_bytes()) if path.is_file() else {}


def _listing(model: ModelSpec) -> dict[str, Any]:
    provider, _, name = model.model.partition("/")
    unprefixed = _price_list().get(name, {})
    same_provider = unprefixed.get("litellm_provider", "").startswith(provider)
    return _price_list().get(model.model) or (unprefixed if same_provider else {})


def price(model: ModelSpec, input_tokens: int = 0) -> tuple[float, float] | None:
    """Return the dollars for a token read and a token written, or None where unknown.

    Some models charge more for both once a prompt is long. A study's own price cannot undercut the listed one.
    """
    own = (model.price.input / 1e6, model.price.output / 1e6) if model.price else None
    listing, names = _listing(model), ("input_cost_per_token", "output_cost_per_token")
    if (own and model.api_base) or not all(name in listing for name in names):
        return own

    def rate(name: str, floor: float) -> float:
        tiers = (re.fullmatch(rf"{name}_above_(\d+)k_tokens", key) for key in listing)
        return max(floor, listing[name], *(listing[t[0]] for t in tiers if t and input_tokens > 1000 * int(t[1])))

    floors = own or (0.0, 0.0)
    return rate(names[0], floors[0]), rate(names[1], floors[1])


def cost_of(model: ModelSpec, input_tokens: int | None, output_tokens: int | None) -> float | None:
    """Return one call's cost at list price, before any discount for cached input."""
    if input_tokens is None or output_tokens is None or (rates := price(model, input_tokens)) is None:
        return None
    return input_tokens * rates[0] + output_tokens * rates[1]


def total(costs: Sequence[float | None]) -> float | None:
    """Add up costs. With one unknown, so is the sum."""
    return None if None in costs else sum(filter(None, costs))


def reply_cap(model: ModelSpec) -> int:
    return int(
        model.settings.get("max_tokens") or min(REPLY_CAP, _listing(model).get("max_output_tokens") or REPLY_CAP)
    )


def likely_tokens(question: Question, material: Material) -> tuple[int, int]:
    """Guess a call's tokens read and written: four characters a token, and a short paragraph for each answer."""
    read = len(question.instructions + material.text + question.request) // 4 + _PICTURE * len(material.pictures)
    return read, min(reply_cap(question.model), (300 if question.kind == "rubrics" else 100) * len(question.fields))


def worst_cost(question: Question, material: Material, extra: str) -> float:
    """Return the most that a call can cost. No tokenizer makes more tokens than there are bytes."""
    text = question.instructions + material.text + question.request + extra + json.dumps(question.schema)
    read = len(text.encode(errors="replace")) + 1_000 + _PICTURE_AT_MOST * len(material.pictures)
    return cost_of(question.model, read, reply_cap(question.model)) or 0.0


def dollars(amount: float | None) -> str:
    """Write a cost. An unknown one is not $0.00, and nor is a small one."""
    if amount is None or amount != amount:
        return "unknown"
    return "under $0.01" if 0 < amount < 0.005 else f"${amount:,.2f}"


@dataclass
class Budget:
    """Each call reserves the most that it could cost, and settles for what it did cost."""

    limit: float | None
    spent: float = 0.0

    def __post_init__(self) -> None:
        self._held: list[float] = []
        self._settled = asyncio.Event()

    async def reserve(self, amount: float) -> bool:
        """Wait for room. False means that there is none even with nothing else in flight."""
        while self.limit is not None and self.spent + sum(self._held) + amount > self.limit:
            if not self._held:
                return False
            self._settled.clear()
            await self._settled.wait()
        self._held.append(amount)
        return True

    def settle(self, reserved: float, cost: float | None) -> None:
        """A call of unknown cost, such as one that timed out, is charged all that it reserved."""
        self._held.remove(reserved)
        self.spent += reserved if cost is None else cost
        self._settled.set()
