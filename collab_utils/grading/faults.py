"""What a failed call means: trouble with the account (stop), with this work (fail it), or of the moment (wait).

The server's own status and codes decide. Its words come second: providers use one sentence for unlike things.
"""

import contextlib
import email.utils
import json
import os
import re
import time
from dataclasses import dataclass
from typing import Any

from collab_utils.logs import mask
from collab_utils.study.config import ModelSpec

_KEY_LIKE = re.compile(r"(?=.*\d).{8,}|.{20,}", re.S)
_OWN_FIELDS = ("message", "type", "code", "status", "param", "details")

_TOO_LONG = r"context[ _](length|size|window)|(?<!took )(?<!taking )too long|too many tokens|exceeds the maximum number"
_NO_TOOLS = r"support.{0,30}\b(tools|tool use|function calling)\b|\btool(s| choice)\b.{0,30}(requires|support)"
_OF_THE_ACCOUNT = r"\b(account|organi[sz]ation|workspace|billing|subscription|quota)\b|FAILED_PRECONDITION"

# Fields of our own choosing, each with what shows that a server does not take it.
_OPTIONAL_FIELDS = {
    "response_format": r"response_format|invalid schema",
    "max_tokens": r'"unsupported_parameter".*"param": "max_tokens"',
    "prompt_cache": r"prompt_cache_(options|breakpoint)",
}


class Stop(Exception):
    """Every other call would fail alike. Its arguments are the problem, the server's words and the remedy."""


class KeyRefused(Stop):
    """The remedy depends on whether the user's key was sent at all."""


class Refused(Exception):
    """The provider will not answer this question, though it may answer others."""


class Unexplained(Refused):
    """Nothing shows that the refusal is about the work, so a run of them is taken to be about the account."""


class SchemaTooLarge(Exception):
    """The provider may answer the same question in parts."""


class FieldRefused(Exception):
    """The provider may answer the same question without one of `_OPTIONAL_FIELDS`. Its argument is that field."""


class TooLong(Exception):
    """The prompt and the longest reply that is allowed do not fit the model. Its argument is the server's words."""


class ContextFull(Refused):
    """The server has run out of context, which the calls under way may share."""


@dataclass(eq=False)
class Busy(Exception):
    """Worth another try: a rate limit, a time-out or a fault at the server."""

    reason: str
    wait: float | None = None  # the seconds that the server asked for
    billable: bool = False
    reached: bool = True


class RateLimited(Busy):
    """The account is sending too fast."""


def classify(error: Exception, model: ModelSpec, avoided: frozenset[str]) -> Exception:
    """Return the fault that one of litellm's errors stands for. The request had none of the `avoided` fields."""
    causes = set[str]()
    answer = missing_module = None
    for cause in _chain(error):
        classes = {base.__name__ for base in type(cause).__mro__}
        causes |= classes
        # litellm's own errors rewrite statuses, drop codes and make up a response. The server's is further down.
        if classes & {"HTTPStatusError", "APIStatusError"} and type(cause).__module__ != "litellm.exceptions":
            answer = getattr(cause, "response", None)
        if isinstance(cause, ModuleNotFoundError) and cause.name:
            missing_module = cause.name
    if "Timeout" in causes:
        return Busy("the call timed out", billable=True)
    status = getattr(error if answer is None else answer, "status_code", None)
    is_bad_request = status in (400, 422)
    said, body = _message_and_body(error, answer)
    said = " ".join(mask(without_secrets(said)).split())[:400]
    refused = f"the provider refused the request: {said}"
    # A server that answered with an error charges nothing. If the line broke, it may have done the work.
    server_error = Busy(f"server error: {said}", _retry_after(answer, body), billable=answer is None)

    def says(pattern: str, text: str = body) -> object:
        return re.search(pattern, text, re.IGNORECASE)

    if missing_module:
        package = "google-auth" if missing_module.startswith("google") else missing_module.partition(".")[0]
        return Stop("it needs a package that is not installed", said, f"Install it: pip install {package}")
    if says(r"tools.{0,80}not supported.{0,160}/v1/responses"):
        name = f"openai/responses/{model.model.removeprefix('openai/')}"
        return Stop("it takes tools only by OpenAI's other route", said, f"Name it {name} in study.toml.")
    if "exceed_context_size_error" in body:  # llama-server's, which older versions send with a 500
        return TooLong(said)
    if answer is not None and (answer.status_code >= 500 or status in (408, 409)):
        if says(_TOO_LONG):
            return ContextFull(f"the server's context is full. Widen it, or set max_chars. The server said: {said}")
        return server_error
    no_credit = "insufficient_quota|billing_(hard_limit|not_active|error)|credit( balance|s are depleted)"
    if status == 402 or says(no_credit):
        return Stop("the account has no credit", said, "Add credit and run again. Stored replies are kept.")
    # Gemini lists the quotas that were exceeded. One of 0 a minute means that the account's plan lacks the model.
    if says(r"reached.{0,40}usage limit|spend(ing)?[ _](cap|limit)|budget_exceeded|per ?day|\blimit: 0\b"):
        remedy = "Raise it with the provider, or run again when it resets. Stored replies are kept."
        return Stop("the account has reached a limit", said, remedy)
    if status == 413 or says("request[ _]too[ _]large"):  # OpenAI's is a 429, which no wait would cure
        return TooLong(said)
    if status == 429:
        return RateLimited(f"rate limit: {said}", server_error.wait)
    if status in (400, 403) and says("moderation|flagged|content[ _](policy|filter)"):
        return Refused(refused)
    if status == 401 or says("api[ _-]?key|credentials", said):
        return KeyRefused("the key is missing or was refused", said, "Set its variable, such as OPENAI_API_KEY.")
    if is_bad_request and says("compiled grammar|too many states|schema.*(too (complex|large|many)|exceeds|limit of)"):
        return SchemaTooLarge(said)
    if "ContextWindowExceededError" in causes or says(_TOO_LONG):
        return TooLong(said)
    for field, pattern in _OPTIONAL_FIELDS.items():
        if is_bad_request and says(pattern):
            return Unexplained(refused) if field in avoided else FieldRefused(field)
    for setting in model.settings:  # which may be named as tool_choice or as toolChoice
        if status in (400, 404, 422) and says(rf"\b{setting.replace('_', '_?')}\b"):
            return Stop(f"it rejects the setting {setting}", said, "Change or remove that in study.toml.")
    if model.tools and says(_NO_TOOLS):
        remedy = "Remove tools = true from study.toml, or turn them on at the server."
        return Stop("it does not take tools", said, remedy)
    if status == 404 or says("provider not provided|invalid model|model.{0,80}(not found|does not exist)", said):
        remedy = "Correct the name in study.toml (provider/model), or mark a judge retired = true."
        return Stop("no such model", said, remedy)
    if status == 403 or (is_bad_request and says(_OF_THE_ACCOUNT)):
        return KeyRefused("the account may not use it", said, "See to that with the provider, and run again.")
    if "UnsupportedParamsError" in causes:
        return Stop("it does not take a part of the request", said, "Choose another model.")
    if is_bad_request:
        return Unexplained(refused)
    if any("ConnectError" in name for name in causes):
        return Busy("the server could not be reached", reached=False)
    return server_error


def _chain(error: BaseException | None) -> list[BaseException]:
    """Return an error and all that led to it."""
    errors = []
    while error is not None and error not in errors:
        errors.append(error)
        error = error.__cause__ or error.__context__
    return errors


def _message_and_body(error: Exception, answer: Any) -> tuple[str, str]:
    """Return an error's message, and all that it is sorted by.

    Of a server's JSON that is only its own fields. Others, such as `failed_generation`, may quote the work.
    """
    text = ""  # if no answer came, or it was never read
    with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError, RuntimeError):
        text = answer.text
        sent = json.loads(text)
        own = sent.get("error", sent)
        fields = {name: own[name] for name in _OWN_FIELDS if name in own}
        relayed = (own.get("metadata") or {}).get("raw", "")  # a router's word from the provider behind it
        return f"{own['message']} {relayed}", f"{json.dumps(fields, ensure_ascii=False)} {relayed}"
    said = str(error).partition("\nTraceback")[0]
    said = re.sub(r"^(litellm\.\w+: |\w+Error: |\w+Exception\w* - )+", "", " ".join(said.split()))
    return said, f"{said} {text}"


def _retry_after(answer: Any, body: str) -> float | None:
    """Return the seconds that the server asked us to wait, as a number or a date, or as Gemini does in the body."""
    if delay := re.search(r"retryDelay\W+(\d+(?:\.\d+)?)s", body):
        return float(delay[1]) + 1  # it is rounded down
    if not (value := getattr(answer, "headers", {}).get("retry-after")):
        return None
    try:
        return float(value)
    except ValueError:
        date = email.utils.parsedate_tz(value)
        return email.utils.mktime_tz(date) - time.time() if date else None


def without_secrets(text: str) -> str:
    """Blank the values of the user's key variables, which a server may echo. A plain word there is no key."""
    for name in os.environ:
        if name.endswith(("_KEY", "_TOKEN", "_SECRET")) and _KEY_LIKE.fullmatch(os.environ[name]):
            text = text.replace(os.environ[name], "[masked]")
    return text
