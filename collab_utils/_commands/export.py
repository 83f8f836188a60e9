"""`collab export`: a study's numbers under fresh pseudonyms, as a study that runs by itself.

Each table is built from columns named here, so that nothing gets out by being overlooked.
"""

import contextlib
import functools
import re
import secrets
import shlex
from collections import ChainMap, defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from collab_utils._commands.import_studies import new_study
from collab_utils._errors import InputError
from collab_utils._files import shown, write_atomic
from collab_utils._privacy.directory import known_as
from collab_utils._privacy.names import keys, mentions
from collab_utils._privacy.pseudonyms import Pseudonyms
from collab_utils.grading import panel
from collab_utils.grading.probes import GIVEN as PROBES
from collab_utils.study import Study
from collab_utils.study._sheets.attributes import CHANCES
from collab_utils.study.config import SETTINGS, Item
from collab_utils.study.model import SESSIONS
from collab_utils.study.sectors import sector_code
from collab_utils.study.tables import headers, read_table, write_csv
from collab_utils.words import from_header
from collab_utils.workbook.parameters import binding
from collab_utils.workbook.places import SHIPPED, Run
from collab_utils.workbook.sample import as_handed_over
from collab_utils.workbook.sources import OURS, numbered
from collab_utils.workbook.stamps import Status

Load = Callable[[str], pd.DataFrame]  # a table that a notebook handed over; empty if its step was skipped
_ADDRESS = re.compile(r"\b\d{1,3}(\.\d{1,3}){3}\b|[0-9a-f:]{1,39}::[0-9a-f:]*|([0-9a-f]{1,4}:){7}[0-9a-f]*", re.I)
_PSEUDONYMS = {"session_id": "s", "human_id": "p", "task_id": "t", "grader_id": "g", "work": "w"}
_TOO_LARGE = 100_000  # an answer this large, on no stated scale, may be a phone number or a time
_COPIED_SETTINGS = {
    "simulated",
    "planned_sessions",
    "unit",
    "numeric",
    "factors",
    "scales",
    *(name for name in SETTINGS if SETTINGS[name].exported),
}
_MEANINGS = {
    "session_id": "A session or solo run, under a random pseudonym",
    "human_id": "A person, under a random pseudonym",
    "task_id": "A task, under a random pseudonym",
    "grader_id": "Someone who graded work, under a random pseudonym",
    "agent_id": "The agent",
    "score": "The score as it was measured. study.toml has its scale",
    "drawn_with": "The session's chance of being drawn for people to grade",
    "chance": "The session's chance of being drawn for people to grade. One that is not listed had none",
    "order": "The session's place among that person's, from 1. Ties share their mean",
    "user_turns": "How many messages the person sent",
    "sector": "The NAICS sector's code",
    "onet_code": "The O*NET-SOC code of the occupation",
    "judge": "The model that graded",
    "in_panel": "1 if this judge is one of those whose mean is the judges' score, else 0",
    "probe": "The kind of work with a known score that the judge was tested on",
    "passed": "1 if the judge passed that probe, else 0",
    "without_plea": "The judge's total for the same work without the plea",
    "length": "Characters of text in the work",
    "work": "A random label that identical work on one task shares",
    "category": "The category's place in the task's rubric, from 1",
    "criterion": "The criterion's place in the task's rubric, from 1",
    "points": "The points that the judge gave",
    "max_points": "The points on offer; below 0 for a penalty",
    "kind": "agent or human",
    "id": "The agent, or the person's pseudonym",
    "skill": "The skill that the simulation put in",
    "mu": "The released rating's mean",
    "sigma": "The released rating's SD",
    "conservative": "The released conservative rating",
}
_VALUE_MEANINGS = {  # of every column in these files, other than `_FIXED_COLUMNS`
    "judgements.csv": "The judge's total, from 0 to 100",
    PROBES: "The judge's total for the probe, from 0 to 100",
    "behaviours.csv": "1 if the log shows this behaviour, else 0. Model-labelled",
    "benchmarks.csv": "The agent's result on this benchmark",
}
_WITH_ITEMS = ("surveys/", "humans.csv")
_FIXED_COLUMNS = (*_PSEUDONYMS, "agent_id", "judge", "in_panel", "length", "probe", "passed", "without_plea")
_GRADING = ("RUBRICS", "SCORES", "PANEL")  # these made the scores, and an export has no work to grade again
_README = """\
# A CollabSkill study, exported for publication

Scores, judges' points, behaviour codes and numeric survey answers from a study of people working with AI agents.
People's ratings are research data, and not for decisions about their employment.
{remarks}
## Running it

Run this in a copy of the CollabSkill workbook, with the path of this folder for FOLDER.
It needs no key and calls no LLM.

```
{command}
```

The study ran with {parameters}.

## Data dictionary

An empty cell is a missing value. Several responses from one person to one survey are given as their mean.

| File | Column | Meaning |
| --- | --- | --- |
{dictionary}

## Withheld

- Every id of a person, session, task or grader. The pseudonyms are random, and no key to them was kept.
- Deliverables and their file names, logs, tasks' prompts and reference files.
- The wording of rubrics and prompts, and every LLM reply, the judges' reasons among them.
- Dates, times and durations, other than an outcome or covariate. The order of each person's sessions is kept.
- Free text, the surveys' own files, and all that their platforms recorded.
- The study's name and credit, the models' addresses, and the rows that were dropped.
- The labels of any clusters, and of any covariates that are not numbers.
- People's attributes, other than their years of experience and any covariates. Tests of them cannot be repeated.
{withheld}"""


class Mask:
    """Pseudonyms, drawn at random and kept nowhere, so that nobody can compute or look up whose they are."""

    def __init__(self, study: Study) -> None:
        self._people = {key for names in known_as(study).values() for name in names for key in keys(name, "human_id")}
        self._in_wording = Pseudonyms(study, salt=secrets.token_hex(16))
        self._drawn: dict[tuple[str, str], str] = defaultdict(lambda: secrets.token_hex(8))  # too long to collide

    def pseudonym(self, prefix: str, id: str) -> str:
        return f"{prefix}-{self._drawn[prefix, id]}"

    def reveals(self, text: str) -> bool:
        """Say whether the researcher's own wording names a participant, or holds an email or IP address."""
        return bool(mentions(text, self._people.__contains__)) or self.conceal(text) != text

    def conceal(self, text: str, *, is_prose: bool = False) -> str:
        """Return wording that has to stay, such as an agent's name or a header, with pseudonyms for whom it names."""
        named = self._in_wording.conceal(text, is_prose=is_prose)
        return _ADDRESS.sub(lambda address: self.pseudonym("address", address[0]), named)

    def apply(self, table: pd.DataFrame) -> pd.DataFrame:
        """Replace every id, and sort by the new ones: the order of rows could tell who signed up first."""
        ids = [column for column in table if column in _PSEUDONYMS]
        masked = table.assign(**{column: self.masked(table[column], _PSEUDONYMS[column]) for column in ids})
        if "judge" in table:  # a fine-tuned or local model's name may hold its owner's
            risky = {name: self.pseudonym("judge", name) for name in table["judge"].unique() if self.reveals(name)}
            masked["judge"] = table["judge"].replace(risky)
        return masked.sort_values(ids[:1] or table.columns[0], kind="stable")

    def masked(self, ids: pd.Series, prefix: str) -> pd.Series:
        return ids.map(lambda id: self.pseudonym(prefix, id), na_action="ignore")


def export(run: Run, target: Path) -> str:
    """Write the export to a new folder, from a run that is fresh through notebook 05, and return what to tell."""
    whole = run.load()
    status = Status(run.settled(whole))
    notebooks = [source for source in status.notebooks if source.number <= "05"]  # the last that adds data
    for source in notebooks:
        if why := status.why_stale(source):
            raise InputError(f"Run {source.name} first: {why}.\nTo run them all: {status.run.command()}")
    handed_over = functools.partial(status.results.load, notebooks)
    parameters = status.results.parameters(filter(status.is_current, status.notebooks))
    labels = status.results.labels(notebooks)

    study, mask = as_handed_over(whole, handed_over), Mask(whole)
    renamed = write_export(study, handed_over, mask, target, parameters, labels)

    people = study.sessions["human_id"].nunique()
    lines = [
        f"Wrote {len(study.sessions):,} sessions of {people:,} people to {shown(target)}.",
        "Its README.md has the data dictionary, what was withheld, and the command that runs it.",
        *labels,
        *(f"{typed} names someone, and is now {public}." for typed, public in renamed.items()),
    ]
    return "\n".join(lines)


def write_export(
    study: Study, load: Load, mask: Mask, target: Path, parameters: Mapping[str, Any], labels: list[str]
) -> dict[str, str]:
    """Write the export of a run that had these `parameters`, and put these `labels` on its results.

    Return how each agent, header or unit that names someone is reworded.
    """
    tables = _public_tables(study, load, mask, panel(study, load("judgements"), parameters.get("PANEL", "all")))
    study = replace(study, items={name: _public(name, item, mask) for name, item in study.items.items()})
    settings = _settings(study, tables, mask)
    text = _readme(study, tables, parameters, labels)

    renamed: dict[str, str] = {}
    for typed in [*_kept_as_typed(tables), settings.get("unit", "")]:
        if typed not in _MEANINGS and (public := mask.conceal(typed)) != typed:
            renamed[typed] = f"{public} {len(renamed) + 1}" if public in renamed.values() else public

    def reworded(setting: Any) -> Any:
        if isinstance(setting, dict):
            return {reworded(name): reworded(value) for name, value in setting.items()}
        if isinstance(setting, list):
            return list(map(reworded, setting))
        return renamed.get(setting, setting) if isinstance(setting, str) else setting

    for typed in sorted(renamed, key=len, reverse=True):
        text = text.replace(typed, renamed[typed])
    with new_study(target, **reworded(settings)) as draft:
        for file, table in tables.items():
            write_csv(table.replace({"agent_id": renamed, "id": renamed}).rename(columns=renamed), draft / file)
        write_atomic(draft / "README.md", mask.conceal(text, is_prose=True))
    return renamed


def may_be_export_of(study: Study, path: Path) -> bool:
    """Say whether a file is the sessions of an export that has an agent of this study. No export names its study."""
    readme = path.with_name("README.md")
    if path.name != "sessions.csv" or path.parent == study.path or not readme.is_file():
        return False
    if not readme.read_bytes().startswith(_README.partition("\n")[0].encode()):
        return False
    with contextlib.suppress(InputError, KeyError):
        return read_table(path).cells["agent_id"].isin(study.sessions["agent_id"]).any()
    return True


def _public(name: str, item: Item, mask: Mask) -> Item:
    """Return an item without any of its wording that names someone.

    It has a range beside any labels, for study.toml: the answers are codes, and a label "0" would code them again.
    """
    title = name if mask.reveals(item.title or "") else item.title
    labels = None if any(map(mask.reveals, item.labels or [])) else item.labels
    return item.model_copy(update={"title": title, "labels": labels, "range": item.ends})


def _settings(study: Study, tables: Mapping[str, pd.DataFrame], mask: Mask) -> dict[str, Any]:
    asked = {column for file, table in tables.items() if file.startswith(_WITH_ITEMS) for column in table}
    items = {
        name: item.model_dump(exclude={"labels"}, exclude_none=True)
        for name, item in study.items.items()
        if name in asked
    }
    surveys = {
        Path(file).stem: {"columns": {column: column for column in table}}
        for file, table in tables.items()
        if file.startswith("surveys/")
    }
    config = study.config
    groups = _groups(study)
    kept = _kept_as_typed(tables)
    # Whatever was plain or asked is stated, since the new headers and pseudonyms might be read in another way.
    stated = {
        "items": items,
        "surveys": surveys,
        "control": config.control or False,
        "before": {},
        "not_missing": sorted({"0", *(entry.rpartition("=")[2] for entry in config.not_missing)}),
        "clusters": [groups.get(column, column) for column in config.clusters],
    }
    used = {
        "score_range": study.outcomes["score"].score_range,
        "columns": {} if "task_id" in tables["sessions.csv"] else {"task_id": False},
        "ignore": [name for name in ("user_turns", *config.ignore) if name in tables["sessions.csv"]],
        "outcomes": _outcomes(study, mask),
        "covariates": [groups.get(column, column) for column in config.covariates],
        "distinct_agents": [name for name in config.distinct_agents if name in kept],
        "not_summaries": [name for name in config.not_summaries if name in kept],
    }
    titles = {"scales": {"__all__": {"title"}}}  # which are free text
    copied = config.model_dump(include=_COPIED_SETTINGS, exclude=titles, exclude_none=True, exclude_unset=True)
    return copied | stated | {name: value for name, value in used.items() if value}


def _outcomes(study: Study, mask: Mask) -> dict[str, dict[str, Any]]:
    """Return each further outcome's settings, and the score's title. No title that names someone is kept."""
    outcomes = {}
    for column, outcome in study.outcomes.items():
        kept = set() if column == "score" else {"lower_is_better", "unit", "log_scale", "score_range"}
        if outcome.title != from_header(column) and not mask.reveals(outcome.title):
            kept.add("title")
        if kept:
            outcomes[column] = outcome.model_dump(include=kept, exclude_none=True)
    return outcomes


def _numbers(study: Study) -> list[str]:
    """Return the further outcomes, and the covariates that are numbers."""
    return [*study.outcomes][1:] + [name for name in study.config.covariates if study.sessions[name].dtype == float]


def _groups(study: Study) -> dict[str, str]:
    """Return the columns of labels that the analysis needs, other than the ids, each with its header in the export.

    Pseudonyms under a header such as Date would be refused as dates, so that becomes "Date group".
    """
    others, groups = ("session_id", "human_id", "task_id", *_numbers(study)), {}
    for column in [*study.config.clusters, *study.config.covariates]:
        if column not in others:
            is_timed = any(headers.candidates(role, [column]) for role in ("started_at", "duration_min"))
            groups[column] = f"{column} group" if is_timed else column
    return groups


def _with_design(study: Study, masked: pd.DataFrame, mask: Mask) -> pd.DataFrame:
    """Add to the masked sessions the columns that the settings name: numbers as they are, labels under pseudonyms."""
    sessions = study.sessions
    for name, header in _groups(study).items():
        masked[header] = mask.masked(f"{name}:" + sessions[name].astype("str"), "c")
    for name in study.config.factors:
        masked[name] = sessions[name].map(mask.conceal, na_action="ignore")
    for name in _numbers(study):
        masked[name] = sessions[name]
    for name in study.outcomes:
        if (at_limit := sessions.get(f"{name}_at_limit")) is not None:
            masked[name] = masked[name].astype(object).mask(at_limit, masked[name].map(">{:.15g}".format))
    return masked


def _kept_as_typed(tables: Mapping[str, pd.DataFrame]) -> list[str]:
    """Return the headers and the agents' names."""
    return sorted({typed for table in tables.values() for typed in (*table, *table.get("agent_id", []))})


def _public_tables(study: Study, load: Load, mask: Mask, panel: list[str]) -> dict[str, pd.DataFrame]:
    """Return each table that is not empty, by its file's name. The `panel` of judges made the scores."""
    sessions, solo, grades = (
        t.assign(score=study.outcome("score", t)) for t in (study.sessions, study.solo, study.grades)
    )
    humans = study.humans[study.humans["human_id"].isin(sessions["human_id"])]
    judgements = load("judgements").filter(["session_id", "judge", "score", "length", "work"])
    probes = load("judge_probes")
    tasks = study.tasks.reindex(columns=["task_id", "onet_code", "sector"])  # the codes were checked as they were read
    tasks["sector"] = tasks["sector"].map(sector_code, na_action="ignore")
    tables = {
        "sessions.csv": _sessions(sessions, load("logs")),
        "solo.csv": solo[["session_id", "agent_id", "task_id", "score"]],
        "tasks.csv": tasks.dropna(axis="columns", how="all"),
        "humans.csv": humans.filter(["human_id", "experience_years"]),
        "grades.csv": grades[["session_id", "grader_id", "score", "drawn_with"]],
        f"{CHANCES}.csv": study.chances.rename(columns={"drawn_with": "chance"}),
        "benchmarks.csv": study.benchmarks,
        "judgements.csv": judgements.assign(in_panel=judgements["judge"].isin(panel).astype(int)),
        PROBES: probes.astype({"passed": "Int64"}) if len(probes) else probes,
        "behaviours.csv": load("behaviour_codes").rename_axis("session_id").reset_index(),
        "details/points.csv": _points(load("judgement_criteria")),
    }
    for number, (name, answers) in enumerate(study.surveys.items(), start=1):
        public = name if name in ("pre", "post") else f"survey-{number}"  # any other is a file's name, so free text
        items = answers.drop(columns=list(study.config.scales), errors="ignore")  # scales are computed from these
        tables[f"surveys/{public}.csv"] = items.drop(columns=_too_large(study, items)).dropna(how="all").reset_index()
    masked = {file: mask.apply(table) for file, table in tables.items() if len(table) and len(table.columns) > 1}
    masked["sessions.csv"] = _with_design(study, masked["sessions.csv"], mask)
    if len(solo):  # of which only the outcomes have been read
        masked["solo.csv"] = masked["solo.csv"].join(solo.filter([*study.outcomes][1:]).select_dtypes("number"))
    skills = {
        "truth.csv": study.truth[["kind", "id", "skill"]],
        "released_ratings.csv": study.released_ratings[["kind", "id", "mu", "sigma", "conservative"]],
    }
    for file, table in skills.items():
        if len(table):
            agents = table[table["kind"].eq("agent") & table["id"].isin(sessions["agent_id"])]
            people = table[table["kind"].eq("human")]
            people["id"] = mask.masked(people["id"], _PSEUDONYMS["human_id"])
            masked[file] = pd.concat([agents, people.sort_values("id")])
    return masked


def _too_large(study: Study, answers: pd.DataFrame) -> list[str]:
    return [item for item in answers if not study.items[item].ends and answers[item].abs().max() >= _TOO_LARGE]


def _sessions(sessions: pd.DataFrame, logs: pd.DataFrame) -> pd.DataFrame:
    """Return the sessions with their order in place of times, and a count of turns in place of logs."""
    table = sessions.reindex(columns=[*SESSIONS, "started_at", "order", "user_turns"])
    times = table.pop("started_at")
    order = times if times.notna().any() else pd.to_numeric(table["order"], errors="coerce")
    table["order"] = order.groupby(table["human_id"]).rank()
    if "user_turns" not in sessions and len(logs):
        table["user_turns"] = table["session_id"].map(logs["turns"])
    table["user_turns"] = pd.to_numeric(table["user_turns"], errors="coerce")
    return table.dropna(axis="columns", how="all")


def _points(criteria: pd.DataFrame) -> pd.DataFrame:
    """Number the categories and criteria: their wording quotes the task, and the reasons quote the work."""
    if criteria.empty:
        return criteria
    verdicts = criteria.groupby(["session_id", "judge"])
    category = verdicts["category"].transform(lambda names: pd.factorize(names)[0] + 1)
    numbered = criteria.assign(category=category, criterion=verdicts.cumcount() + 1)
    return numbered[["session_id", "judge", "category", "criterion", "points", "max_points"]]


def _readme(study: Study, tables: Mapping[str, pd.DataFrame], parameters: Mapping[str, Any], labels: list[str]) -> str:
    cells = [binding(source.parameters) for source in numbered(SHIPPED) if source.path.stem in OURS]
    defaults = ChainMap(*reversed(cells))  # of all parameters but those that concern sending
    used = {name: value for name, value in parameters.items() if name in defaults}
    changed = [f"{name}={value}" for name, value in used.items() if value != defaults[name] and name not in _GRADING]
    remarks = ["The data are simulated."] * study.config.simulated + labels
    if study.config.lower_is_better:
        remarks.append("Lower scores are better.")
    rows = [(file, column, _meaning(study, file, column)) for file, table in tables.items() for column in table]
    return _README.format(
        remarks="".join(f"\n{remark}\n" for remark in remarks),
        command=" --set ".join(["collab run FOLDER", *map(shlex.quote, changed)]),
        parameters=", ".join(f"`{name}={value}`" for name, value in used.items()),
        dictionary="\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in rows),
        withheld="".join(_withheld(study, tables)),
    )


def _meaning(study: Study, file: str, column: str) -> str:
    if file in ("sessions.csv", "solo.csv") and column != "score":
        if column in study.outcomes:
            return "A further outcome as it was measured. study.toml has its scale"
        if column in _numbers(study):
            return "A covariate, which the analysis adjusts for"
        if column in study.config.factors:
            return "The level of a factor. Their combinations are the arms"
        if column in _groups(study).values():
            return "A group of sessions, under a random pseudonym"
    if file.startswith(_WITH_ITEMS) and (item := study.items.get(column)):
        if item.labels:
            return f"{item.title}: " + ", ".join(f"{code} {label}" for code, label in enumerate(item.labels, start=1))
        return "{}, from {:g} to {:g}".format(item.title, *item.range) if item.range else f"{item.title}, a number"
    if file in _VALUE_MEANINGS and column not in _FIXED_COLUMNS:
        return _VALUE_MEANINGS[file]
    return _MEANINGS[column]


def _withheld(study: Study, tables: Mapping[str, pd.DataFrame]) -> Iterator[str]:
    """Yield more lines for the README's list. Columns are counted and not named, since a header is free text too."""
    for name in ("sessions", "solo", "tasks", "humans", "grades"):
        own = getattr(study, name).dropna(axis="columns", how="all")
        if count := len({*own} - {"measured", *tables.get(f"{name}.csv", own.columns[:1])}):
            yield f"- Other columns of the table of {name}: {count}.\n"
    if large := sorted({item for answers in study.surveys.values() for item in _too_large(study, answers)}):
        yield (
            f"- Answers to {', '.join(large)}: large numbers on no stated scale, which could identify someone. "
            "Without them, the surveys' adjusted p-values may differ from the study's.\n"
        )
