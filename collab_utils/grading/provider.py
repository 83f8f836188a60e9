"""One call through litellm: where it goes, and what comes back. No other module imports litellm.

A study may come from a stranger, so an address that only the study names never gets a provider's key.
"""

import base64
import copy
import functools
import gc
import json
import os
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import urlsplit

from collab_utils._errors import InputError
from collab_utils.grading import cost, faults, tokens
from collab_utils.grading.questions import Material
from collab_utils.study.config import ModelSpec

_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")
_KEY_IS_ONLY_SECRET = ("openai", "hosted_vllm", "llamafile", "lm_studio", "ollama", "ollama_chat")
_SMALLEST_WINDOW = 1_000  # tokens. No server keeps fewer of a prompt
FLEX_TIMEOUT_S = 900  # the flex tier answers when it has room

Message = dict[str, Any]


@dataclass(frozen=True)
class Request:
    """What one call sends. It has a schema or tools, since Gemini refuses both together."""

    instructions: str
    material: Material
    question: str
    schema: dict[str, Any] | None = None
    tools: Sequence[dict[str, Any]] = ()
    exchange: Sequence[Message] = ()  # what the model and its tools have said since
    thinking: int = 0  # tokens that it wrote there, which the provider may read again unseen
    shared: bool = False  # other calls start with the same instructions and material
    goes_on: bool = False  # the next call may start with all of this one
    avoided: frozenset[str] = frozenset()  # fields that this server has refused, and that we can do without

    def with_schema_in_words(self) -> "Request":
        """Return the same request for a model that takes no schema. Code checks every reply anyway."""
        form = f"Answer with one JSON object that fits this schema:\n{json.dumps(self.schema)}"
        return replace(self, question=f"{self.question}\n\n{form}", schema=None)

    @property
    def text(self) -> str:
        rest = json.dumps([self.schema, self.tools, self.exchange], ensure_ascii=False)
        return self.instructions + self.material.text + self.question + rest

    def count_tokens(self, count: Callable[[str], int]) -> int:
        """Count the text that every server puts before the model. Not all do so with a schema or with thinking."""
        said = [turn.get("content") or "" for turn in self.exchange]
        return sum(map(count, [self.instructions, self.material.text, self.question, *said]))


@dataclass(frozen=True)
class Completion:
    text: str
    finish_reason: str | None
    model: str | None
    usage: cost.Usage | None
    refusal: str | None  # why the model or its provider declined, in their words
    message: Message  # as the next call of an exchange must repeat it
    tier: str | None  # at which it was served


def _users_own_address(model: ModelSpec) -> str:
    """Return the address that the user set in litellm's environment variables for this model's provider, if any."""
    prefix = (model.provider or "openai").removesuffix("_chat").upper()
    return os.environ.get(f"{prefix}_BASE_URL") or os.environ.get(f"{prefix}_API_BASE", "")


def destination(model: ModelSpec) -> str:
    """Say where this model's calls would go."""
    if address := model.api_base or _users_own_address(model):
        return address.rpartition("@")[2]
    return f"{model.provider}'s API" if model.provider else "the API that litellm picks for this name"


def connection(model: ModelSpec) -> dict[str, str]:
    """Return litellm's arguments for reaching a model, or refuse an address that the user has not approved."""
    if model.api_base is None:
        return {}
    try:
        url = urlsplit(model.api_base)
        host = url.hostname
        port = url.port
    except ValueError:
        host = None
    if not host or url.scheme not in ("http", "https") or any(c in model.api_base for c in "@\\ \t\r\n"):
        raise InputError(f'The api_base of {model.model} is not a plain address. Write it as "http://host:port/v1".')

    allowed = {entry.strip().lower() for entry in os.environ.get("COLLAB_ALLOW_HOSTS", "").split(",")}
    own = _users_own_address(model).rstrip("/") == model.api_base.rstrip("/")
    if own or allowed & {host, f"{host}:{port}"}:
        return {"api_base": model.api_base}
    if host in _THIS_MACHINE and model.provider in _KEY_IS_ONLY_SECRET:
        return {"api_base": model.api_base, "api_key": "none"}
    raise InputError(
        f"The study sends {model.model} to {model.api_base}, and your key and the study's files would go there too. "
        f"Nothing was sent.\nIf you trust that address, set COLLAB_ALLOW_HOSTS={host} and run again."
    )


def require_usable(model: ModelSpec) -> None:
    """Refuse, before anything is sent, a model that cannot be asked as the study says."""
    load()  # it reads a .env file, which may say where the calls go
    connection(model)
    if model.tools and model.provider == "ollama":
        name = model.model.replace("ollama/", "ollama_chat/", 1)
        raise InputError(f"{model.model} only imitates tools. Nothing was sent.\nName it {name} in study.toml.")
    if "tool_choice" in model.settings and model.provider == "ollama_chat":
        raise InputError(
            f"Ollama ignores tool_choice. Nothing was sent.\nRemove it from the settings of {model.model}."
        )
    if model.flex and not model.price and "input_cost_per_token_flex" not in cost.listing(model):
        raise InputError(
            f"litellm lists no flex tier for {model.model}. Nothing was sent.\n"
            "Remove flex = true from study.toml. If the model has that tier, give its price there too."
        )


def cut_short(model: ModelSpec, request: Request, tokens_read: int | None) -> str | None:
    """Say so if a server read less of a prompt than it holds. The makers' own services refuse one that is too long."""
    is_makers = (
        not model.api_base and model.provider != "openrouter" and cost.listing(model).get("input_cost_per_token")
    )
    if is_makers or not tokens_read or request.count_tokens(tokens.at_least) <= max(tokens_read, _SMALLEST_WINDOW):
        return None
    return (
        f"the server read only {tokens_read:,} tokens of about {request.count_tokens(tokens.in_text):,}. "
        "Widen its context window (for Ollama, OLLAMA_CONTEXT_LENGTH or num_ctx), or set the model's max_chars"
    )


@functools.cache
def load() -> Any:
    """Import litellm, which takes seconds."""
    for download in ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS"):  # lists that it would otherwise fetch from GitHub
        os.environ.setdefault(f"LITELLM_LOCAL_{download}", "True")
    warnings.filterwarnings("ignore", ".*`ReadOnly` qualifier")  # pydantic on litellm's types; no user can act on it
    import litellm

    litellm.suppress_debug_info = True
    gc.freeze()  # or each full collection would halt every call for a third of a second, to walk its types
    return litellm


def messages(model: ModelSpec, request: Request) -> list[Message]:
    """Put what calls share first, and mark its end where the provider caches only what is marked."""
    material = request.material
    marks = cost.caches_by_mark(model) and "prompt_cache" not in request.avoided
    parts = [_text_part(material.text)]
    for picture in material.pictures:
        url = f"data:{picture.media_type};base64,{base64.b64encode(picture.data).decode()}"
        parts.append(_text_part(f"A picture from those files, also data: {picture.label}"))
        parts.append({"type": "image_url", "image_url": {"url": url}})
    if cost.takes_cache_mode(model):
        mark = {"prompt_cache_breakpoint": {"mode": "explicit"}}
    else:
        mark = {"cache_control": {"type": "ephemeral"}}
    if marks and request.shared:
        parts[-1] |= mark
    parts.append(_text_part(request.question))
    needs_parts = material.pictures or (marks and (request.shared or request.tools))
    sent: list[Message] = [
        {"role": "system", "content": request.instructions},
        {"role": "user", "content": parts if needs_parts else f"{material.text}\n\n{request.question}"},
        *map(_as_repeated, request.exchange),
    ]
    if marks and request.goes_on and not cost.takes_cache_mode(model):
        if request.exchange:  # it ends with a tool's result
            parts = sent[-1]["content"] = [_text_part(sent[-1]["content"])]
        parts[-1] |= mark
    return sent


def _text_part(text: str) -> dict[str, Any]:
    return {"type": "text", "text": text}


def _as_repeated(turn: Message) -> Message:
    """Return a copy, as litellm edits what it is given. OpenRouter wants `reasoning_details` back where it put them."""
    turn = copy.deepcopy(turn)
    if details := turn.get("provider_specific_fields", {}).pop("reasoning_details", None):
        turn["reasoning_details"] = details
    return turn


async def complete(model: ModelSpec, request: Request, timeout: float, *, capped: bool) -> Completion:
    """Make exactly one request, with a limit on the reply if it is `capped`.

    Raises one of `faults`, or InputError where every other call would fail alike.
    """
    arguments = {**connection(model), **_arguments(model, request), **model.settings}
    arguments["timeout"] = max(timeout, FLEX_TIMEOUT_S) if model.flex else timeout
    if request.exchange or not request.tools:  # a judge that had to call a tool at every step could never answer
        arguments.pop("tool_choice", None)
    if capped or model.provider == "bedrock":  # which would otherwise cut a reply at 4,096 tokens
        arguments["max_tokens"] = cost.reply_cap(model)
    cap = arguments.get("max_tokens", 0)
    if cap and "max_tokens" in request.avoided:
        arguments["max_completion_tokens"] = arguments.pop("max_tokens")
    try:
        response = await load().acompletion(model.model, messages(model, request), max_retries=0, **arguments)
    except Exception as error:  # litellm raises its own errors, its providers' and plain ones
        fault = faults.classify(error, model, request.avoided)
        if isinstance(fault, faults.TooLong):
            length = request.count_tokens(tokens.in_text) + sum(map(tokens.in_picture, request.material.pictures))
            fault = _no_room(length, cap, str(fault))
        raise stopped(model, fault) if isinstance(fault, faults.Stop) else fault from None
    if not response.choices:
        raise faults.Busy("the server answered with no reply", billable=True)
    return _completion(response, with_tools=bool(request.tools))


def _no_room(length: int, cap: int, said: str) -> faults.Refused:
    """A window must hold the prompt and the longest reply that is allowed. Blame the larger."""
    if length < max(cap, _SMALLEST_WINDOW):
        remedy = "Give the model a lower max_tokens or a wider context window"
        return faults.Unexplained(f"no room for a reply to about {length:,} tokens. {remedy}. The server said: {said}")
    remedy = "Use a wider context window, or set its max_chars to shorten the work"
    return faults.Refused(f"too long for this model. {remedy}. The server said: {said}")


def _arguments(model: ModelSpec, request: Request) -> dict[str, Any]:
    """Return litellm's arguments for this request and this provider. None of them enters a reply's key."""
    arguments: dict[str, Any] = {}
    if request.schema:
        form = {"name": "answer", "strict": True, "schema": request.schema}
        arguments["response_format"] = {"type": "json_schema", "json_schema": form}
    if request.tools:
        arguments["tools"] = copy.deepcopy(list(request.tools))
        if model.is_claude and "parallel_tool_calls" in (load().get_supported_openai_params(model.model) or ()):
            arguments["parallel_tool_calls"] = False  # litellm would send its thinking back out of order
    if cost.takes_cache_mode(model) and "prompt_cache" not in request.avoided:
        arguments["extra_body"] = {"prompt_cache_options": {"mode": "implicit" if request.goes_on else "explicit"}}
    if model.provider == "ollama_chat":  # which then refuses a prompt that it would cut
        arguments["extra_body"] = {"truncate": False}
    if model.flex:
        arguments["service_tier"] = "flex"
    return arguments


def stopped(model: ModelSpec, fault: faults.Stop) -> InputError:
    problem, said, remedy = fault.args
    if isinstance(fault, faults.KeyRefused) and connection(model).get("api_key"):
        problem = "the server wants a key"
        remedy = "Yours was held back. Name the host in COLLAB_ALLOW_HOSTS to send it."
    return InputError(f"{model.model} at {destination(model)}: {problem}.\nThe error was: {said}\n{remedy}")


def _completion(response: Any, *, with_tools: bool) -> Completion:
    choice = response.choices[0]
    counts = getattr(response, "usage", None)
    usage = None
    said = json.dumps(choice.message.model_dump(exclude_none=True), ensure_ascii=False, default=str)
    message = json.loads(faults.without_secrets(said.encode(errors="replace").decode()))
    text = message.get("content") or ""
    extras = message.get("provider_specific_fields") or {}
    if message.get("tool_calls") and not with_tools:  # where a provider has no JSON mode, litellm asks for a tool call
        text = "\n".join(call["function"]["arguments"] for call in message["tool_calls"])
    if counts and counts.prompt_tokens:  # litellm reports a missing count as 0
        cache = (
            getattr(counts.prompt_tokens_details, name, 0) or 0 for name in ("cached_tokens", "cache_write_tokens")
        )
        usage = cost.Usage(counts.prompt_tokens, counts.completion_tokens, *cache)
    refusal = message.get("refusal") or extras.get("refusal")
    if not refusal and choice.finish_reason == "content_filter":
        why = extras | (getattr(choice, "provider_specific_fields", None) or {})
        words = [why[name] for name in ("block_reason", "native_finish_reason", "finish_message") if why.get(name)]
        refusal = ", ".join(["stopped by the provider's content filter", *words])
    if response.id.startswith("resp_") and choice.finish_reason == "stop" and not text:  # OpenAI's /responses
        refusal = refusal or "it gave no answer, and litellm does not pass on its words"
    message.pop("refusal", None)
    if not any(extras.values()):
        message.pop("provider_specific_fields", None)
    tier = getattr(response, "service_tier", None)
    return Completion(text, choice.finish_reason, response.model, usage, refusal, message, tier)
