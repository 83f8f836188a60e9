"""The answers that are saved with a study: in its answers.toml, or in ratings.answers.toml beside ratings.csv.

The file holds settings, as study.toml does, and two tables more. `[about.HEADER]` has the answers about one column,
which therefore never pass to another. `[replaces]` has what study.toml said of the same settings when they were
answered: once that is edited, the edit wins.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli_w

from collab_utils._errors import InputError
from collab_utils._files import shown, write_atomic
from collab_utils.study.config import FORMAT, SETTINGS, overridden, read_toml, validated
from collab_utils.study.model import inside

Answers = dict[str, Any]
Headers = Mapping[str, str]  # of the columns that play the roles score and agent_id

_OPPOSITES = {
    "missing": "not_missing",
    "not_missing": "missing",
    "summaries": "not_summaries",
    "not_summaries": "summaries",
    "numeric": "categorical",
    "categorical": "numeric",
}
_HEADING = """\
# What this study's sheet means. The form of notebook 01 and `collab run` write this file, and you may edit it.
# Keep it with the data. It may name people.

"""


def answers_path(study: Path) -> Path:
    return inside(study.parent, f"{study.stem}.answers.toml") if study.is_file() else inside(study, "answers.toml")


def read_stated(study: Path) -> dict[str, Any]:
    """Return what a study's study.toml says, where it has one, once it has been checked."""
    path = inside(study, "study.toml")
    settings = read_toml(path)
    if isinstance(version := settings.get("format"), int) and version > FORMAT:
        raise InputError(f"{shown(path)} has format = {version}, from a newer workbook. Upgrade this one to read it.")
    validated(settings, shown(path))
    return settings


def read_answers(study: Path) -> Answers:
    """Return the saved answers, less those that an edit of study.toml has overruled."""
    path, stated = answers_path(study), read_stated(study)
    saved = read_toml(path)
    about, replaced = saved.pop("about", {}), saved.pop("replaces", {})
    if not isinstance(about, dict) or not all(isinstance(each, dict) for each in [replaced, *about.values()]):
        raise InputError(f"{shown(path)}: about and replaces must be tables.\nCorrect the file, or delete it.")

    def in_force(answers: Answers) -> Answers:
        validated(answers, shown(path))
        if others := answers.keys() - SETTINGS:
            raise InputError(f"{shown(path)} has {min(others)}, which is no answer about a sheet.\nUse study.toml.")
        return {name: value for name, value in answers.items() if stated.get(name) == replaced.get(name)}

    return _with_columns(in_force(saved), {header: in_force(own) for header, own in about.items()})


def save_answers(study: Path, answers: Answers) -> None:
    answered = {name for table in [answers, *answers.get("about", {}).values()] for name in table}
    replaced = {name: value for name, value in read_stated(study).items() if name in answered}
    write_answers(answers_path(study), answers | ({"replaces": replaced} if replaced else {}))


def write_answers(path: Path, content: Answers) -> None:
    write_atomic(path, _HEADING + tomli_w.dumps(content), durable=True)


def updated(answers: Answers, facts: Mapping[str, Any], headers: Headers) -> Answers:
    """Return the answers with new facts among them. One about the score or the arm goes under that column's header."""
    general = dict(answers)
    about = dict(general.pop("about", {}))
    for name, value in facts.items():
        if header := headers.get(SETTINGS[name].about or ""):
            about[header] = _with_fact(about.get(header, {}), name, value)
        general = _with_fact(general, name, None if header else value)
    return _with_columns(general, about)


def for_columns(answers: Answers, headers: Headers) -> dict[str, Any]:
    """Return the settings that the answers give while these columns are the score and the arm."""
    settings = dict(answers)
    about = settings.pop("about", {})
    for role, header in headers.items():
        own = {name: value for name, value in about.get(header, {}).items() if SETTINGS[name].about == role}
        settings = overridden(settings, own)
    return settings


def _with_columns(general: Answers, about: Answers) -> Answers:
    about = {header: own for header, own in about.items() if own}
    return general | {"about": about} if about else general


def _with_fact(answers: Answers, name: str, value: Any) -> Answers:
    """Add a fact, and remove the earlier answers that contradict it."""
    if not value:
        return overridden(answers, {name: value})
    contradicted: Answers = {}
    if (opposite := _OPPOSITES.get(name, "")) in answers:
        contradicted = {opposite: [each for each in answers[opposite] if each not in value] or None}
    elif name == "distinct_agents" and "aliases" in answers:
        contradicted = {"aliases": dict.fromkeys(value)}
    elif name == "agent_columns" and "columns" in answers:
        contradicted = {"columns": {"agent_id": None, "score": None}}
    elif name == "row_per_person" and "columns" in answers:
        contradicted = {"columns": {"human_id": None}}
    elif name == "columns" and isinstance(value, dict):
        contradicted = {"agent_columns": None} if value.get("agent_id") else {}
        contradicted |= {"row_per_person": None} if value.get("human_id") else {}
    return overridden(answers, contradicted | {name: value})
