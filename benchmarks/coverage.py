"""How often do the intervals hold the truth, and how often is a winner named? Prints the tables of docs/calibration.md.

    python benchmarks/coverage.py [--studies 1000] [--seed 0]

Exits with 1 if a target is missed.
"""

import argparse
import sys
from collections.abc import Iterable, Iterator
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from collab_utils import rating
from collab_utils.rating.fit import Fit
from collab_utils.rating.simulation import Simulated

COVERAGE = (0.93, 0.97)
FALSE_WINNERS = 0.06

SPREADS = {"human_sd": 10, "task_sd": 13, "noise_sd": 15.5}
PAPER = {"people": 93, "sessions_each": [5] * 70 + [2] * 13 + [1] * 10, "tasks": 165, **SPREADS}
PILOT = {"people": 12, "sessions_each": 4, "tasks": 20, **SPREADS}
CEILING = PAPER | {name: 1.6 * sd for name, sd in SPREADS.items()} | {"ceiling": 100}
DESIGNS: dict[str, tuple[dict[str, Any], float]] = {  # with the agents' mean skill
    "Paper's size": (PAPER, 70),
    "Pilot": (PILOT, 70),
    "Ceiling": (CEILING, 88),
    "Few shared tasks": (PAPER | {"tasks": 5_000}, 70),
}
GAPS = np.array([-6.0, -3, 0, 3, 6])
RATINGS = {"people": 20, "sessions_each": 3, "tasks": 1, "human_sd": 0.5, "task_sd": 0, "noise_sd": 0.8}


def draw(count: int, seed: int, **design: Any) -> Iterator[Simulated]:
    """Yield independent studies of one design."""
    for own_seed in tqdm(np.random.SeedSequence(seed).generate_state(count), leave=False, disable=None):
        yield rating.simulate(**design, seed=int(own_seed))


def gaps_covered(fit: Fit, study: Simulated) -> float:
    """Return the share of pairs of agents whose interval holds their true gap in expected score."""
    truth = study.agents.set_index("agent_id")["expected"]
    found = {(a, b): fit.difference(a, b) for a, b in combinations(fit.covariance.index, 2)}
    return float(np.mean([gap.low <= truth[a] - truth[b] <= gap.high for (a, b), gap in found.items()]))


def coverage(studies: Iterable[Simulated]) -> pd.Series:
    """Return the coverage of 95% intervals. A lift with no interval is counted apart."""
    rows = []
    for study in studies:
        lifts = rating.lift(study.sessions, study.solo).merge(study.agents)
        given = lifts.dropna(subset="low")
        rows.append(
            {
                "Gaps, calibrated": gaps_covered(rating.calibrate(study.sessions), study),
                "Gaps, paper's priors": gaps_covered(rating.rate(study.sessions), study),
                "Lift": given["lift"].between(given["low"], given["high"]).mean(),
                "Lift undefined": 1 - len(given) / len(lifts),
            }
        )
    return pd.DataFrame(rows).mean()


def winners(studies: Iterable[Simulated]) -> pd.Series:
    """Return how often a winner is named. For the paper's priors the same test is put to their intervals."""
    rows = []
    for study in studies:
        paper = rating.rate(study.sessions)
        best, *others = paper.agents["agent_id"]
        rows.append(
            {
                "Calibrated": rating.verdict(rating.calibrate(study.sessions), draws=1).decided,
                "Paper's priors": all(paper.difference(best, other).low > 0 for other in others),
            }
        )
    return pd.DataFrame(rows).mean()


def early_looks(studies: Iterable[Simulated], looks: int = 6) -> pd.Series:
    """Return how often a winner is named at the end, and at any of several looks as people come in."""
    rows = []
    for study in studies:
        person, ids = pd.factorize(study.sessions["human_id"])
        so_far = (study.sessions[person < len(ids) * look / looks] for look in range(1, looks + 1))
        decided = [rating.verdict(rating.calibrate(sessions), draws=1).decided for sessions in so_far]
        rows.append({"At the end": decided[-1], "At any look": any(decided)})
    return pd.DataFrame(rows).mean()


def picks(studies: Iterable[Simulated]) -> pd.DataFrame:
    """Return how often each tool comes first, once the scores are rounded to ratings of 1 to 5."""
    rows = []
    for study in studies:
        sessions = study.sessions.assign(score=study.sessions["score"].round().clip(1, 5))
        rows.append(
            {
                "Calibrated": rating.verdict(rating.calibrate(sessions), draws=1).best,
                "Paper's priors": rating.rate(sessions).agents["agent_id"].iloc[0],
            }
        )
    return pd.DataFrame(rows).apply(pd.Series.value_counts, normalize=True).fillna(0)


def tools(edge: float) -> dict[str, Any]:
    """Return a design of three tools used 3 : 2 : 1, in which the least used is better by `edge`."""
    return RATINGS | {"skills": {"most": 3.2, "middle": 3.2, "least": 3.2 + edge}, "shares": [3, 2, 1]}


def show(title: str, table: pd.DataFrame) -> None:
    """Print shares as a Markdown table."""
    rows = [["", *table], ["---", *["---:"] * table.shape[1]]]
    rows += [[name, *(f"{share:.1%}" for share in shares)] for name, shares in table.iterrows()]
    print(title, "", *(f"| {' | '.join(row)} |" for row in rows), "", sep="\n", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description="Measure the calibrated rating on simulated studies.")
    parser.add_argument("--studies", type=int, default=1_000, help="simulated studies for each row")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    def studies(design: dict[str, Any], **truth: Any) -> Iterator[Simulated]:
        return draw(args.studies, args.seed, **design, **truth)

    covered = pd.DataFrame(
        {name: coverage(studies(design, skills=mean + GAPS, lift=4)) for name, (design, mean) in DESIGNS.items()}
    ).T
    show("95% intervals that hold the truth", covered)

    ties = {f"{name}, five equal": (design, np.full(5, mean)) for name, (design, mean) in DESIGNS.items()}
    ties["Paper's size, two equal far ahead"] = PAPER, np.array([85, 85, 60, 60, 60])
    named = pd.DataFrame({name: winners(studies(design, skills=skills)) for name, (design, skills) in ties.items()}).T
    show("Studies that name a winner when there is none", named)

    looking = early_looks(studies(PILOT | {"people": 48}, skills=[70, 70]))
    show("Looking six times", looking.to_frame("Two equal agents, 192 sessions").T)

    equal, ahead = picks(studies(tools(0))), picks(studies(tools(0.5)))
    firsts = {f"All equal, {tool} used": equal.loc[tool] for tool in ("most", "middle", "least") if tool in equal.index}
    show("Tools that come first", pd.DataFrame(firsts | {"Least used, half a point better": ahead.loc["least"]}).T)

    shares = covered[["Gaps, calibrated", "Lift"]].stack()
    missed = [": ".join(cell) for cell in shares.index[~shares.between(*COVERAGE)]]
    missed += named.index[(named["Calibrated"] > FALSE_WINNERS) & named.index.str.contains("five")].tolist()
    print(f"Missed: {'; '.join(missed)}." if missed else "Every target is met.")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
