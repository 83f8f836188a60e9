"""A verdict and its checks in plain words, for `Verdict.sentences` and for the report alike.

`words` puts a gap into words, given it alone or with the ends of its interval.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from collab_utils.rating._claims.checking import CHECKS, failures, objection_of
from collab_utils.words import count, joined, number

Row = Mapping[str, Any]
Words = Callable[..., str]

LIKELY = 0.75  # a smaller chance of being the best is no reason to act
_RESULTS = {
    "stays clear": ("Not clear", "Clear"),
    "same sign": ("The other one ahead", "The same one ahead"),
    "not reversed": ("Reversed", "Not reversed"),
    "fails": ("Fails", "Holds"),
}


def results_of(checks: pd.DataFrame) -> list[str]:
    """Say how a claim came out of each check."""
    return [_result(row) for row in checks.to_dict("records")]


def _result(row: Mapping[Any, Any]) -> str:
    if row["qualifies"]:
        return "Needs a caveat"
    if pd.isna(row["holds"]):
        return "For information"
    rule = "stays clear" if row["cause"] == "none" else CHECKS[row["cause"]].rule
    return _RESULTS[rule][bool(row["holds"])]


def checks_in_a_line(checks: pd.DataFrame) -> str:
    """Sum up the checks of some comparisons, for a reader who will not open them."""
    is_claimed = checks["holds"].where(checks["cause"] == "none").ffill().astype(bool)
    can_fail = checks["cause"].isin([cause for cause, check in CHECKS.items() if check.can_fail])
    is_made = can_fail & checks["holds"].notna()
    held = checks[is_made & is_claimed].groupby("check")["holds"].all()
    if not is_made.any():
        return "Checks: we saw no sign of trouble, such as missing or stray scores." if is_claimed.any() else ""
    if held.empty:
        found = "most of the gap can vanish" if len(_shrinking(checks)) else "most of the gap stays"
    else:
        found = "it holds" if held.all() else f"it fails in {(~held).sum()}"
    ways = count(len(held) or checks["check"][is_made].nunique(), "other way")
    return f"Checks: we worked the result out in {ways}, to rule out other causes, and {found}."


def _shrinking(checks: pd.DataFrame) -> pd.DataFrame:
    """Return the checks that leave less than half of a gap. One that was never clear can fail in no other way."""
    unchecked = checks["estimate"].where(checks["cause"] == "none").ffill()
    asked = [cause for cause, check in CHECKS.items() if check.rule == "stays clear"]
    return checks[checks["cause"].isin(asked) & ~(checks["estimate"] / unchecked > 0.5)]


def _objections(checks: pd.DataFrame) -> list[dict[Any, Any]]:
    """Return the first two causes that a claim hangs on or, if it stands, that it needs beside it."""
    failed = failures(checks)
    if (failed["cause"] != "together").any():  # which then tells nothing more
        failed = failed[failed["cause"] != "together"]
    caveats = checks[checks["qualifies"]].dropna(subset="estimate")
    return (failed if len(failed) else caveats).drop_duplicates("cause").head(2).to_dict("records")


def explained(checks: pd.DataFrame, words: Words) -> list[str]:
    """Say what a claim hangs on or needs beside it, and then what would settle it."""
    said, rows = [], _objections(checks)
    for opening, row in zip(["But", "Also,"], rows, strict=False):
        check = CHECKS[row["cause"]]
        said.append(f"{opening} {objection_of(row)}.")
        if pd.isna(row["estimate"]):
            said.append(check.without_fit.format(**row))
        else:
            size = words(row["estimate"], row["low"], row["high"])
            side = "ahead of" if row["estimate"] > 0 else "behind"
            said.append(f"{row['check']}, {row['agent_id']} comes out {side} {row['versus']}: {size}.")
    remedies = dict.fromkeys(CHECKS[row["cause"]].remedy.format(**row) for row in rows if not row["qualifies"])
    return [" ".join(filter(None, said)), f"To settle it, {', and '.join(remedies)}." if remedies else ""]


def verdict_sentences(
    verdict: Row, checks: pd.DataFrame, leads: str = "leads", words: Words | None = None
) -> list[str]:
    """Word a row of `verdict_table`: the gap, what it shows, what to do, and then any advice on finding out more.

    `leads` follows the best agent's name.
    """
    best, why_not = verdict["best"], verdict["why_not"]
    if why_not == "only agent":
        return [f"{best} is the only agent, so there is nothing to compare it with."]
    is_likely = why_not in ("too close", "early look") and verdict["p_best"] >= LIKELY
    against = _shrinking(checks) if is_likely else checks
    objections = _objections(against) if is_likely or why_not == "failed check" else []
    standing = _standing(verdict, "looks best" if objections else leads, words)
    words = words or _in_points
    if objections:
        objection = objection_of(objections[0])
        evidence, remedy = explained(against, words)
        decision = f"Do not choose by this study yet: {best} has a lead, but {objection}."
        return [standing, evidence.removeprefix(f"But {objection}.").strip(), decision, remedy]
    caveat = explained(checks, words)[0] if verdict["decided"] else ""
    finding = [_finding(verdict), caveat, _on_other_tasks(verdict), _hanging(verdict)]
    return [standing, " ".join(filter(None, finding)), _decision(verdict, checks), *_advice(verdict, words)]


def _decision(verdict: Row, checks: pd.DataFrame) -> str:
    """Say what to do and how sure that is, in one sentence about one set of tasks."""
    best, where = verdict["best"], _where(verdict)
    if verdict["unlinked"]:
        return f"Do not choose by this study yet: {best} has a lead, but that may be due to the people who used it."
    if verdict["decided"]:
        if subjects := joined(dict.fromkeys(row["subject"] for row in _objections(checks))):
            return f"Choose by {subjects} if you can: {best} is clearly the best{where}, but only on average."
        return f"Choose {best}: it is clearly the best{where}."
    chance = "over 99%" if verdict["p_best"] > 0.99 else f"about {verdict['p_best']:.0%}"
    if verdict["p_best"] >= LIKELY:
        return f"Choose {best} for now: it is likely the best{where} (a chance of {chance}), though that is not proven."
    return f"It is too close to call{where}: if you must choose today, take {best} ({chance} likely to be best)."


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
    return f"{mean} points ({' to '.join(ends)})" if ends else f"{mean.lstrip('-')} points lower"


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
        "early look": "This is an early look, and before the planned end it takes a far clearer lead to be sure.",
        "too close": f"{verdict['rival']} could still be as good or better.",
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


def _advice(verdict: Row, words: Words) -> list[str]:
    if verdict["unlinked"]:
        return ["To find out, have some people use agents of both groups, or assign the agents at random."]
    if verdict["decided"]:
        return []
    loss = verdict["loss_if_wrong"]
    said = [f"If the pick is wrong, expect results about {words(-loss)} than with the best."] if loss > 0 else []
    return [*said, _what_would_settle_it(verdict)]


def _what_would_settle_it(verdict: Row) -> str:
    if verdict["why_not"] == "early look":
        return "Carry on to the planned end, where a lead as clear as this would settle it."
    if pd.isna(verdict["more_sessions"]):
        return "The gap is too small to say how many more sessions would settle it."
    theirs, is_enough = verdict["more_by_same_people"], math.isfinite(verdict["more_by_same_people"])
    sessions = count(theirs if is_enough else verdict["more_sessions"], "more session")
    said = f"If the gap is as it looks, roughly {sessions} in all would probably settle it."
    if is_enough:
        return f"{said} The same people can do them."
    needs = ["new people", *filter(None, verdict["also_needs"].split("; "))]
    same = "; the same tasks will do" if verdict["tasks"] else ""
    if verdict["more_tasks"]:
        needs, same = [*needs, f"about {count(verdict['more_tasks'], 'new task')}"], ""
    no_use = "More sessions by the same people alone will not settle it. " if theirs == math.inf else ""
    return f"{no_use}{said} That takes {joined(needs)}{same}."
