"""The two ratings beside dense algebra, lme4 and statsmodels, on simulated studies."""

import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from measure import ROOT, Measured, Row, command, faster, function, in_turns, slower

from collab_utils import rating
from collab_utils.rating._paper import resampling
from collab_utils.rating.design import Design

Work = Callable[[], np.ndarray]
Size = tuple[int, int, int, int]  # sessions, people, agents, tasks
PAPER: Size = (386, 93, 5, 165)


def study(size: Size) -> pd.DataFrame:
    """Everyone has a session, and the rest fall at random."""
    n, people, agents, tasks = size
    rng = np.random.default_rng(0)
    codes = {
        "human_id": (rng.permutation(np.r_[:people, rng.integers(people, size=n - people)]), people, 10),
        "agent_id": (rng.integers(agents, size=n), agents, 3),
        "task_id": (rng.permutation(np.r_[:tasks, rng.integers(tasks, size=n - tasks)]), tasks, 13),
    }
    score = 70 + rng.normal(0, 15.5, n) + sum(rng.normal(0, sd, count)[code] for code, count, sd in codes.values())
    ids = {
        name: pd.array([f"{name[0]}{i:06}" for i in range(count)], "str")[code]
        for name, (code, count, _) in codes.items()
    }
    return pd.DataFrame(ids).assign(score=score)


def dense(agent: np.ndarray, human: np.ndarray, score: np.ndarray, agents: int, size: int) -> np.ndarray:
    """Build the precision over everyone, solve it and invert it, as the authors' code does. Returns mu and sigma."""
    precision, human = np.eye(size), human + agents
    for rows, columns in ((agent, agent), (human, human), (agent, human), (human, agent)):
        np.add.at(precision, (rows, columns), 1)
    evidence = np.bincount(agent, score, size) + np.bincount(human, score, size)
    return np.array([np.linalg.solve(precision, evidence), np.sqrt(np.diag(np.linalg.inv(precision)))])


def dense_refits(design: Design, samples: Callable[[], Iterator[np.ndarray]]) -> Work:
    agents, size = len(design.agent_ids), len(design.agent_ids) + len(design.human_ids)

    def ranks(rows: np.ndarray) -> np.ndarray:
        mu, sigma = dense(design.agent[rows], design.human[rows], design.score[rows], agents, size)[:, :agents]
        return (3 * sigma - mu).argsort().argsort() + 1

    return lambda: np.array([ranks(rows) for rows in samples()])


def our_rating(size: Size) -> Callable[[], object]:
    sessions = study(size)
    return lambda: rating.rate(sessions)


def dense_rating(size: Size) -> Work:
    design = Design.of(study(size))
    return lambda: dense(design.agent, design.human, design.score, size[2], size[1] + size[2])


def our_bootstrap() -> Work:
    sessions = study(PAPER)
    return lambda: rating.bootstrap(sessions, 10_000).ranks.to_numpy()


def dense_bootstrap() -> Work:
    design = resampling._nameless(Design.of(study(PAPER)))  # the same draws, so that every rank can be compared
    order = np.lexsort((design.score, design.agent, design.human))

    def samples() -> Iterator[np.ndarray]:
        for rng in np.random.default_rng(0).spawn(10_000 // resampling.SHARE):
            yield from order[rng.integers(len(order), size=(resampling.SHARE, len(order)), dtype=np.uint16)]

    return dense_refits(design, samples)


def our_leave_one_out() -> Work:
    sessions = study(PAPER)
    return lambda: np.vstack([rating.leave_one_out(sessions, column).ranks for column in ("human_id", "task_id")])


def without_each_person(size: Size) -> Callable[[], object]:
    sessions = study(size)
    return lambda: rating.leave_one_out(sessions, "human_id").agents


def dense_leave_one_out() -> Work:
    sessions = study(PAPER)
    groups = [pd.factorize(sessions[column], sort=True)[0] for column in ("human_id", "task_id")]
    return dense_refits(Design.of(sessions), lambda: (group != g for group in groups for g in range(group.max() + 1)))


def our_reml(size: Size) -> Work:
    sessions = study(size)

    def fit() -> np.ndarray:
        """The fit, with each agent's interval and those of the gaps to the leader."""
        found = rating.calibrate(sessions)
        found.intervals()
        found.contrasts(np.eye(size[2])[0] - np.eye(size[2])[1:]).interval(0.95)
        return np.array([found.variances[name] for name in ("human", "task", "noise")])

    return fit


def statsmodels_reml(size: Size) -> Work:
    import statsmodels.formula.api as smf

    sessions, crossed = study(size), {name: f"0 + C({name})" for name in ("human_id", "task_id")}

    def fit() -> np.ndarray:
        model = smf.mixedlm(
            "score ~ 0 + agent_id", sessions, groups=np.ones(size[0]), re_formula="0", vc_formula=crossed
        )
        result = model.fit(method="lbfgs")
        return np.array([*result.vcomp, result.scale])

    return fit


def lme4_reml(size: Size, repeats: int, *, as_a_process: bool = False) -> Measured | None:
    if (
        not shutil.which("Rscript")
        or subprocess.run(["Rscript", "-e", "library(lme4)"], capture_output=True).returncode
    ):
        return None
    with tempfile.TemporaryDirectory() as folder:
        study(size).to_csv(path := Path(folder, "sessions.csv"), index=False)
        whole = command("Rscript", ROOT / "benchmarks/lme4.R", path, repeats)
    seconds, *variances = map(float, whole.result.split())
    return Measured(whole.seconds if as_a_process else seconds, whole.megabytes, np.array(variances))


def paper_rating() -> Iterator[Row]:
    size = (20_000, 5_000, 5, 165)
    ours, theirs = function(our_rating, size, repeats=20), function(dense_rating, size)
    boards = [
        board.sort_values(board.columns[0])[["mu", "sigma"]] for board in (ours.result.agents, ours.result.humans)
    ]
    gap = abs(np.vstack(boards).T - theirs.result).max()
    yield faster("Exact rating: 20,000 sessions, 5,000 people", ours, "Dense solve and inverse", theirs, 500, gap, 1e-8)

    for work, fast, slow, times, repeats in [
        ("10,000 bootstrap rounds, paper's size", our_bootstrap, dense_bootstrap, 50, 2),
        ("Leave out each person and task, paper's size", our_leave_one_out, dense_leave_one_out, 20, 20),
    ]:
        ours, theirs = in_turns(partial(function, fast, repeats=repeats), partial(function, slow, repeats=repeats))
        yield faster(work, ours, "Dense refits", theirs, times, abs(ours.result - theirs.result).max(), 1e-8)

    size = (30_000, 3_000, 300, 165)
    ours, theirs = in_turns(*(partial(function, work, size, repeats=3) for work in (without_each_person, our_rating)))
    yield slower("Leave out each of 3,000 people among 300 agents", ours, "One fit", theirs, 50)

    ours, tenth = (function(our_rating, (10 * n, n, 20, 1_000), repeats=3) for n in (200_000, 20_000))
    ratio, work = ours.seconds / tenth.seconds, "Rating 2,000,000 sessions, 200,000 people"
    met = ratio <= 20 and ours.megabytes < 2048
    yield Row(work, ours, "A tenth of that", tenth, f"{ratio:.1f}× the time", "at most 20×, under 2 GB", met)
    ours = function(our_rating, (1_000_000, 100_000, 1_000, 1_000))
    yield Row("Rating 1,000 agents, 100,000 people", ours, "", None, "", "under 2 GB", ours.megabytes < 2048)


def calibrated_rating() -> Iterator[Row]:
    large = (100_000, 10_000, 5, 1_000)
    small, big = function(our_reml, PAPER, repeats=5), function(our_reml, large, repeats=2)
    for work, ours, beside, theirs, times in [
        (
            "Calibrated fit and intervals: 100,000 sessions, 10,000 people, 1,000 tasks",
            big,
            "lme4",
            lme4_reml(large, 1),
            10,
        ),
        ("Calibrated fit and intervals, paper's size", small, "lme4", lme4_reml(PAPER, 5), 0.5),
        (
            "Calibrated fit and intervals, paper's size",
            small,
            "statsmodels",
            function(statsmodels_reml, PAPER, repeats=2),
            1,
        ),
    ]:
        gap = abs(ours.result / theirs.result - 1).max() if theirs else 0
        row = faster(work, ours, beside, theirs, times, gap, 1e-3)
        yield row._replace(target=f"at most {1 / times:g}× the time") if times < 1 else row

    for tasks in (12, 1_000):
        tenth, ours = (function(our_reml, (10 * n, n, 20, tasks)) for n in (10_000, 100_000))
        work, ratio = (
            f"Calibrated fit and intervals: 1,000,000 sessions, {tasks:,} tasks",
            ours.megabytes / tenth.megabytes,
        )
        met = ratio <= 10 and ours.megabytes < 2048
        yield Row(work, ours, "A tenth of that", tenth, f"{ratio:.1f}× the memory", "at most 10×, under 2 GB", met)
    ours, work = function(our_reml, (75_000, 7_500, 1_100, 165)), "Calibrated fit and intervals: 1,100 agents"
    yield Row(work, ours, "", None, "", "under 2 GB", ours.megabytes < 2048)
