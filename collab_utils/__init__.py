"""The machinery under the CollabSkill notebooks. `docs/reference.md` lists what is public."""

from typing import TYPE_CHECKING, Any

from collab_utils._errors import InputError

if TYPE_CHECKING:
    from collab_utils.study import load_study

__all__ = ["InputError", "load_study"]


def __getattr__(name: str) -> Any:
    """Load pandas only when it is needed: `collab --help` and a worker that reads logs do without."""
    if name != "load_study":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from collab_utils.study import load_study

    return load_study
