"""The assignment sheet: who does which task with which agent, and in what order.

Agents follow cyclic Latin squares, freshly labelled for each block of people. So counts differ by at most one within
a person, within a place in the order, and overall, and shared people link all the agents. Tasks are then dealt to one
person at a time, so as to minimise the sum of squared counts by task and by task and agent. That is repeated until no
one person's tasks can be bettered, which is close to even but need not be the very best.
"""

import numpy as np
import pandas as pd

from collab_utils._errors import InputError, did_you_mean
from collab_utils.rating._planning.simulation import names
from collab_utils.rating.design import blank
from collab_utils.rating.fit import check_counts

ANY = ""  # the occupation of a person who can take any task, and of a task that suits anyone


def assign(
    roster: pd.DataFrame, tasks: pd.DataFrame, agents: list[str], sessions_each: int, seed: int = 0
) -> pd.DataFrame:
    """Make a balanced sheet of who is to work with which agent on which task. Nobody gets a task twice.

    Parameters
    ----------
    roster
        The people, with human_id.
    tasks
        The tasks, with task_id. Where both tables give an occupation, those must match, case aside.
    agents
        The agents' names.
    sessions_each
        How many sessions each person does.
    seed
        The seed of the random draws.

    Returns
    -------
    DataFrame
        session_id, human_id, agent_id, task_id, order and a blank score.

    Examples
    --------
    >>> roster, tasks = pd.DataFrame({"human_id": ["p1", "p2"]}), pd.DataFrame({"task_id": ["t1", "t2"]})
    >>> rating.assign(roster, tasks, ["a", "b"], 2)["agent_id"].value_counts().tolist()
    [2, 2]
    """
    check_counts(sessions_each=sessions_each)
    people, work = _occupations(roster, "human_id", "roster"), _occupations(tasks, "task_id", "task list")
    if isinstance(agents, str) or not len(agents) or len(set(agents)) < len(agents):
        raise InputError(f"The agents are {agents!r}. Give a list that names each agent once.")
    if len(people) * (sessions_each - 1) < len(agents) - 1:
        needed = 1 - (1 - len(agents)) // len(people)
        raise InputError(
            f"{len(people)} people with {sessions_each} session(s) each cannot link {len(agents)} agents: a fair "
            f"comparison needs people who use several. Give each person at least {needed} sessions."
        )
    suitable = {job: _suitable(job, people, work, sessions_each) for job in people.unique()}

    rng = np.random.default_rng(seed)
    people = people.iloc[rng.permutation(len(people))].sort_values(kind="stable")  # blocks keep to an occupation
    agent = _latin_rows(len(people), len(agents), sessions_each, rng)
    task = _deal_tasks(agent, [suitable[job] for job in people], len(work), rng)
    sheet = pd.DataFrame(
        {
            "human_id": people.index.repeat(sessions_each),
            "agent_id": np.array(sorted(agents))[agent.ravel()],
            "task_id": work.index[task.ravel()],
            "order": np.tile(np.arange(1, sessions_each + 1), len(people)),
            "score": np.nan,
        }
    ).sort_values(["human_id", "order"], ignore_index=True)
    sheet.insert(0, "session_id", names("session", len(sheet)))
    return sheet


def _occupations(table: pd.DataFrame, column: str, title: str) -> pd.Series:
    """Return the occupations by sorted id, in a form fit for matching."""
    if column not in table or table.empty:
        raise InputError(f"The {title} needs a column {column} with at least one row.")
    ids = table[column]
    if (empty := blank(ids)).any():
        raise InputError(f"Row {ids.index[empty][0]} of the {title} has no {column}. Fill it in.")
    if ids.duplicated().any():
        raise InputError(f"The {title} has {column} {ids[ids.duplicated()].tolist()[0]!r} twice. Keep one row of it.")
    jobs = table.set_index(column).reindex(columns=["occupation"])["occupation"]
    return jobs.astype("string").fillna(ANY).str.strip().str.casefold().sort_index()


def _suitable(job: str, people: pd.Series, work: pd.Series, sessions_each: int) -> np.ndarray:
    """Return the positions of the tasks that someone of this occupation may be given."""
    found = np.flatnonzero(work.isin([job, ANY]) | (job == ANY))
    if len(found) < sessions_each:
        who = f"{people.index[people == job][0]}" + (f" ({job})" if job else "")
        hint = "" if job in (ANY, *work) else did_you_mean(job, work)
        raise InputError(
            f"{who} needs {sessions_each} different tasks, but the task list has {len(found)} to suit. "
            f"Add tasks, or plan fewer sessions each.{hint}"
        )
    return found


def _latin_rows(people: int, agents: int, sessions_each: int, rng: np.random.Generator) -> np.ndarray:
    """Return each person's agents in order. A last, short block spreads its rows evenly round the square."""
    blocks = []
    for first in range(0, people, agents):
        size = min(agents, people - first)
        starts = np.arange(size) * agents // size
        blocks.append(rng.permutation(agents)[(starts[:, None] + np.arange(sessions_each)) % agents])
    return np.vstack(blocks)


def _deal_tasks(agent: np.ndarray, suitable: list[np.ndarray], tasks: int, rng: np.random.Generator) -> np.ndarray:
    """Return a task for each entry of `agent`, whose rows are people."""
    from scipy.optimize import linear_sum_assignment  # slow to import, and needed nowhere else

    task, used = np.full(agent.shape, -1), np.zeros((agent.max() + 1, tasks))
    improved = True
    while improved:
        improved = False
        for person in rng.permutation(len(agent)):
            own, options, dealt = agent[person], rng.permutation(suitable[person]), task[person, 0] >= 0
            if dealt:
                used[own, task[person]] -= 1
            cost = used[own] + used.sum(axis=0)
            slots, picks = linear_sum_assignment(cost[:, options])
            improved |= not dealt or cost[slots, options[picks]].sum() < cost[slots, task[person]].sum()
            task[person] = options[picks]
            used[own, task[person]] += 1
    return task
