"""What a notebook needs around its science: which study it is on, where results go, and the hand-over to the next."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from collab_utils.workbook.notebook import Notebook


def start(step: str, namespace: dict[str, Any]) -> "Notebook":
    """Begin notebook `step` ("01" to "06"), whose parameters are among the names in `namespace`.

    What it and the later notebooks wrote before is removed.
    """
    from collab_utils.workbook.notebook import begin  # with it comes IPython, which the command line does without

    return begin(step, namespace)
