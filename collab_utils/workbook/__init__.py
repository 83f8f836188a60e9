"""What a notebook needs around its science: which study it is on, where results go, and the hand-over to the next."""

import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from collab_utils.workbook.notebook import Notebook


def start(step: str | None = None, namespace: dict[str, Any] | None = None) -> "Notebook":
    """Begin the notebook with the number `step`, after bringing those before it up to date. Nothing is removed.

    From here on the working folder is the project's root, unless `namespace` is given: that is how the first release's
    notebooks pass their parameters, and their users' paths start from notebooks/.
    """
    from collab_utils.workbook.opening import begin  # with it comes IPython, which the command line does without

    return begin(step, sys._getframe(1).f_globals if namespace is None else namespace, to_root=namespace is None)
