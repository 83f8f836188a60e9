"""One call through litellm: where it goes, and what its failure means. No other module imports litellm.

A study may come from a stranger, so an address that only the study names never gets a provider's key.
"""

import asyncio
import base64
import email.utils
import functools
import os
import re
import threading
import time
import warnings
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from collab_utils._errors import InputError
from collab_utils.grading.questions import Material
from collab_utils.logs import mask
from collab_utils.study.config import ModelSpec

_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")
_KEY_IS_ONLY_SECRET = ("openai", "hosted_vllm", "llamafile", "lm_studio", "ollama", "ollama_chat")
_TOO_LONG = re.compile(
    r"context[ _](length|size|window)|(?<!took )(?<!taking )too long|too many tokens|exceeds the maximum number", re.I
)
_FLAGGED = re.compile(r"moderation|flagged|content[ _](policy|filter)", re.I)
_NO_KEY = re.compile(r"api[ _-]?key|credentials", re.I)
_NO_MODEL = re.compile(r"provider not provided|invalid model|model.{0,80}(not found|does not exist)", re.I)
_NO_SCHEMA = re.compile(r"response_format|invalid schema|compiled grammar|too complex|too many states", re.I)
_KEY_LIKE = re.compile(r"(?=.*\d).{8,}|.{20,}", re.S)
_NO_CREDIT = re.compile(r"insufficient_quota|credit balance", re.I)


class Refused(Exception):
    """The provider will not answer this question, though it may answer others."""


class Busy(Exception):
    """Worth another try: a rate limit, a time-out or a fault at the server."""

    def __init__(self, reason: str, wait: float | None = None, *, billable: bool = False, reached: bool = True) -> None:
        super().__init__(reason)
        self.wait, self.billable, self.reached = wait, billable, reached


class RateLimited(Busy):
    """The account is sending too fast."""


@dataclass(frozen=True)
class Completion:
    text: str
    finish_reason: str | None
    model: str | None
    input_tokens: int | None
    output_tokens: int | None


def _provider(model: ModelSpec) -> str:
    return model.model.partition("/")[0] if "/" in model.model else ""


def _users_own_address(model: ModelSpec) -> str | None:
    """Return the address that the user set in litellm's environment variables for this model's provider."""
    prefix = (_provider(model) or "openai").removesuffix("_chat").upper()
    return os.environ.get(f"{prefix}_BASE_URL") or os.environ.get(f"{prefix}_API_BASE")


def destination(model: ModelSpec) -> str:
    """Say where this model's calls would go."""
    if address := model.api_base or _users_own_address(model):
        return address.rpartition("@")[2]
    return f"{_provider(model)}'s API" if _provider(model) else "the API that litellm picks for this name"


def connection(model: ModelSpec) -> dict[str, str]:
    """Return litellm's arguments for reaching a model, or refuse an address that the user has not approved."""
    if model.api_base is None:
        return {}
    try:
        url = urlsplit(model.api_base)
        host, port = url.hostname, url.port
    except ValueError:
        host = None
    if not host or url.scheme not in ("http", "https") or any(c in model.api_base for c in "@\\ \t\r\n"):
        raise InputError(f'The api_base of {model.model} is not a plain address. Write it as "http://host:port/v1".')

    allowed = {entry.strip().lower() for entry in os.environ.get("COLLAB_ALLOW_HOSTS", "").split(",")}
    own = (_users_own_address(model) or "").rstrip("/") == model.api_base.rstrip("/")
    if own or allowed & {host, f"{host}:{port}"}:
        return {"api_base": model.api_base}
    if host in _THIS_MACHINE and _provider(model) in _KEY_IS_ONLY_SECRET:
        return {"api_base": model.api_base, "api_key": "none"}
    raise InputError(
        f"The study sends {model.model} to {model.api_base}, and your key and the study's files would go there too. "
        f"Nothing was sent.\nIf you trust that address, set COLLAB_ALLOW_HOSTS={host} and run again."
    )


@functools.cache
def load() -> Any:
    """Import litellm, which takes seconds."""
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")  # or the import downloads a price list
    warnings.filterwarnings("ignore", ".*`ReadOnly` qualifier")  # pydantic on litellm's types; no user can act on it
    import litellm

    litellm.suppress_debug_info = True
    return litellm


def event_loop() -> asyncio.AbstractEventLoop:
    """Return the loop on which calls are made. litellm keeps its connections there, so a process has just one."""
    return _event_loop_of(os.getpid())


@functools.cache
def _event_loop_of(process: int) -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()  # in a thread of its own, since a notebook's thread is already running a loop
    threading.Thread(target=loop.run_forever, name="LLM calls", daemon=True).start()
    return loop


def messages(instructions: str, material: Material, request: str) -> list[dict[str, Any]]:
    content: Any = f"{material.text}\n\n{request}"
    if material.pictures:
        content = [{"type": "text", "text": material.text}]
        for picture in material.pictures:
            url = f"data:{picture.media_type};base64,{base64.b64encode(picture.data).decode()}"
            content.append({"type": "text", "text": f"A picture from those files, also data: {picture.label}"})
            content.append({"type": "image_url", "image_url": {"url": url}})
        content.append({"type": "text", "text": request})
    return [{"role": "system", "content": instructions}, {"role": "user", "content": content}]


async def complete(model: ModelSpec, sent: list[dict[str, Any]], schema: dict[str, Any], **options: Any) -> Completion:
    """Make exactly one request. Raises Busy, Refused, or InputError where every other call would fail alike."""
    arguments = {**connection(model), **options, **model.settings}
    form = {"type": "json_schema", "json_schema": {"name": "answer", "strict": True, "schema": schema}}
    try:
        response = await load().acompletion(model.model, sent, response_format=form, max_retries=0, **arguments)
    except Exception as error:  # litellm raises its own errors, its providers' and plain ones
        raise _meaning(error, model) from None
    if not response.choices:
        raise Busy("the server answered with no reply", billable=True)
    choice, usage = response.choices[0], getattr(response, "usage", None)
    calls = choice.message.tool_calls or []
    # Where a provider has no JSON mode, litellm asks for a tool call instead.
    text = "\n".join(call.function.arguments for call in calls) if calls else choice.message.content or ""
    counted = usage is not None and usage.prompt_tokens  # litellm reports a missing count as 0
    tokens = (usage.prompt_tokens, usage.completion_tokens) if usage and counted else (None, None)
    return Completion(
        without_secrets(text.encode(errors="replace").decode()), choice.finish_reason, response.model, *tokens
    )


def without_secrets(text: str) -> str:
    """Blank the values of the user's key variables, which a server may echo. A plain word there is no key."""
    for name in os.environ:
        if name.endswith(("_KEY", "_TOKEN", "_SECRET")) and _KEY_LIKE.fullmatch(os.environ[name]):
            text = text.replace(os.environ[name], "[masked]")
    return text


def _meaning(error: Exception, model: ModelSpec) -> Exception:
    litellm, status = load(), getattr(error, "status_code", None)
    said = mask(without_secrets(str(error))).partition("\nTraceback")[0]
    said = re.sub(r"^(litellm\.\w+: |\w+Error: |\w+Exception\w* - )+", "", " ".join(said.split()))[:400]

    def stop(problem: str, remedy: str) -> InputError:
        return InputError(f"{model.model} at {destination(model)}: {problem}.\nThe error was: {said}\n{remedy}")

    if isinstance(error, litellm.Timeout):
        return Busy("the call timed out", billable=True)
    causes = " ".join(type(cause).__name__ for cause in _chain(error))
    answered = "StatusError" in causes  # litellm also gives a status to its own complaints, such as of a missing key
    if answered and status is not None and status >= 500 and not _TOO_LONG.search(said):
        return Busy(f"server error: {said}", _retry_after(error))
    if status == 402 or _NO_CREDIT.search(said):
        return stop("the account has no credit", "Add credit and run again. Stored replies are kept.")
    if status == 429:
        return RateLimited(f"rate limit: {said}", _retry_after(error))
    if status == 403 and _FLAGGED.search(said):
        return Refused(f"the provider refused the request: {said}")
    if status in (401, 403) or _NO_KEY.search(said):
        if connection(model).get("api_key"):
            return stop(
                "the server wants a key", "Yours was held back. Name the host in COLLAB_ALLOW_HOSTS to send it."
            )
        return stop("the key is missing or was refused", "Set the provider's key variable, such as OPENAI_API_KEY.")
    if status == 404 or _NO_MODEL.search(said):
        return stop("no such model", "Correct the name in study.toml (provider/model), or mark a judge retired = true.")
    if isinstance(error, litellm.ContextWindowExceededError) or status == 413 or _TOO_LONG.search(said):
        return Refused("too long for this model's context. Use a larger model, or set its max_chars to shorten it")
    if status in (400, 422):
        if rejected := [name for name in model.settings if name in said]:
            return stop(f"it rejects the setting {rejected[0]}", "Remove that from its settings in study.toml.")
        if isinstance(error, litellm.UnsupportedParamsError) or _NO_SCHEMA.search(said):
            return stop("it does not take this JSON schema", "For a long rubric, set its per_criterion = true.")
        return Refused(f"the provider refused the request: {said}")
    if "ConnectError" in causes:
        return Busy("the server could not be reached", reached=False)
    # A server that answered with an error charges nothing. If the line broke, it may have done the work.
    return Busy(f"server error: {said}", _retry_after(error), billable=not answered)


def _chain(error: BaseException | None) -> list[BaseException]:
    chain: list[BaseException] = []
    while error is not None and error not in chain:
        chain.append(error)
        error = error.__cause__ or error.__context__
    return chain


def _retry_after(error: Exception) -> float | None:
    """Return the seconds that the server asked us to wait, as a number or a date, or as Gemini does in the body."""
    if delay := re.search(r"retryDelay\W+(\d+(?:\.\d+)?)s", str(error)):
        return float(delay[1]) + 1  # it is rounded down
    headers = getattr(error, "litellm_response_headers", None) or getattr(
        getattr(error, "response", None), "headers", {}
    )
    if not (value := headers.get("retry-after")):
        return None
    try:
        return float(value)
    except ValueError:
        date = email.utils.parsedate_tz(value)
        return email.utils.mktime_tz(date) - time.time() if date else None
