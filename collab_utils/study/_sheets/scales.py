"""The scale of an outcome: its unit, its range, and which way is better. Each is stated, plain or asked."""

import math
from itertools import compress
from typing import Any

import pandas as pd

from collab_utils import words
from collab_utils.study._sheets import headings
from collab_utils.study._sheets.intake import Intake
from collab_utils.study._sheets.measures import MINUTES, OUT_OF, as_numbers, is_pass_fail_in_words, split_label
from collab_utils.study.config import Config
from collab_utils.study.findings import Findings, listed, quoted
from collab_utils.study.ids import fold_all
from collab_utils.study.outcomes import Measurement, Outcome
from collab_utils.study.questions import Option, options_of
from collab_utils.study.tables import headers
from collab_utils.study.tables.cells import CLOCK, Table
from collab_utils.study.tables.codes import suspected_codes

_SHORT_SCALES = [(1, 5), (0, 1), (0, 5), (1, 7), (1, 10), (0, 10)]  # the likelier first
_MOST_LABELS = 11


def direction_question(header: str) -> str:
    return f"Which way is better in {quoted(header)}?"


def order_question(header: str) -> str:
    return f"In {quoted(header)}, which is the worst and which the best?"


def outcome_option(name: str | None, meaning: str, settings: dict[str, Any]) -> Option:
    """Return an answer about the further outcome of this name, or with no name about the score."""
    return Option(meaning, {"outcomes": {name: settings}} if name else settings)


def score_scale(intake: Intake, table: Table, agents: list[str]) -> Outcome:
    """Return how the score is measured, so far with the default range. `agents` have a column each, in a wide table."""
    config, header = intake.config, table.header("score")
    settings = {"title": words.from_header(header)}
    for name, own in config.outcomes.items():
        if headers.matching(name, ["score", header]):
            settings |= own.model_dump(exclude_unset=True)
    settings |= config.model_dump(include=set(Measurement.model_fields), exclude_unset=True)
    scale = Outcome.model_validate(settings)

    ends, is_open_ended = scale.score_range, scale.unit or scale.log_scale
    if columns := [name for name in agents or ["score"] if name in table.cells]:  # or else judges give the scores
        scale, cells = outcome_scale(table, columns, scale), _filled_cells(table, columns)
        heading = _heading(table, columns[0])
        ends = scale.score_range or _plain_range(table, heading, cells)
        is_open_ended = _is_open_ended(config, table, scale, f"{scale.title} {heading if agents else ''}", cells)
    if ends:
        intake.findings.plain["score_range"] = ends
    elif not is_open_ended:
        ends = config.score_range
    return scale.model_copy(update={"score_range": ends})


def outcome_scale(table: Table, columns: list[str], given: Outcome, name: str | None = None) -> Outcome:
    """Return an outcome with the unit and direction that are plain. It has several `columns` in a wide table.

    A further outcome has the `name` that the settings give it.
    """
    heading, cells = _heading(table, columns[0]), _filled_cells(table, columns)
    is_timed = cells.head(1000).str.fullmatch(rf"{CLOCK}|[\d.,]+ ?{MINUTES}").mean() > 0.5
    header, is_wide = ", ".join(map(table.header, columns)), len(columns) > 1
    unit = given.unit or ("minutes" if is_timed else headings.unit_of(heading))
    if is_wide and not unit:
        unit = headings.unit_of(table.caption)
    plain: dict[str, Any] = {"unit": unit}
    if given.score_labels:  # which go from the worst to the best
        plain["score_range"] = given.score_range or (1, len(given.score_labels))
        if given.lower_is_better:
            problem = "score_labels go from worst to best, so lower_is_better would turn them round."
            table.findings.problem(f"{problem}\nGive one of the two.")
    elif labels := labels_in(table, columns):
        _ask_order(table, header, labels, name)
    elif not given.states("lower_is_better"):
        is_amount = bool(unit or given.log_scale)
        plain["lower_is_better"] = _direction(table, header, heading, cells, name, is_amount, is_wide)
    return given.model_copy(update=plain)


def _filled_cells(table: Table, columns: list[str]) -> pd.Series:
    return pd.concat([table.cells[name].mask(table.is_mark) for name in columns]).dropna().rename(columns[0])


def _heading(table: Table, column: str) -> str:
    """Return all that a table says of one column: its header, a unit below it, and a direction in the title."""
    header = table.header(column)
    unit = table.units.get(header, "").strip("-:")
    title = table.caption if headings.says_lower_is_better(table.caption) is not None else ""
    return " ".join(filter(None, [header, unit, title]))


def _plain_range(table: Table, heading: str, cells: pd.Series) -> tuple[int, int] | None:
    """Take the range from passes and fails, a header such as "Rating (1-10)", or cells such as 4/5."""
    distinct = cells.drop_duplicates()
    if is_pass_fail_in_words(distinct):
        table.tell("its scores are read as 1 for a pass, yes or TRUE, and as 0 for the opposite.")
        return 0, 1
    ends, tops = headings.range_of(heading), distinct.str.extract(rf"{OUT_OF}([1-9]\d{{0,3}})$")[0].dropna().unique()
    if ends is None and len(tops) == 1:
        ends = 0, int(tops[0])
    if ends:
        table.tell(f"its scores are said to run from {ends[0]} to {ends[1]}.")
    return ends


def _is_open_ended(config: Config, table: Table, scale: Outcome, title: str, cells: pd.Series) -> bool:
    """Say whether the scores need no range. Where they do have one, a typo such as 850 for 85 is caught."""
    if scale.unit or scale.log_scale or headings.is_time(title):
        return True
    if headings.is_score(title) and "score" not in config.columns and not config.not_missing:
        return False
    values = as_numbers(table, cells).dropna()
    outside = values[~values.between(*config.score_range)]
    if outside.isin(table.stated_real(cells)).any():
        return True
    slips = 0 if headings.is_amount(title) else max(1, len(values) / 100)  # as many as may be errors of typing
    return (~outside.isin(suspected_codes(values))).sum() > slips


def labels_in(table: Table, columns: list[str]) -> list[str]:
    """Return the words of a score that is given in a few of them. Missing may be one, though NA is not."""
    distinct = pd.concat(table.cells[name].drop_duplicates().head(100) for name in columns).dropna(ignore_index=True)
    distinct = distinct[~fold_all(distinct).duplicated()]
    labels = distinct[~table.is_mark(distinct) | distinct.str.fullmatch("[A-Za-z ]{5,}")]
    is_in_words = as_numbers(table, labels).isna().all() and not is_pass_fail_in_words(labels)
    return labels.tolist() if is_in_words and 1 < len(labels) <= _MOST_LABELS else []


def _direction(
    table: Table, header: str, heading: str, cells: pd.Series, name: str | None, is_amount: bool, is_wide: bool
) -> bool:
    """Return whether lower is plainly better. Ask if the direction is not plain, as it never is in a wide table."""
    said, falling = headings.says_lower_is_better(heading), _are_labels_falling(cells)
    if said is not None and not is_wide:
        table.tell(f"{'lower' if said else 'higher'} is better, as {quoted(heading)} says.")
        return said
    is_passed = cells.head(1000).str.lower().isin(["pass", "passed", "fail", "failed", "correct", "incorrect"])
    if not (headings.is_score(heading) or is_passed.all()) or is_amount or falling or is_wide:
        values = as_numbers(table, cells)
        evidence = f"It runs from {values.min():g} to {values.max():g}."
        if values.isna().all() or falling:
            evidence = f"It holds {listed(cells.unique())}." + " Yes and TRUE are the higher." * (not falling)
        answers = [outcome_option(name, *option) for option in options_of("lower_is_better")]
        seems_lower = is_amount or falling or headings.is_amount(heading) if said is None else said
        table.findings.ask("direction", direction_question(header), evidence, *answers[:: 1 if seems_lower else -1])
    return False


def _are_labels_falling(cells: pd.Series) -> bool:
    """Say whether a scale's words get worse as its numbers rise, as from "1 - Good" to "3 - Poor"."""
    labels = {float(code.replace(",", ".")): label for code, label in filter(None, map(split_label, cells.head(1000)))}
    return bool(labels) and headings.tone(labels[min(labels)]) > headings.tone(labels[max(labels)])


def _ask_order(table: Table, header: str, labels: list[str], name: str | None) -> None:
    marks = list(compress(labels, table.is_mark(pd.Series(labels))))
    rest = sorted(sorted(set(labels) - set(marks)), key=headings.tone)
    orders = [marks + rest]
    if len(rest) > 1:
        orders += [marks + rest[::-1], rest] if marks else [rest[::-1]]
    answers = [outcome_option(name, " < ".join(order), {"score_labels": order}) for order in orders]
    evidence = f"It holds {listed(labels, 11)}. Put them in order, from the worst to the best."
    evidence += f" Leave out {listed(marks)} if it means no answer." if marks else ""
    table.findings.ask("order", order_question(header), evidence, *answers)


def settle_range(intake: Intake, scale: Outcome, tables: dict[str, pd.DataFrame]) -> Outcome:
    """Return the score's scale with the range in force, given the scores of each table by its name."""
    findings = intake.findings
    summary = pd.DataFrame({name: table["score"].describe() for name, table in tables.items()}).T
    lowest, highest = summary["min"].min(), summary["max"].max()
    if intake.knows("score_range") or math.isnan(lowest):
        return scale
    if scale.score_range is None:  # any range that holds every score will do, since it only mirrors them
        findings.plain["score_range"] = min(0, math.floor(lowest)), max(1, math.floor(highest) + 1)
        return scale

    short = next((ends for ends in _SHORT_SCALES if ends[0] <= lowest and highest <= ends[1]), None)
    if short is None:
        _ask_about_mixed_scales(findings, summary["max"], summary["50%"])
        return scale
    ends = "{} to {}".format(*short)
    fact = f"All scores lie from {ends}"
    if intake.config.grading.judges:
        findings.ask(
            "range",
            "On what scale are the scores?",
            f"{fact}. The judges' scores are put on the same scale, and stand beside them.",
            Option(f"From {ends}", {"score_range": short}),
            Option("From 0 to 100", {"score_range": (0, 100)}),
        )
    elif not findings.lone:  # it may yet get judges, and its stored results are on 0 to 100
        remedy = f"If it is not, give {findings.setting('score_range', list(short))}."
        findings.tell(None, f"{fact}, yet the range is taken as 0 to 100.", remedy)
    else:
        remedy = f"If it is not, give yours, as in {findings.setting('score_range', [0, 100])}."
        findings.tell(None, f"{fact}, so that is taken as their range.", remedy)
        findings.plain["score_range"] = short
        return scale.model_copy(update={"score_range": short})
    return scale


def _ask_about_mixed_scales(findings: Findings, tops: pd.Series, medians: pd.Series) -> None:
    """Ask if two tables seem to be on different scales: 0.83 in one and 60 in another would make a lift of -59."""
    least, top = tops.idxmin(), tops.min()
    most, usual = medians.idxmax(), medians.max()
    if 0 < top <= 10 and usual > 4 * top:
        findings.ask(
            "range",
            f"Are the {least} and the {most} scored on one scale?",
            f"No score of the {least} is above {top:g}, while those of the {most} are around {usual:g}. "
            "If the scales differ, convert one of the tables.",
            Option("Both are from 0 to 100", {"score_range": (0, 100)}),
        )


def with_pass_fail(outcome: Outcome, values: pd.Series) -> Outcome:
    pass_fail = values.nunique() == 2 and (values.min(), values.max()) in [(0, 1), outcome.score_range]
    return outcome.model_copy(update={"pass_fail": pass_fail})
