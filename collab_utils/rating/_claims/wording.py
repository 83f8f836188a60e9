"""A verdict and its checks in plain words, for `Verdict.sentences` and for the report alike.

`words` puts a gap into words, given it alone or with the ends of its interval.
"""

from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from collab_utils.rating._claims.checking import CHECKS
from collab_utils.words import count, joined, number

Row = Mapping[str, Any]
Words = Callable[..., str]


def explained(checks: pd.DataFrame, words: Words) -> list[str]:
    """Say what a claim hangs on or needs beside it, by its first two causes, and then what would settle it."""
    failed = checks[checks["holds"].eq(False).fillna(False) & (checks["cause"] != "none")]
    if (failed["cause"] != "together").any():  # which then tells nothing more
        failed = failed[failed["cause"] != "together"]
    caveats = checks[checks["qualifies"]].dropna(subset="estimate")
    rows = (failed if len(failed) else caveats).drop_duplicates("cause").head(2).to_dict("records")
    said = []
    for opening, row in zip(["But", "Also,"], rows, strict=False):
        check = CHECKS[row["cause"]]
        said.append(f"{opening} {check.doubt.format(**row)}.")
        if pd.isna(row["estimate"]):
            said.append(check.without_fit.format(**row))
        else:
            size = words(row["estimate"], row["low"], row["high"])
            said.append(f"{row['check']}, the result against {row['versus']} is {size}.")
    remedies = dict.fromkeys(CHECKS[row["cause"]].remedy.format(**row) for row in rows)
    return [" ".join(filter(None, said)), f"To settle it, {', and '.join(remedies)}." if len(failed) else ""]


def verdict_sentences(
    verdict: Row, checks: pd.DataFrame, leads: str = "leads", words: Words | None = None
) -> list[str]:
    """Word a row of `verdict_table`: two items of finding, and then advice. `leads` follows the best agent's name."""
    best, why_not = verdict["best"], verdict["why_not"]
    if why_not == "only agent":
        return [f"{best} is the only agent, so there is nothing to compare it with."]
    standing = _standing(verdict, "looks best" if why_not == "failed check" else leads, words)
    words = words or _in_points
    doubts, remedy = explained(checks, words)
    if why_not == "failed check":
        return [f"There is no winner. {standing}", doubts, remedy]
    finding = [_finding(verdict), doubts if verdict["decided"] else "", _on_other_tasks(verdict), _hanging(verdict)]
    return [standing, " ".join(filter(None, finding)), *_advice(verdict, checks, words)]


def _where(verdict: Row) -> str:
    return {"new": " on new tasks like these", "these": _own_tasks(verdict), "": ""}[verdict["tasks"]]


def _own_tasks(verdict: Row) -> str:
    return f" on the study's {count(verdict['task_count'], 'task')}"


def _figures(*gap: float) -> list[str]:
    mean, margin = abs(gap[0]), gap[-1] - gap[0] or abs(gap[0])
    scale = margin / 10 if mean < margin / 10 and margin >= 10 else margin  # or a lead would round to none
    return [number(value, scale) for value in gap]


def _in_points(*gap: float) -> str:
    mean, *ends = _figures(*gap)
    return f"{mean} points ({' to '.join(ends)})" if ends else f"{mean} points"


def _standing(verdict: Row, leads: str, words: Words | None) -> str:
    best, second = verdict["best"], verdict["runner_up"]
    lead = verdict["lead"], verdict["low"], verdict["high"]
    if words:
        return f"{best} {leads}. Against {second}: {words(*lead)}."
    mean, low, high = _figures(*lead)
    interval = f"({100 * (1 - verdict['alpha']):g}% interval {low} to {high})"
    if float(mean.replace(",", "")):
        return f"{best} {leads}, {mean} points ahead of {second} {interval}."
    return f"{best} and {second} are level {interval}."


def _finding(verdict: Row) -> str:
    best, where = verdict["best"], _where(verdict)
    early = ", even at this early look" if verdict["interim"] else ""
    result = "ahead" if verdict["tasks"] == "these" else "the winner"
    finding = {
        "": f"The lead is more than chance would explain{early}, so {best} is {result}{where}.",
        "early look": "It is too close to call at this early look: before the planned end, a lead must be far clearer.",
        "too close": f"It is too close to call{where}: {verdict['rival']} could be as good or better.",
        "not linked": "",
    }[verdict["why_not"]]
    if not verdict["unlinked"]:
        return finding
    return (
        f"{finding} No person links {best} with {verdict['unlinked']}, so the gap between them is an association: "
        "it may be the people's, and not the agents'."
    ).strip()


def _on_other_tasks(verdict: Row) -> str:
    if verdict["tasks"] == "new" and verdict["carries"] and not verdict["decided"]:
        return f"But {verdict['best']} is clearly ahead{_own_tasks(verdict)}."
    if verdict["tasks"] != "these" or not verdict["decided"]:
        return ""
    if verdict["carries"]:
        return "That carries over to new tasks like them."
    if verdict["task_count"] == 1:
        return "One task cannot show whether that carries over to others."
    return "The study does not show whether that carries over to other tasks."


def _hanging(verdict: Row) -> str:
    if not verdict["stray"]:
        return ""
    rows, best = str(verdict["stray_rows"]).split(", "), verdict["best_without_stray"]
    cause, it = {
        "person": ("one person, whose scores are unlike the others'", "them"),
        "score": (f"one stray score, in row {rows[0]}", "it"),
        "scores": (f"{len(rows)} stray scores, in rows {joined(rows)}", "them"),
    }[verdict["stray"]]
    if best != verdict["best"]:
        return f"The pick hangs on {cause}: without {it}, the pick is {best}."
    otherwise = (
        "the lead is more than chance would explain" if verdict["decided_without_stray"] else "it could be chance"
    )
    return f"The verdict hangs on {cause}: without {it}, {otherwise}."


def _advice(verdict: Row, checks: pd.DataFrame, words: Words) -> list[str]:
    best = verdict["best"]
    if verdict["unlinked"]:
        return [
            f"The best pick today is {best} only if the groups of people are alike.",
            "To find out, have some people use agents of both groups, or assign the agents at random.",
        ]
    if verdict["decided"] and checks["qualifies"].any():
        subjects = joined(checks.loc[checks["qualifies"], "subject"].unique())
        return [f"{best} is the best pick only on average. Choose by {subjects}, if you can."]
    chance = "over 99%" if verdict["p_best"] > 0.99 else f"about {verdict['p_best']:.0%}"
    said = [f"The best pick today is {best}: its chance of being the best is {chance}."]
    if verdict["decided"]:
        return said
    if verdict["loss_if_wrong"] > 0:
        said.append(f"If another agent is better, its likely lead is {words(verdict['loss_if_wrong'])}.")
    if verdict["why_not"] == "early look":
        return [*said, "Carry on to the planned end, where a lead as clear as this would settle it."]
    if pd.isna(verdict["more_sessions"]):
        return [*said, "The gap is too small to say how many more sessions would settle it."]
    needs = ["new people", *filter(None, verdict["also_needs"].split("; "))]
    same = "; the same tasks will do" if verdict["tasks"] else ""
    if verdict["more_tasks"]:
        needs, same = [*needs, f"about {count(verdict['more_tasks'], 'new task')}"], ""
    return [
        *said,
        f"If the gap is as it looks, roughly {count(verdict['more_sessions'], 'more session')} would settle it, with a "
        f"chance of {verdict['power']:.0%}. That takes {joined(needs)}{same}.",
    ]
