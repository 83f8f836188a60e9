"""What is known of each person, task or session, by which to form subgroups."""

import pandas as pd

from collab_utils.study._sheets.headings import is_remarks
from collab_utils.study.model import Study

_WORDS_IN_A_LABEL = 2  # under a header such as Feedback, "no hints" is a condition and no remark


def attributes(study: Study, id_column: str) -> pd.DataFrame:
    """Return the table of people, tasks or sessions by its id, without the remarks in free text."""
    table = {"human_id": study.humans, "task_id": study.tasks, "session_id": study.sessions}[id_column]
    remarks = filter(is_remarks, table.select_dtypes("str"))
    free_text = [header for header in remarks if table[header].str.split().str.len().max() > _WORDS_IN_A_LABEL]
    return table.drop(columns=free_text).set_index(id_column)
