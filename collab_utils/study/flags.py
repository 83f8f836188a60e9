"""Command-line flags for the settings of study.toml, which is how a lone table takes them."""

import argparse
from typing import Any, TypedDict


class Overrides(TypedDict, total=False):
    """Keywords that take the place of the same keys in study.toml. `None` leaves a key as it is."""

    columns: dict[str, str] | None
    agent_columns: list[str] | None
    score_range: tuple[float, float] | list[float] | None
    lower_is_better: bool | None
    aliases: dict[str, str] | None
    sheet: str | None
    decimal: str | None
    date_order: str | None


_PAIRS = {"columns": "--column", "aliases": "--alias"}


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reading the study", "Each of these overrides study.toml.").add_argument
    pairs: dict[str, Any] = {"action": "append", "type": _pair}
    add("--column", dest="columns", metavar="NAME=HEADER", help='as in human_id="Participant ID"; repeatable', **pairs)
    add(
        "--agent-column",
        dest="agent_columns",
        action="append",
        metavar="HEADER",
        help="a column that holds one agent's scores, in a table with a row for each person; repeatable",
    )
    add("--score-range", nargs=2, type=float, metavar=("LOW", "HIGH"), help="the lowest and highest possible score")
    add("--lower-is-better", action="store_true", default=None, help="for scores such as errors or minutes")
    add("--alias", dest="aliases", metavar="OTHER=AGENT", help="count two names as one agent; repeatable", **pairs)
    add("--sheet", metavar="NAME", help="the sheet of a workbook that holds the sessions")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark, . or , where 1,234 could be either")
    add("--date-order", choices=["dmy", "mdy"], help="day or month first, where 01/02/2026 could be either")


def overrides(args: argparse.Namespace) -> dict[str, Any]:
    """Return the flags that were given, as keywords for `load_study` that survive a trip through JSON."""
    given = {name: value for name in Overrides.__annotations__ if (value := getattr(args, name, None)) is not None}
    return {name: dict(value) if name in _PAIRS else value for name, value in given.items()}


def as_flag(name: str, value: Any) -> str:
    """Return the flags that give a setting this value."""
    if name in _PAIRS:
        return " ".join(f"{_PAIRS[name]} {_word(left)}={_word(right)}" for left, right in value.items())
    if name == "agent_columns":
        return " ".join(f"--agent-column {_word(header)}" for header in value)
    words = [] if value is True else value if isinstance(value, list | tuple) else [value]
    return " ".join([f"--{name.replace('_', '-')}", *(_word(w) if isinstance(w, str) else f"{w:g}" for w in words)])


def _word(text: str) -> str:
    return text if text.isidentifier() else f'"{text}"'  # double quotes work in every shell, Windows' too


def _pair(text: str) -> tuple[str, str]:
    left, _, right = text.partition("=")
    if not (left.strip() and right.strip()):
        raise argparse.ArgumentTypeError(f"{text!r} needs a name on each side of an = sign")
    return left.strip(), right.strip()
