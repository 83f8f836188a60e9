import pandas as pd
import pytest


@pytest.fixture
def pilot():
    """28 invented, unbalanced sessions, for which the tests hold answers from lme4 1.1.31 and pbkrtest 0.5.2."""
    scores = "50 85 89 54 35 30 42 100 67 57 82 47 42 61 58 63 46 82 37 61 49 40 45 64 60 56 74 67"
    sessions = pd.DataFrame(
        {
            "agent_id": list("abcaacaacbbcacbabcabaccacbcc"),
            "human_id": [f"h{i}" for i in "1111222344444556666777889999"],
            "task_id": [f"t{i}" for i in "7476373156537432256357224433"],
            "score": [float(score) for score in scores.split()],
        }
    )
    return sessions.assign(order=sessions.groupby("human_id").cumcount() + 1)
