"""How often do the intervals hold the truth, and how often is a winner named? Prints the tables of docs/validation.md.

    python benchmarks/coverage.py [--studies 500] [--seed 0] [--keep FOLDER] [--only PART]

Exits with 1 if a target is missed. With --keep each finished cell is saved, and a run that was stopped carries on.
"""

import argparse
import sys
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import combinations, product
from pathlib import Path

import claims
import differences
import everyday
import numpy as np
import pandas as pd
import worlds
from tqdm import tqdm
from worlds import FEW_TASKS, PAPER, PILOT, WORLDS, Size, Study

from collab_utils import rating, stats
from collab_utils.rating.fit import Contrasts

COVERAGE, WORST_PAIR, AMONG_FIVE, BETWEEN_TWO, FOUND = 0.93, 0.90, 0.02, 0.06, 0.8
FROM_LOST_SCORES, FROM_CLASSES, FROM_CHOICE = 0.10, 0.07, 0.07  # the most studies with a false claim
COST_OF_TRIMMING, COST_OF_COLUMNS, COST_OF_SILENCE = 0.15, 0.03, 0.07  # the most power that checks may take
WITH_HEAVY_USERS, FROM_A_SAMPLE = 0.75, 0.05  # the least power, and the most false claims that a sample may add
SIZES = {"Paper": (PAPER, 1.07), "Few tasks": (FEW_TASKS, 1.22)}  # with the most that intervals may widen
SPREADS = {"human_sd": worlds.PERSON, "task_sd": worlds.TASK, "noise_sd": worlds.NOISE}

Found = dict[str, float]


def pairs(agents: int) -> np.ndarray:
    """Return the contrast of each two agents."""
    return np.array([a - b for a, b in combinations(np.eye(agents), 2)])


def has_winner(gaps: Contrasts, rows: np.ndarray, alpha: float = 0.05) -> bool:
    """The rule of `rating.verdict`, put to gaps that are already at hand: one agent is clear of every other."""
    clear = rows * np.sign(gaps.mean)[:, None] * (gaps.p < alpha)[:, None]
    return bool((clear > 0).sum(axis=0).max() == rows.shape[1] - 1)


def judge(name: str, gaps: Contrasts, rows: np.ndarray, truth: np.ndarray) -> Found:
    """Say which intervals hold the truth, and whether there is a winner once the true gaps are taken away."""
    errors = gaps._replace(mean=gaps.mean - rows @ truth)
    low, high = errors.interval(0.95)
    held = {f"{name} holds {i}": float(held) for i, held in enumerate(low * high <= 0)}
    return held | {f"{name} winner": has_winner(errors, rows), f"{name} width": np.mean(high - low)}


def rated(world: Callable[..., Study], size: Size, rng: np.random.Generator) -> Found:
    """Rate one study. Beside our intervals are the model's own, which know of no cluster and no correction."""
    study = world(size, rng)
    try:
        fit = rating.calibrate(study.sessions, **study.options)
    except rating.NoFit:
        return {"no fit": 1}
    rows = pairs(len(fit.agents))
    truth = study.truth[fit.covariance.index]
    found = judge("new", fit.contrasts(rows), rows, truth)
    found |= judge("model", fit.plain.model.contrasts(rows), rows, truth)
    if study.on_these is not None:
        found |= judge("these", fit.about("these").contrasts(rows), rows, study.on_these)
    if world is worlds.additive:
        paper = rating.rate(study.sessions)
        mu, variance = (
            paper.agents.sort_values("agent_id")["mu"],
            (rows @ paper.covariance.to_numpy() * rows).sum(axis=1),
        )
        found |= judge("paper", Contrasts(rows @ mu, np.sqrt(variance), np.full(len(rows), np.inf)), rows, truth)
    return found | {"no fit": 0}


def ten_looks(rng: np.random.Generator) -> Found:
    """Look after each tenth of the people, at two tied leaders far ahead of a third agent."""
    sessions, plain, strict = worlds.additive(PAPER, rng, [80, 80, 55]).sessions, False, False
    for look in range(1, 11):
        try:
            fit = rating.calibrate(sessions[sessions["human_id"] < PAPER.people * look / 10])
        except rating.NoFit:
            continue
        if len(fit.agents) > 1:
            rows = pairs(len(fit.agents))
            gaps = fit.contrasts(rows)
            plain |= has_winner(gaps, rows)
            strict |= has_winner(gaps, rows, rating.Thresholds().early if look < 10 else 0.05)
    return {"plain": plain, "strict": strict}


def no_lift(size: Size, rng: np.random.Generator) -> Found:
    """One agent, with one solo run a task, to which people add nothing."""
    each, seed = size.sessions // size.people, int(rng.integers(2**32))
    study = rating.simulate(size.people, each, [65], size.tasks, **SPREADS, seed=seed)
    both = study.sessions.merge(study.solo[["task_id", "score"]].rename(columns={"score": "alone"}))
    means = both.groupby("human_id")[["alone", "score"]].mean()
    return {
        "`lift`": rating.lift(study.sessions, study.solo)["p"].iloc[0] < 0.05,
        "`solo_paired_test`": rating.solo_paired_test(study.sessions, study.solo)["p"] < 0.05,
        "Signed ranks": stats.wilcoxon(means["alone"], means["score"])["p"] < 0.05,
    }


def first_tool(edge: float, rng: np.random.Generator) -> Found:
    """Three tools used 3 : 2 : 1 and rated 1 to 5. The least used is better by `edge`."""
    skills, spreads = (
        {"most": 3.2, "middle": 3.2, "least": 3.2 + edge},
        {"human_sd": 0.5, "task_sd": 0, "noise_sd": 0.8},
    )
    sessions = rating.simulate(20, 3, skills, 1, **spreads, shares=[3, 2, 1], seed=int(rng.integers(2**32))).sessions
    sessions["score"] = sessions["score"].round().clip(1, 5)
    fits = {"Calibrated": rating.calibrate(sessions), "Paper's priors": rating.rate(sessions)}
    return {f"{name} {tool}": fit.agents["agent_id"].iloc[0] == tool for name, fit in fits.items() for tool in skills}


@dataclass(frozen=True)
class Cells:
    """Runs a cell's studies, each from a seed of its own."""

    studies: int
    seed: int = 0
    keep: Path | None = None

    def mean(self, name: str, one: Callable[[np.random.Generator], Found]) -> pd.Series:
        saved = self.keep and self.keep / f"{name} {self.studies} {self.seed}.csv"
        if saved and saved.exists():
            return pd.read_csv(saved, index_col=0).iloc[:, 0]
        seeds = np.random.SeedSequence([self.seed, zlib.crc32(name.encode())]).spawn(self.studies)
        found = [one(np.random.default_rng(seed)) for seed in tqdm(seeds, name, leave=False, disable=None)]
        means = pd.DataFrame(found, dtype=float).mean()
        if saved:
            saved.parent.mkdir(parents=True, exist_ok=True)
            means.to_csv(saved)
        return means


def summary(found: pd.Series, name: str) -> Found:
    held = found.filter(like=f"{name} holds")
    return {"Coverage": held.mean(), "Worst pair": held.min(), "Winner": found[f"{name} winner"]}


def show(title: str, rows: dict[str, Found]) -> pd.DataFrame:
    """Print shares as a Markdown table."""
    table = pd.DataFrame(rows).T
    lines = [["", *table], ["---", *["---:"] * table.shape[1]]]
    lines += [[name, *("" if np.isnan(x) else f"{x:.1%}" for x in shares)] for name, shares in table.iterrows()]
    print(title, "", *(f"| {' | '.join(line)} |" for line in lines), "", sep="\n", flush=True)
    return table


def every_world(cells: Cells) -> Iterator[str]:
    """Print a table for each size, and yield the targets that are missed."""
    for label, (size, widest) in SIZES.items():
        found = {name: cells.mean(f"{name}, {label}", partial(rated, world, size)) for name, world in WORLDS.items()}
        rows = {
            name: summary(one, "new") | {"Model's coverage": summary(one, "model")["Coverage"]}
            for name, one in found.items()
        }
        table = show(label, rows | {"Agent by task, on these tasks": summary(found["Agent by task"], "these")})
        missed = {
            "coverage": table["Coverage"] < COVERAGE,
            "worst pair": table["Worst pair"] < WORST_PAIR,
            "winner": table["Winner"] > AMONG_FIVE,
        }
        yield from (f"{name}, {label}: {what}" for what, where in missed.items() for name in table.index[where])
        ratio = found["Additive"]["new width"] / found["Additive"]["model width"]
        print(f"In the additive world intervals are {ratio:.3f} times as wide as the model's (at most {widest}).")
        paper = summary(found["Additive"], "paper")
        print(f"There the paper's priors cover {paper['Coverage']:.1%}, and name a winner in {paper['Winner']:.1%}.")
        print(f"Studies with no fit: {sum(one['no fit'] for one in found.values()) * cells.studies:.0f}.\n", flush=True)
        if ratio > widest:
            yield f"{label}: width"


def two_equal(cells: Cells) -> Iterator[str]:
    rows, world = {}, partial(worlds.agent_by_task, skills=[65, 65])
    for tasks in (4, 6, 8):
        found = cells.mean(f"{tasks} tasks", partial(rated, world, Size(600, 1_200 // tasks, tasks)))
        rows[f"Agent by task, {tasks} tasks"] = {
            "Winner": found["new winner"],
            "Without the remedy": found["model winner"],
        }
    found = cells.mean("Ten looks", ten_looks)
    rows["Ten looks"] = {"Winner": found["strict"], "Without the remedy": found["plain"]}
    table = show("A winner between two equal agents", rows)
    yield from table.index[table["Winner"] > BETWEEN_TWO]


def by_task_and_person(cells: Cells) -> Iterator[str]:
    """Five arms at the size with few tasks. What is planted should be found, and nothing else."""
    trials = {
        name: (WORLDS[name], 0, None) for name in ("Additive", "Unequal noise", "Pass or fail", "Agent by person")
    }
    trials["Agent by task"] = worlds.agent_by_task, 0, "By task"
    trials["Experts gain 15 points less"] = worlds.additive, 15, "By kind of person"
    rows = {}
    for name, (world, loss, _) in trials.items():
        rows[name] = cells.mean(f"Differences, {name}", partial(differences.trial, world, FEW_TASKS, experts_lose=loss))
    for (name, question), share in show("A difference is reported", rows).stack().items():
        if share < FOUND if question == trials[name][2] else share > BETWEEN_TWO:
            yield f"{name}: {question.lower()}"


def checked_claims(cells: Cells) -> Iterator[str]:
    """Faulty data should seldom give a claim, and sound data should lose few to the checks."""
    false, true, hundred = {}, {}, claims.two_arms(100, 0)
    name = "100 an arm: the worst 15% of one arm lost, and 20% at random"
    false[name] = partial(claims.losing, hundred, False, 0.15, 0.2), FROM_LOST_SCORES
    false[name.replace("worst", "best")] = partial(claims.losing, hundred, False, 0.15, 0.2, best=True), 1  # no target
    for label, design in claims.DESIGNS.items():
        for worst, at_random in product((0.2, 0.4), (0, 0.1)):
            name = f"{label}: the worst {worst:.0%} of one arm lost" + ", and 10% at random" * bool(at_random)
            false[name] = partial(claims.losing, design, False, worst, at_random), FROM_LOST_SCORES
        true[f"{label}: 10% lost at random"] = partial(claims.losing, design, True, 0, 0.1), COST_OF_TRIMMING
    true["40 an arm: five spare columns"] = partial(claims.spare_columns, claims.DESIGNS["40 an arm"]), COST_OF_COLUMNS
    true["40 an arm: gender and site"] = partial(claims.gender_and_site, claims.two_arms(40, 0.7)), COST_OF_COLUMNS
    false["12 classes that share an agent"] = partial(claims.classes, 12), FROM_CLASSES

    table = show("A claim where there is no gap", {name: cells.mean(name, one) for name, (one, _) in false.items()})
    yield from (name for name, (_, most) in false.items() if table.at[name, "Checked"] > most)
    table = show("A claim where there is a gap", {name: cells.mean(name, one) for name, (one, _) in true.items()})
    cost = (table["Unchecked"] - table["Checked"]).round(9)
    yield from (name for name, (_, most) in true.items() if cost[name] > most)


def everyday_use(cells: Cells) -> Iterator[str]:
    """Where people choose their agent, equal ones should seldom give a winner, and a true gap should still be found."""
    false = {name: cells.mean(name, partial(everyday.winner, world)) for name, world in everyday.EQUAL.items()}
    table = show("A winner between equal agents that people chose", false)
    yield from table.index[table["Checked"] > FROM_CHOICE]

    small, wide = partial(everyday.fair, 12, 6, 8), partial(everyday.fair, 40, 2, 8)
    true = {
        "12 people of 6 sessions, nothing stated": (partial(everyday.winner, small), COST_OF_SILENCE),
        "12 people of 6 sessions, assigned": (partial(everyday.winner, small, assigned=True), COST_OF_COLUMNS),
        "40 people of 2 sessions, nothing stated": (partial(everyday.winner, wide), 1),  # no target
    }
    table = show("A winner where there is a gap", {name: cells.mean(name, one) for name, (one, _) in true.items()})
    cost = (table["Unchecked"] - table["Checked"]).round(9)
    yield from (name for name, (_, most) in true.items() if cost[name] > most)

    sizes = {"Heavy users, no tasks": 1, "Heavy users, 40 tasks": 40}
    table = show("Heavy users", {name: cells.mean(name, partial(everyday.heavy_users, n)) for name, n in sizes.items()})
    yield from table.index[(table["Power"] < WITH_HEAVY_USERS) | (table["Coverage"] < COVERAGE)]

    stated = {"Halving judge, nothing stated": False, "Halving judge, said to be assigned": True}
    rows = {name: cells.mean(name, partial(everyday.halving_judge, assigned=said)) for name, said in stated.items()}
    table = show("A winner between equal agents on uneven tasks", rows)
    yield from table.index[(table["People grade 30%"] - table["People grade all"]).round(9) > FROM_A_SAMPLE]


def other_questions(cells: Cells) -> Iterator[str]:
    """These have no targets."""
    lifts = {label: cells.mean(f"Lift, {label}", partial(no_lift, size)) for label, (size, _) in SIZES.items()}
    show("A lift is found where there is none", lifts)
    pilot = cells.mean("Pilot", partial(rated, partial(worlds.additive, skills=[65] * 3), PILOT))
    few_grades = cells.mean("Pilot, few grades", partial(rated, worlds.fewest_grades, PILOT))
    rows = {"Additive": summary(pilot, "new"), "A biased judge, and 3 grades an agent": summary(few_grades, "new")}
    show("A pilot of three equal agents", rows)
    equal, ahead = (cells.mean(f"Tools {edge}", partial(first_tool, edge)) for edge in (0, 0.5))
    cases = {f"All equal, {tool} used": (equal, tool) for tool in ("most", "middle", "least")}
    cases["Least used, half a point better"] = ahead, "least"
    fits = "Calibrated", "Paper's priors"
    show(
        "Tools that come first",
        {case: {fit: one[f"{fit} {tool}"] for fit in fits} for case, (one, tool) in cases.items()},
    )
    yield from ()


PARTS = {
    "everyday": everyday_use,
    "claims": checked_claims,
    "worlds": every_world,
    "equals": two_equal,
    "kinds": by_task_and_person,
    "others": other_questions,
}


def main() -> int:
    parser = argparse.ArgumentParser(description="Measure the calibrated rating on simulated studies.")
    parser.add_argument("--studies", type=int, default=500, help="simulated studies for each cell")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="a folder for finished cells; empty it when the code changes")
    parser.add_argument("--only", choices=PARTS, help="run one part")
    given = parser.parse_args()
    cells = Cells(given.studies, given.seed, given.keep)
    missed = [target for name, part in PARTS.items() if given.only in (None, name) for target in part(cells)]
    print(f"Missed: {'; '.join(missed)}." if missed else "Every target is met.")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
