"""The machinery under the CollabSkill notebooks. `docs/reference.md` lists what is public."""

from collab_utils.errors import InputError
from collab_utils.study import load_study

__all__ = ["InputError", "load_study"]
