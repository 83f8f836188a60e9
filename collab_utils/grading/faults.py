"""What a failed call means: trouble with the account (stop), with this work (fail it), or of the moment (wait).

The server's own status and codes decide. Its words come second: providers use one sentence for unlike things.
"""

import contextlib
import email.utils
import json
import os
import re
import time
from collections.abc import Callable, Iterator
from typing import Any

from collab_utils.logs import mask
from collab_utils.study.config import ModelSpec


def _search(pattern: str) -> Callable[[str], object]:
    return re.compile(pattern, re.IGNORECASE).search


_KEY_LIKE = re.compile(r"(?=.*\d).{8,}|.{20,}", re.S)
_OWN_FIELDS = ("message", "type", "code", "status", "param", "details")
_no_credit = _search(r"insufficient_quota|billing_(hard_limit|not_active|error)|credit balance|credits are depleted")
# Gemini lists the quotas that were exceeded. One of 0 a minute means that the account's plan lacks the model.
_used_up = _search(r"reached.{0,40}usage limit|spend(ing)?[ _](cap|limit)|budget_exceeded|per ?day|\blimit: 0\b")
_of_the_account = _search(r"\b(account|organi[sz]ation|workspace|billing|subscription|quota)\b|FAILED_PRECONDITION")
_too_big = _search(r"request[ _]too[ _]large")
_too_long = _search(
    r"context[ _](length|size|window)|(?<!took )(?<!taking )too long|too many tokens|exceeds the maximum number"
)
_flagged = _search(r"moderation|flagged|content[ _](policy|filter)")
_no_key = _search(r"api[ _-]?key|credentials")
_no_model = _search(r"provider not provided|invalid model|model.{0,80}(not found|does not exist)")
_large_schema = _search(r"compiled grammar|too many states|schema.*(too (complex|large|many)|exceeds|limit of)")
_needs_responses = _search(r"tools.{0,80}not supported.{0,160}/v1/responses")
_no_tools = _search(r"support.{0,30}\b(tools|tool use|function calling)\b|\btool(s| choice)\b.{0,30}(requires|support)")

# Fields of our own choosing, each with what shows that a server does not take it.
_OPTIONAL_FIELDS = {
    "response_format": _search(r"response_format|invalid schema"),
    "max_tokens": _search(r'"unsupported_parameter".*"param": "max_tokens"'),
    "prompt_cache": _search(r"prompt_cache_(options|breakpoint)"),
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


class FieldRefused(Unexplained):
    """The provider may answer the same question without one of `_OPTIONAL_FIELDS`."""

    def __init__(self, reason: str, field: str) -> None:
        super().__init__(reason)
        self.field = field


class TooLong(Exception):
    """The prompt and the longest reply that is allowed do not fit the model. Its argument is the server's words."""


class ContextFull(Refused):
    """The server has run out of context, which the calls under way may share."""


class Busy(Exception):
    """Worth another try: a rate limit, a time-out or a fault at the server."""

    def __init__(self, reason: str, wait: float | None = None, *, billable: bool = False, reached: bool = True) -> None:
        super().__init__(reason)
        self.wait, self.billable, self.reached = wait, billable, reached


class RateLimited(Busy):
    """The account is sending too fast."""


def classify(error: Exception, model: ModelSpec) -> Exception:
    """Return the fault that one of litellm's errors stands for."""
    chain = list(_chain(error))
    causes = {kind.__name__ for cause in chain for kind in type(cause).__mro__}
    if "Timeout" in causes:
        return Busy("the call timed out", billable=True)
    # litellm rewrites statuses, drops codes, and gives a status to its own complaints too. The answer is further down.
    answers = [getattr(cause, "response", None) for cause in chain if "StatusError" in _class_names(cause)]
    answer = answers[-1] if answers else None
    status = getattr(error if answer is None else answer, "status_code", None)
    said, body = _message_and_body(error, answer)
    said = " ".join(mask(without_secrets(said)).split())[:400]
    refused = f"the provider refused the request: {said}"

    if absent := [cause.name for cause in chain if isinstance(cause, ModuleNotFoundError) and cause.name]:
        package = "google-auth" if absent[-1].startswith("google") else absent[-1].partition(".")[0]
        return Stop("it needs a package that is not installed", said, f"Install it: pip install {package}")
    if _needs_responses(body):
        name = f"openai/responses/{model.model.removeprefix('openai/')}"
        return Stop("it takes tools only by OpenAI's other route", said, f"Name it {name} in study.toml.")
    if "exceed_context_size_error" in body:  # llama-server's, which older versions send with a 500
        return TooLong(said)
    if answer is not None and (answer.status_code >= 500 or status in (408, 409)):
        if _too_long(body):
            return ContextFull(f"the server's context is full. Widen it, or set max_chars. The server said: {said}")
        return Busy(f"server error: {said}", _retry_after(answer, body))
    if status == 402 or _no_credit(body):
        return Stop("the account has no credit", said, "Add credit and run again. Stored replies are kept.")
    if _used_up(body):
        remedy = "Raise it with the provider, or run again when it resets. Stored replies are kept."
        return Stop("the account has reached a limit", said, remedy)
    if status == 413 or _too_big(body):  # OpenAI's is a 429, which no wait would cure
        return TooLong(said)
    if status == 429:
        return RateLimited(f"rate limit: {said}", _retry_after(answer, body))
    if status in (400, 403) and _flagged(body):
        return Refused(refused)
    if status == 401 or _no_key(said):
        return KeyRefused("the key is missing or was refused", said, "Set its variable, such as OPENAI_API_KEY.")
    if status in (400, 422) and _large_schema(body):
        return SchemaTooLarge(said)
    if "ContextWindowExceededError" in causes or _too_long(body):
        return TooLong(said)
    if status in (400, 422) and (
        fields := [field for field, is_refused in _OPTIONAL_FIELDS.items() if is_refused(body)]
    ):
        return FieldRefused(refused, fields[0])
    if status in (400, 404, 422) and (rejected := [name for name in model.settings if _names(body, name)]):
        return Stop(f"it rejects the setting {rejected[0]}", said, "Change or remove that in study.toml.")
    if _no_tools(body) and model.tools:
        remedy = "Remove tools = true from study.toml, or turn them on at the server."
        return Stop("it does not take tools", said, remedy)
    if status == 404 or _no_model(said):
        remedy = "Correct the name in study.toml (provider/model), or mark a judge retired = true."
        return Stop("no such model", said, remedy)
    if status == 403 or (status in (400, 422) and _of_the_account(body)):
        return KeyRefused("the account may not use it", said, "See to that with the provider, and run again.")
    if "UnsupportedParamsError" in causes:
        return Stop("it does not take a part of the request", said, "Choose another model.")
    if status in (400, 422):
        return Unexplained(refused)
    if any("ConnectError" in name for name in causes):
        return Busy("the server could not be reached", reached=False)
    # A server that answered with an error charges nothing. If the line broke, it may have done the work.
    return Busy(f"server error: {said}", _retry_after(answer, body), billable=answer is None)


def _names(body: str, setting: str) -> bool:
    """Say whether an error names a setting, as tool_choice or as toolChoice."""
    return bool(_search(rf"\b{setting.replace('_', '_?')}\b")(body))


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    seen: list[BaseException] = []
    while error is not None and error not in seen:
        seen.append(error)
        yield error
        error = error.__cause__ or error.__context__


def _class_names(error: BaseException) -> str:
    """Name an error's classes, unless it is one of litellm's own, which carry a response that it made up."""
    kinds = type(error).__mro__
    return "" if kinds[0].__module__ == "litellm.exceptions" else " ".join(kind.__name__ for kind in kinds)


def _message_and_body(error: Exception, answer: Any) -> tuple[str, str]:
    """Return an error's message, and all that it is sorted by.

    Of a server's JSON that is only its own fields. Others, such as `failed_generation`, may quote the work.
    """
    with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError):
        sent = json.loads(_body(answer))
        own = sent.get("error", sent)
        fields = {name: own[name] for name in _OWN_FIELDS if name in own}
        relayed = (own.get("metadata") or {}).get("raw", "")  # a router's word from the provider behind it
        return f"{own['message']} {relayed}", f"{json.dumps(fields, ensure_ascii=False)} {relayed}"
    said = str(error).partition("\nTraceback")[0]
    said = re.sub(r"^(litellm\.\w+: |\w+Error: |\w+Exception\w* - )+", "", " ".join(said.split()))
    return said, f"{said} {_body(answer)}"


def _body(answer: Any) -> str:
    with contextlib.suppress(AttributeError, RuntimeError):  # none came, or it was never read
        return str(answer.text)
    return ""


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
