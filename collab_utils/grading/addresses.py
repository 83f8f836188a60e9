"""Where a call goes, and whether the user's key may go with it.

A study may come from a stranger, so an address that only the study names never gets a provider's key.
"""

import os
from urllib.parse import urlsplit

from collab_utils._errors import InputError
from collab_utils.study.config import Model

_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")
_KEY_IS_ONLY_SECRET = ("openai", "hosted_vllm", "llamafile", "lm_studio", "ollama", "ollama_chat")


def _provider(model: Model) -> str:
    return model.model.partition("/")[0] if "/" in model.model else ""


def _users_own_address(model: Model) -> str | None:
    """Return the address that the user set in litellm's environment variables for this model's provider."""
    prefix = (_provider(model) or "openai").removesuffix("_chat").upper()
    return os.environ.get(f"{prefix}_BASE_URL") or os.environ.get(f"{prefix}_API_BASE")


def destination(model: Model) -> str:
    """Say where this model's calls would go."""
    if address := model.api_base or _users_own_address(model):
        return address.rpartition("@")[2]
    return f"{_provider(model)}'s API" if _provider(model) else "the API that litellm picks for this name"


def connection(model: Model) -> dict[str, str]:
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
