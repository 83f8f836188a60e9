"""What calls cost, and a budget that calls in flight cannot overrun."""

import asyncio
import functools
import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from collab_utils._errors import InputError
from collab_utils.documents import Picture
from collab_utils.grading import tokens
from collab_utils.study.config import ModelSpec

REPLY_CAP = 16_000  # tokens. Under a budget every reply needs a limit; reasoning counts towards it.
_CACHE_WRITE = 1.25  # times the price of input, where the list does not say


class Usage(NamedTuple):
    """One call's tokens. Those read from a cache and those written to it are part of `input`."""

    input: int
    output: int
    cached: int = 0
    written: int = 0


@functools.cache
def _price_list() -> dict[str, dict[str, Any]]:
    path = tokens.shipped("model_prices_and_context_window_backup.json")
    return json.loads(path.read_bytes()) if path.is_file() else {}


def listing(model: ModelSpec) -> dict[str, Any]:
    """Return what litellm's list says of a model."""
    provider, _, name = model.model.partition("/")
    unprefixed = _price_list().get(re.sub("^(responses|converse|invoke)/", "", name), {})  # routes, not models
    same_provider = unprefixed.get("litellm_provider", "").startswith(provider)
    return _price_list().get(model.model) or (unprefixed if same_provider else {})


def caches_by_mark(model: ModelSpec) -> bool:
    """Say whether a model understands a mark at the end of what is to be cached. Others cache by themselves."""
    sells_writes = bool(listing(model).get("cache_creation_input_token_cost"))
    is_nova = model.provider == "bedrock" and "nova" in model.model
    return model.provider == "anthropic" or takes_cache_mode(model) or (sells_writes and (model.is_claude or is_nova))


def takes_cache_mode(model: ModelSpec) -> bool:
    """OpenAI's newer models charge for writing each whole prompt to the cache, unless told to heed marks alone."""
    mark = "cache_creation_input_token_cost" if model.provider == "azure" else "supports_prompt_cache_breakpoint"
    return model.provider in ("", "openai", "azure") and bool(listing(model).get(mark))


def at_tier(model: ModelSpec, tier: str | None) -> ModelSpec:
    """Return the model as it is billed. A call that asked for flex may be served, and charged, as any other."""
    return model.model_copy(update={"flex": tier == "flex"})


def price(model: ModelSpec, input_tokens: int = 0) -> list[float]:
    """Return the dollars for a token of input, of output, read from a cache and written to it. Empty if unknown.

    Some models charge more once a prompt is long. A study's own price cannot undercut the listed one.
    """
    listed = listing(model)
    if model.flex:
        listed = listed | {name.removesuffix("_flex"): rate for name, rate in listed.items() if name.endswith("_flex")}

    def rate(name: str) -> float:
        tiers = (re.fullmatch(rf"{name}_above_(\d+)k_tokens", key) for key in listed if key.startswith(name))
        higher = (listed[tier[0]] for tier in tiers if tier and input_tokens > 1000 * int(tier[1]))
        return max([listed[name], *higher]) if name in listed else 0

    prompt = rate("input_cost_per_token")
    reply = rate("output_cost_per_token")
    read_factor = rate("cache_read_input_token_cost") / prompt if prompt else 0
    write_factor = rate("cache_creation_input_token_cost") / prompt if prompt else 0
    if model.price:
        prompt = max(model.price.input / 1e6, 0 if model.api_base else prompt)
        reply = max(model.price.output / 1e6, 0 if model.api_base else reply)
    elif not listed.keys() >= {"input_cost_per_token", "output_cost_per_token"}:
        return []
    return [prompt, reply, prompt * (read_factor or 1), prompt * (write_factor or _CACHE_WRITE)]


def cost_of(model: ModelSpec, usage: Usage | None) -> float | None:
    """Return one call's cost at list price."""
    if usage is None or not (rates := price(model, usage.input)):
        return None
    counts = (max(0, usage.input - usage.cached - usage.written), *usage[1:])
    return sum(count * rate for count, rate in zip(counts, rates, strict=True))


def saving(model: ModelSpec, usage: Usage | None) -> float | None:
    """Return how much less a call cost than it would have with no cache. A write makes that negative."""
    if usage is None or not (usage.cached or usage.written):
        return 0.0
    plain = cost_of(model, Usage(usage.input, usage.output))
    paid = cost_of(model, usage)
    return None if plain is None or paid is None else plain - paid


def total(costs: Sequence[float | None]) -> float | None:
    """Add up costs. With one unknown, so is the sum."""
    return None if None in costs else sum(filter(None, costs))


def reply_cap(model: ModelSpec) -> int:
    return int(model.settings.get("max_tokens") or min(REPLY_CAP, listing(model).get("max_output_tokens") or REPLY_CAP))


def worst_cost(model: ModelSpec, text: str, pictures: Sequence[Picture], thinking: int = 0) -> float:
    """Return the most that a call can cost: a token for every byte, all written to a cache, and the longest reply."""
    read = len(text.encode(errors="replace")) + 1_000 + thinking
    read += sum(tokens.at_most(picture, model.model) for picture in pictures)
    return max(cost_of(at_tier(model, None), Usage(read, reply_cap(model), 0, written)) or 0.0 for written in (0, read))


def dollars(amount: float | None) -> str:
    """Write a cost. An unknown one is not $0.00, and nor is a small one."""
    if amount is None or amount != amount:
        return "unknown"
    if amount < 0:
        return f"−{dollars(-amount)}" if amount <= -0.005 else "$0.00"
    return "under $0.01" if 0 < amount < 0.005 else f"${amount:,.2f}"


class Budget:
    """Each call reserves the most that it could cost, and settles for what it did cost."""

    def __init__(self, limit: float | None) -> None:
        self.limit = limit
        self.spent = 0.0
        self._held: list[float] = []
        self._settled = asyncio.Event()

    def cap(self, model: ModelSpec) -> int | None:
        """Return the limit that the budget puts on a reply, where the study gives none."""
        return None if self.limit is None or "max_tokens" in model.settings else reply_cap(model)

    def require_price(self, model: ModelSpec) -> None:
        if self.limit is not None and not price(model):
            raise InputError(
                f"{model.model} has no known price, so BUDGET cannot be kept. Nothing was sent.\nIn study.toml "
                "give it price = { input = 1.25, output = 10 }, in dollars a million tokens (0 for a local model)."
            )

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
