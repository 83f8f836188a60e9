"""The calibrated rating: score = agent + person + task + noise, with the variances taken from the data.

An agent's skill is a fixed effect, which is the limit of a wide prior: its expected score with an average person on an
average task, in the units of the scores. A person's skill is what they add to that, so people average zero. The model
gives the estimates. Their intervals come from `jackknife`, and hold where the model does not.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from collab_utils._errors import InputError
from collab_utils.rating._mixed.columns import fixed_effects, ways_to_cluster
from collab_utils.rating._mixed.correction import corrected_scores
from collab_utils.rating._mixed.jackknife import Jackknife
from collab_utils.rating._mixed.model import FEWEST_REPEATING, TERMS, Mixed, Model, NoFit, groupings
from collab_utils.rating.design import Design, blank, require
from collab_utils.rating.fit import Contrasts, Fit, check_not_negative, check_tasks, tables
from collab_utils.words import abridged, joined

HEAVY_USERS = "A few people have many of the sessions. Theirs count for less, so that they do not rule the rating."


@dataclass(frozen=True)
class Calibrated(Fit):
    """A rating with estimated uncertainty. Agents are ranked by mu, and people by mu - k sigma.

    `variances` has human, task and noise. A term that could not be fitted is 0 there and has no row in `variation`
    (source, variance, share), and `notes` says why. `residuals` has fitted and residual for each scored session.
    `sigma` and `covariance` are the model's own. Intervals and chances use the jackknife's standard errors instead.

    `tasks` is what the intervals speak of: "new", "these" (always so with one task), or None if the study names none.
    `groups` holds the agents that can be compared fairly: all in one if they were assigned, else as people link them.
    `correction` is None, or has agent_id, checked (sessions), judged (mu before) and correction (what was added).
    """

    variances: dict[str, float]
    variation: pd.DataFrame
    residuals: pd.DataFrame = field(repr=False)
    notes: list[str]
    tasks: str | None
    task_count: int
    groups: list[list[str]]
    correction: pd.DataFrame | None
    design: Design = field(repr=False)
    unscored: pd.DataFrame = field(repr=False)  # the sessions that were given with no score
    plain: Jackknife = field(repr=False)  # of the model itself, with no weights and no correction
    jackknife: Jackknife = field(repr=False)
    arguments: dict[str, Any] = field(repr=False)  # of `calibrate`, to fit other sessions in the same way
    _centre: np.ndarray = field(repr=False)

    @property
    def is_weighted(self) -> bool:
        """Whether there are heavy users, whose sessions count for less."""
        return HEAVY_USERS in self.notes

    def about(self, tasks: str) -> "Calibrated":
        """Return the same fit, with intervals that speak of "new" tasks or of "these". Nothing is fitted again."""
        check_tasks(tasks)
        return replace(self, tasks=_scope(tasks, self.task_count))

    def among(self, agents: Iterable[str]) -> "Calibrated":
        """Return the same fit with only these agents in the running. The others' sessions still link the people."""
        kept = self.agents[self.agents["agent_id"].isin(wanted := set(agents))].reset_index(drop=True)
        if kept.empty:
            raise NoFit("None of the agents has a session that could be rated.")
        groups = [[agent for agent in group if agent in wanted] for group in self.groups]
        kept["rank"] = kept["rank"].rank(method="min").astype(int)
        return replace(self, agents=kept, groups=[group for group in groups if group])

    def refit(self, sessions: pd.DataFrame, **changes: Any) -> "Calibrated":
        """Fit other sessions in the same way, but for any `changes` to the arguments of `calibrate`."""
        arguments: dict[str, Any] = {"tasks": self.tasks or "new", **self.arguments, **changes}
        return calibrate(sessions, **arguments)

    def contrasts(self, weights: np.ndarray) -> Contrasts:
        """Estimate sums of the agents' skills. Each row has a weight for each agent, in the order of `covariance`."""
        rows = np.hstack([weights, np.outer(weights.sum(axis=1), self._centre)])
        return self.jackknife.contrasts(rows, self.tasks or "new")

    def intervals(self, level: float = 0.95) -> pd.DataFrame:
        """Return agent_id, mu, low and high, best first. To compare two agents use `difference`, not the overlap."""
        low, high = self.contrasts(self.weights_of(self.agents["agent_id"])).interval(level)
        return self.agents[["agent_id", "mu"]].assign(low=low, high=high)

    def p_value(self, a: str, b: str) -> float:
        """Return the two-sided p-value of the gap between two agents. It is below 1 - level where 0 is outside."""
        return self._gap(a, b).p.item()

    def reliability(self, n: float | np.ndarray | pd.Series) -> float | np.ndarray | pd.Series:
        """Return the share of the spread in people's ratings that is real when each has `n` sessions.

        It is NaN unless the person term was fitted, and at least five people have several sessions.
        """
        if np.any(n <= 0):
            raise InputError("Reliability needs a number of sessions above 0.")
        measured = "person" in set(self.variation["source"]) and (self.humans["n"] > 1).sum() >= FEWEST_REPEATING
        person = self.variances["human"] if measured else math.nan
        error = noise = self.variances["noise"]
        if task := self.variances["task"]:  # add what the other sessions leave unknown of each one's task
            level = groupings(self.design)["task"]
            error += float(np.mean(1 / (1 / task + (np.bincount(level)[level] - 1) / noise)))
        return person / (person + error / n)


def calibrate(
    sessions: pd.DataFrame,
    k: float = 3,
    terms: Sequence[str] = TERMS,
    *,
    tasks: str = "new",
    clusters: Sequence[str] = (),
    covariates: Sequence[str] = (),
    checked: str | None = None,
    chances: str | None = None,
    assigned: bool = False,
    within: Sequence[str] = (),
    ignore: Sequence[str] = (),
) -> Calibrated:
    """Rate agents and people, with the variances taken from the data and with intervals from a cluster jackknife.

    Parameters
    ----------
    sessions
        A row for each session, with agent_id, human_id, score and, if there is one, task_id.
    k
        How many SDs are taken off for a person's conservative rating.
    terms
        The columns that get a random effect.
    tasks
        Whether the intervals speak of "new" tasks like the study's, or of "these".
    clusters
        Columns within whose groups the sessions are correlated, such as classes.
    covariates
        Columns to adjust for.
    checked
        A column of people's grades for a random part of the sessions. They take out the judges' bias.
    chances
        A column with each session's chance of being drawn for those grades, if the chances were unequal.
    assigned
        Whether agents were given at random. They can then be compared though no person links them.
    within
        "human_id" compares the agents only within people, and "task_id" only within tasks.
    ignore
        Columns that are results of a session, such as further outcomes. No check allows for them.

    Returns
    -------
    Calibrated
        The fit. Where nothing can be estimated, `NoFit` is raised instead, and says what would help.

    Examples
    --------
    >>> gap = rating.calibrate(sessions).difference("b", "a")
    >>> gap.low < 10 < gap.high  # the true gap
    True
    """
    check_not_negative(k=k)
    check_tasks(tasks)
    if chances is not None and checked is None:
        raise InputError("chances weights the sessions that people graded. Name the column of their grades as checked.")
    require(sessions, [column for column in (checked, chances) if column is not None])
    clusters, covariates, within = (require(sessions, columns) for columns in (clusters, covariates, within))
    design, notes = _complete(sessions, covariates)
    ids = design.agent_ids
    groups = groupings(design, terms)
    task_count = int(design.task.max()) + 1
    if "task_id" in terms and not task_count:
        notes.append("The sessions name no tasks, so differences between tasks count as noise.")
    elif "task_id" in terms and (empty := np.sum(design.task < 0)):
        notes.append(
            f"The task is blank in {empty:,} of {len(design.task):,} sessions. "
            "Each such session counts as its own task."
        )
    for name in [name for name, level in groups.items() if f"{name}_id" in within and level.max() < len(ids)]:
        del groups[name]  # so few that their shares of the agents stand for them
    weights = design.weights()
    x, centre, about_covariates = fixed_effects(design, covariates, within, weights)
    mixed = Model(x, groups).fit(design.score)
    ways, about_clusters = ways_to_cluster(design, clusters)
    plain = Jackknife(mixed.solution, ways, design.agent)
    notes += about_covariates + about_clusters + _single_cluster_notes(design, plain)
    notes += [HEAVY_USERS] * (weights is not None)

    def estimated(y: np.ndarray) -> Jackknife:
        return Jackknife(mixed.applied_to(y, weights), ways, design.agent)

    residual = mixed.solution.residuals
    rows = np.hstack([np.eye(len(ids)), np.tile(centre, (len(ids), 1))])
    jackknife = plain if weights is None else estimated(design.score)
    mu, covariance = jackknife.model.combined(rows)
    variation, correction = _variation(mixed, mu, covariance), None
    if checked is not None:
        jackknife = estimated(corrected_scores(design.sessions, checked, chances))
        counts = np.bincount(design.agent[~blank(design.sessions[checked])])
        correction = pd.DataFrame({"agent_id": ids, "checked": counts, "judged": mu})
        mu, covariance = jackknife.model.combined(rows)
        correction["correction"] = mu - correction["judged"]

    people = np.zeros(len(design.human_ids))
    human_mu, human_sigma = mixed.solution.effects("human") if "human" in mixed.variances else (people, people)
    linked = [ids.tolist()] if assigned else design.linked_groups()
    if len(linked) > 1:
        notes.append(
            "No person links some of the agents to the others. The gaps between them are fair only if people were "
            "given their agents at random."
        )
    return Calibrated(
        *tables(design, mu, covariance, human_mu, human_sigma, k, agents_by_mean=True),
        variances={"human": 0.0, "task": 0.0} | mixed.variances,
        variation=variation,
        residuals=pd.DataFrame({"fitted": design.score - residual, "residual": residual}, index=design.sessions.index),
        notes=notes + mixed.notes,
        tasks=_scope(tasks, task_count),
        task_count=task_count,
        groups=linked,
        correction=correction,
        design=design,
        unscored=sessions[sessions["score"].isna()],
        plain=plain,
        jackknife=jackknife,
        arguments=dict(  # noqa: C408
            k=k,
            terms=terms,
            clusters=clusters,
            covariates=covariates,
            checked=checked,
            chances=chances,
            assigned=assigned,
            within=within,
            ignore=[ignore] if isinstance(ignore, str) else ignore,
        ),
        _centre=centre,
    )


def _scope(tasks: str, count: int) -> str | None:
    """Return which tasks the intervals can apply to. A study of one task cannot generalise to new ones."""
    return tasks if count > 1 else "these" if count else None


def _complete(sessions: pd.DataFrame, covariates: list[str]) -> tuple[Design, list[str]]:
    """Code the scored sessions that have every covariate, and say how many do not."""
    design = Design.of(sessions.copy(deep=False))  # the fit keeps them, and the caller may go on to change theirs
    if not (scored := len(design.score)):
        raise NoFit("No session has a score yet. Grade the sessions, or fill in their scores.")
    missing = {column: gaps for column in covariates if (gaps := blank(design.sessions[column])).any()}
    if not missing:
        return design, []
    lacking, which = np.any(list(missing.values()), axis=0), " or ".join(missing)
    if lacking.all():
        raise NoFit(f"Every scored session lacks {which}. Fill it in, or leave it out of the covariates.")
    kept = Design.of(design.sessions[~lacking])
    note = f"Left out for lack of {which}: {lacking.sum():,} of {scored:,} scored sessions."
    if len(lost := design.agent_ids.difference(kept.agent_ids, sort=False)):
        note += f" That leaves none of {joined(lost)}."
    return kept, [note]


def _single_cluster_notes(design: Design, jackknife: Jackknife) -> list[str]:
    """Say which agents have all their sessions in one of several clusters."""
    notes = []
    for name, lone in jackknife.lone.items():
        if len(lone):
            which = abridged(design.agent_ids[lone].tolist(), 3)
            unit = {"human": "person" if design.human.any() else "session"}.get(name, name.removeprefix("column "))
            where = " on new tasks" if name == "task" else ""
            notes.append(f"Only one {unit} speaks for {which}, so the intervals{where} are very wide there.")
    return notes


def _variation(mixed: Mixed, mean: np.ndarray, cov: np.ndarray) -> pd.DataFrame:
    """Tabulate the variances. The agents' is the spread of their skills, less what sampling error adds to it."""
    sources = {"human": "person", "task": "task", "noise": "noise"}
    parts = {source: mixed.variances[name] for name, source in sources.items() if name in mixed.variances}
    if len(mean) > 1:
        sampling = (cov.trace() - cov.sum() / len(mean)) / (len(mean) - 1)
        parts = {"agent": max(0.0, mean.var(ddof=1) - sampling), **parts}
    variance = np.array(list(parts.values()))
    return pd.DataFrame({"source": list(parts), "variance": variance, "share": variance / variance.sum()})
