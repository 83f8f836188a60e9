"""Which judges make a score when the judges have changed. Every session of a rating has the same ones."""

import pandas as pd

from collab_utils._errors import InputError
from collab_utils.grading.given import given_panel
from collab_utils.study import Study

WAITING = ["not asked", "retired"]  # the statuses that say nothing about the work itself


def panel(study: Study, totals: pd.DataFrame, choice: str) -> list[str]:
    """Return "all" the judges, the "active" ones (not retired), or those "shared" by every session that was graded."""
    judges = study.config.grading.judges
    if not judges:
        return given_panel(study)
    if choice == "all":
        return [judge.model for judge in judges]
    if choice == "active":
        names = [judge.model for judge in judges if not judge.retired]
    else:
        graded = totals["session_id"].isin(totals.loc[totals["status"] == "ok", "session_id"])
        with_gaps = set(totals.loc[graded & totals["status"].isin(WAITING), "judge"])
        names = [judge.model for judge in judges if judge.model not in with_gaps]
    if not names:
        raise InputError(f'No judge is {choice}. Add one to study.toml, set PANEL to "active", and turn LIVE on.')
    return names


def panel_options(study: Study, totals: pd.DataFrame) -> pd.DataFrame:
    """Where a judge is retired, return each possible panel: its judges, how much it has scored, and its shift.

    `shift` is the mean change in score from the earlier panel (the retired judges and those who graded beside them
    from the start), on the sessions that both have scored.
    """
    if totals.empty or not any(judge.retired for judge in study.config.grading.judges):
        return pd.DataFrame()
    by_judge = totals.pivot(index="session_id", columns="judge", values="score")
    retired = by_judge[[judge.model for judge in study.config.grading.judges if judge.retired]].dropna(how="all")
    # A judge who came later may have regraded those sessions since. `asked` tells the two kinds apart.
    asked = totals.assign(asked=pd.to_datetime(totals["asked"], utc=True)).groupby("judge")["asked"]
    earlier = asked.min().index[asked.min() <= asked.max()[retired.columns].max()]
    original = by_judge.loc[retired.index, earlier].mean(axis=1, skipna=False)
    rows = []
    for choice in ("all", "shared", "active"):
        try:
            names = panel(study, totals, choice)
        except InputError:
            continue
        score = by_judge[names].mean(axis=1, skipna=False)
        shift = (score - original).dropna()
        to_grade = totals.loc[totals["judge"].isin(names) & totals["status"].eq("not asked"), "session_id"].nunique()
        rows.append((choice, ", ".join(names), score.count(), to_grade, len(shift), shift.mean()))
    return pd.DataFrame(rows, columns=["PANEL", "judges", "scored", "still to grade", "compared", "shift"])
