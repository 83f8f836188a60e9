"""A study's settings on the command line: from flags to keywords of `load_study`, and back."""

import argparse
import re
import shlex
from collections.abc import Mapping
from itertools import starmap
from typing import Any

from collab_utils.study.config import SETTINGS, Config
from collab_utils.study.fields import as_list, by_name

_OPERATOR = "!=|<=|>=|<|>"
_CONDITION = re.compile(rf"(?P<column>.+?)\s*(?:(?P<operator>{_OPERATOR})|=)\s*(?P<value>.*)", re.DOTALL)


def split_operator(key: str) -> tuple[str, str]:
    """Return the column and the operator of a key of `keep` or `drop`, such as "trial<". With none, it is =."""
    column = re.sub(f"({_OPERATOR})$", "", key)
    return column, key.removeprefix(column) or "="


def combined(one: Any, other: Any) -> Any:
    """Return two answers as one: tables and lists hold the entries of both."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one | {name: combined(one.get(name), value) for name, value in other.items()}
    return list(dict.fromkeys(one + other)) if isinstance(one, list) and isinstance(other, list) else other


def _contradict(one: Any, other: Any) -> bool:
    if isinstance(one, dict) and isinstance(other, dict):
        return any(_contradict(one[name], other[name]) for name in one.keys() & other.keys())
    return bool(one) != bool(other) if isinstance(one, list) else one not in (None, other)


class _Give(argparse.Action):
    """Adds to what earlier flags gave, and refuses a second value where argparse would drop the first."""

    def __call__(self, parser: Any, namespace: Any, words: Any, option_string: str | None = None) -> None:
        try:
            value = _parsed(self.dest, *words) if words else self.const
        except ValueError as error:
            raise argparse.ArgumentError(self, str(error)) from None
        earlier = getattr(namespace, self.dest)
        if _contradict(earlier, value):
            raise argparse.ArgumentError(self, f"it contradicts {as_flag(self.dest, earlier)}. Give one of them")
        setattr(namespace, self.dest, combined(earlier, value))


def add_flags(parser: argparse.ArgumentParser) -> None:
    """Give a command the flags of every setting."""
    about = "Each of these overrides study.toml and the saved answers. Repeat a flag to give several."
    add = parser.add_argument_group("reading the study", about).add_argument
    for name, setting in SETTINGS.items():
        if setting.flag:
            flag, *words = setting.flag.split()
            add(flag, dest=name, action=_Give, nargs=len(words), metavar=tuple(words), help=setting.help)
        for value, meaning, switch in setting.values:
            if switch:
                add(switch, dest=name, action=_Give, nargs=0, const=value, help=f"{setting.help}: {meaning}")


def overrides(args: argparse.Namespace) -> dict[str, Any]:
    """Return the flags that were given, as keywords for `load_study`."""
    return {name: value for name in SETTINGS if (value := getattr(args, name, None)) is not None}


def _parsed(name: str, text: str, *more: str) -> Any:
    """Return what one flag adds to a setting."""
    if more:
        return tuple(map(float, (text, *more)))
    if name == "outcomes":
        column, *parts = (part.strip() for part in text.split(";"))
        return {column: dict(map(_outcome_setting, filter(None, parts)))}
    if name in ("keep", "drop", "before"):
        if not (match := _CONDITION.fullmatch(text.strip())):
            raise ValueError(f"{text!r} needs a column, one of = != < <= > >=, and a value")
        return {match["column"] + (match["operator"] or ""): [match["value"]]}
    empty = Config.model_fields[name].default
    if isinstance(empty, dict):
        left, _, right = (part.strip() for part in text.partition("="))
        if not (left and right):
            raise ValueError(f"{text!r} needs a name on each side of an = sign")
        return {left: right}
    return [text] if isinstance(empty, list) else text


def as_flags(settings: Mapping[str, Any]) -> str:
    """Return the flags that give these settings."""
    return " ".join(filter(None, (as_flag(name, value) for name, value in settings.items() if name in SETTINGS)))


def as_flag(name: str, value: Any) -> str:
    """Return the flags that give one setting this value."""
    flag = SETTINGS[name].flag.partition(" ")[0]
    for each in SETTINGS[name].values:
        if each.flag and each.value == value:
            return each.flag
    if value is None or not flag:
        return ""
    if name == "score_range":
        return f"{flag} {value[0]:g} {value[1]:g}"
    if name == "outcomes":
        texts = list(starmap(_outcome_text, by_name(value).items()))
    elif not isinstance(value, dict):
        texts = as_list(value)
    elif len(value) > 1:  # one entry may have a flag of its own, as --no-task is
        return " ".join(as_flag(name, {left: right}) for left, right in value.items())
    else:
        texts = ["".join(split_operator(left)) + str(each) for left, right in value.items() for each in as_list(right)]
    return " ".join(_with_value(flag, str(text)) for text in texts)


def _with_value(flag: str, text: str) -> str:
    looks_like_a_flag = text.startswith("-") and not re.fullmatch(r"-[\d.]+", text)
    return f"{flag}{'=' if looks_like_a_flag else ' '}{shell_word(text)}"


def shell_word(text: str) -> str:
    """Quote a user's text, so that a shell runs none of it. Double quotes work in every shell, Windows' too."""
    if re.fullmatch(r"[\w./:=-]+", text):
        return text
    return shlex.quote(text) if re.search(r'[$`"\\!]', text) else f'"{text}"'


def _outcome_setting(part: str) -> tuple[str, Any]:
    """Read one part of an outcome's flag, such as log_scale or unit=USD."""
    name, equals, value = (word.strip() for word in part.partition("="))
    name = name.replace("-", "_")
    if name == "higher_is_better" and not equals:
        return "lower_is_better", False
    if name == "score_range":
        return name, value.split()
    if name == "score_labels":
        return name, [label.strip() for label in value.split(",")]
    return name, value if equals else True


def _outcome_text(column: str, settings: Mapping[str, Any]) -> str:
    parts = [column]
    for name, value in settings.items():
        if value is True:
            parts.append(name)
        elif value is False and name == "lower_is_better":
            parts.append("higher_is_better")
        elif isinstance(value, list | tuple):
            parts.append(f"{name}={(', ' if name == 'score_labels' else ' ').join(map(str, value))}")
        elif value is not None:
            parts.append(f"{name}={value}")
    return "; ".join(parts)
