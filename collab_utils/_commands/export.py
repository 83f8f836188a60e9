"""`collab export`: a study's numbers under fresh pseudonyms, as a study that runs by itself.

Each table is built from columns named here, so that nothing gets out by being overlooked.
"""

import contextlib
import re
import secrets
import shlex
from collections.abc import Callable, Mapping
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
_TOO_EXACT = 100_000  # an answer this large, on no stated scale, may be a phone number or a time
_AS_THEY_STAND = {"simulated", "planned_sessions", "unit", *(name for name in SETTINGS if SETTINGS[name].exported)}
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
_OTHER_MEANINGS = {
    "judgements.csv": "The judge's total, from 0 to 100",
    PROBES: "The judge's total for the probe, from 0 to 100",
    "behaviours.csv": "1 if the log shows this behaviour, else 0. Model-labelled",
    "benchmarks.csv": "The agent's result on this benchmark",
}
_GRADING = ("RUBRICS", "SCORES", "PANEL")  # these made the scores, and have nothing left to act on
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
{withheld}"""


class Mask:
    """Pseudonyms, drawn at random and kept nowhere, so that nobody can compute or look up whose they are."""

    def __init__(self, study: Study) -> None:
        self._people = {key for names in known_as(study).values() for name in names for key in keys(name, "human_id")}
        self._in_wording = Pseudonyms(study, salt=secrets.token_hex(16))
        self._drawn: dict[tuple[str, str], str] = {}
        self._taken: set[str] = set()

    def pseudonym(self, kind: str, id: str) -> str:
        while (kind, id) not in self._drawn:
            if (name := f"{kind}-{secrets.token_hex(4)}") not in self._taken:
                self._taken.add(name)
                self._drawn[kind, id] = name
        return self._drawn[kind, id]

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
        return masked.sort_values(ids[:1] or table.columns[0], kind="stable", ignore_index=True)

    def masked(self, ids: pd.Series, kind: str) -> pd.Series:
        return ids.map(lambda id: self.pseudonym(kind, id), na_action="ignore")


def export(run: Run, target: Path) -> str:
    """Write the export to a new folder, from a run that is fresh through notebook 05, and return what to tell."""
    whole = run.load()
    status = Status(run.settled(whole))
    notebooks, mask = _up_to_date(status), Mask(whole)

    def load(name: str) -> pd.DataFrame:
        return pd.DataFrame(status.results.load(notebooks, name))

    study = as_handed_over(whole, lambda name: status.results.load(notebooks, name))
    records = [status.record(source) for source in status.notebooks]
    ran_with = {name: value for record in records if record.finished for name, value in record.parameters.items()}
    tables = public_tables(study, load, mask, panel(study, load("judgements"), ran_with.get("PANEL", "all")))
    asked = {column for file, table in tables.items() if file.startswith(("surveys/", "humans")) for column in table}
    items = {name: _public(name, item, mask) for name, item in study.items.items() if name in asked}
    labels = [label for key in notebooks for label in status.results.records[key].labels]
    defaults = _defaults()
    used = {name: value for name, value in ran_with.items() if name in defaults}

    text = readme(study, tables, items, used, defaults, labels)
    renamed = _write(target, tables, _settings(study, tables, items), text, mask)

    sessions = tables["sessions.csv"]
    lines = [
        f"Wrote {len(sessions):,} sessions of {sessions['human_id'].nunique():,} people to {shown(target)}.",
        "Its README.md has the data dictionary, what was withheld, and the command that runs it.",
        *labels,
    ]
    lines += [f"{typed} names someone, and is now {public}." for typed, public in renamed.items()]
    return "\n".join(lines)


def _write(
    target: Path, tables: Mapping[str, pd.DataFrame], settings: dict[str, Any], text: str, mask: Mask
) -> dict[str, str]:
    """Write the export. Return how each agent, header or unit that names someone is reworded."""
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
            agents = {column: table[column].map(reworded) for column in ("agent_id", "id") if column in table}
            write_csv(table.assign(**agents).rename(columns=renamed), draft / file)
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


def _up_to_date(status: Status) -> list[str]:
    """Return the notebooks as far as 05, the last that adds data, if they are all up to date."""
    sources = [source for source in status.notebooks if (source.number or "") <= "05"]
    for source in sources:
        if why := status.why_stale(source):
            raise InputError(f"Run {source.name} first: {why}.\nTo run them all: {status.run.command()}")
    return [source.key for source in sources]


def _defaults() -> dict[str, Any]:
    """Return the parameters as a reader's notebooks have them, less those that concern sending."""
    cells = (source.parameters for source in numbered(SHIPPED) if source.path.stem in OURS)
    return binding({name: value for cell in cells for name, value in cell.items()})


def _public(name: str, item: Item, mask: Mask) -> Item:
    """Return an item without any of its wording that names someone."""
    title = name if mask.reveals(item.title or "") else item.title
    if item.labels and not any(map(mask.reveals, item.labels)):
        return Item(title=title, labels=item.labels)
    return Item(title=title, range=item.ends)


def _settings(study: Study, tables: Mapping[str, pd.DataFrame], items: Mapping[str, Item]) -> dict[str, Any]:
    """Scales are given as ranges: the answers are codes by now, and a label such as "0" would code them again."""
    scales = {name: Item(title=i.title, range=i.ends).model_dump(exclude_none=True) for name, i in items.items()}
    surveys = {
        Path(file).stem: {"columns": {column: column for column in table}}
        for file, table in tables.items()
        if file.startswith("surveys/")
    }
    settings = study.config.model_dump(include=_AS_THEY_STAND, exclude_none=True, exclude_unset=True)
    config, score = study.config, study.outcomes["score"]
    # Whatever was plain or asked is stated, since the new headers and pseudonyms might be read in another way.
    stated: dict[str, Any] = {
        "control": config.control or False,
        "before": {},
        "not_missing": sorted({"0", *(entry.rpartition("=")[2] for entry in config.not_missing)}),
        "clusters": [_header(study, column) for column in config.clusters],
    }
    used = {
        "score_range": score.score_range,
        "columns": {} if "task_id" in tables["sessions.csv"] else {"task_id": False},
        "ignore": [name for name in ("user_turns", *config.ignore) if name in tables["sessions.csv"]],
        "outcomes": _outcomes(study),
        "covariates": [_header(study, column) for column in config.covariates],
        "numeric": config.numeric,
        "factors": config.factors,
        "scales": {
            name: scale.model_dump(exclude_none=True, exclude={"title"}) for name, scale in config.scales.items()
        },
        "distinct_agents": [name for name in config.distinct_agents if name in _kept_as_typed(tables)],
        "not_summaries": [name for name in config.not_summaries if name in _kept_as_typed(tables)],
    }
    settings |= stated | {name: value for name, value in used.items() if value}
    return settings | {"items": scales, "surveys": surveys}


def _outcomes(study: Study) -> dict[str, dict[str, Any]]:
    """Return each further outcome's settings, and the score's title. No title that names someone is kept."""
    mask, outcomes = Mask(study), {}
    for column, outcome in study.outcomes.items():
        own: dict[str, Any] = {}
        if column != "score":
            own = outcome.model_dump(exclude_defaults=True, include={"unit", "log_scale", "score_range"})
            own["lower_is_better"] = outcome.lower_is_better
        if outcome.title != from_header(column) and not mask.reveals(outcome.title):
            own["title"] = outcome.title
        if own or column != "score":
            outcomes[column] = own
    return outcomes


def _numbers(study: Study) -> list[str]:
    """Return the further outcomes, and the covariates that are numbers."""
    return [*study.outcomes][1:] + [name for name in study.config.covariates if study.sessions[name].dtype == float]


def _groups(study: Study) -> list[str]:
    """Return the columns of labels that the analysis needs, other than the ids."""
    others = ("session_id", "human_id", "task_id", *_numbers(study))
    return [column for column in [*study.config.clusters, *study.config.covariates] if column not in others]


def _header(study: Study, column: str) -> str:
    """Pseudonyms under a header such as Date would be refused as dates."""
    timed = any(headers.candidates(role, [column]) for role in ("started_at", "duration_min"))
    return f"{column} group" if timed and column in _groups(study) else column


def _with_named(study: Study, runs: pd.DataFrame, masked: pd.DataFrame, mask: Mask) -> pd.DataFrame:
    """Add to masked runs the columns that the settings name: numbers as they are, and labels under pseudonyms."""
    own = runs.set_axis(mask.masked(runs["session_id"], "s")).loc[masked["session_id"]].reset_index(drop=True)
    if runs is study.solo:  # of which only the outcomes have been read
        return masked.join(own.filter([*study.outcomes][1:]).select_dtypes("number"))
    labels = {_header(study, name): mask.masked(f"{name}:" + own[name].astype("str"), "c") for name in _groups(study)}
    levels = {name: own[name].map(mask.conceal, na_action="ignore") for name in study.config.factors}
    masked = masked.assign(**labels, **levels, **{name: own[name] for name in _numbers(study)})
    for name in (name for name in study.outcomes if f"{name}_at_limit" in own):
        masked[name] = masked[name].astype(object).mask(own[f"{name}_at_limit"], masked[name].map(">{:.15g}".format))
    return masked


def _kept_as_typed(tables: Mapping[str, pd.DataFrame]) -> list[str]:
    agents = {agent for table in tables.values() for agent in table.get("agent_id", [])}
    return sorted({*agents, *(column for table in tables.values() for column in table)})


def public_tables(study: Study, load: Load, mask: Mask, panel: list[str]) -> dict[str, pd.DataFrame]:
    """Return each table that has something to say, by its file's name. The `panel` of judges made the scores."""
    sessions, solo, grades = (
        t.assign(score=study.outcome("score", t)) for t in (study.sessions, study.solo, study.grades)
    )
    people = study.humans[study.humans["human_id"].isin(sessions["human_id"])]
    judgements = load("judgements").filter(["session_id", "judge", "score", "length", "work"])
    probes = load("judge_probes")
    tables = {
        "sessions.csv": _sessions(sessions, load("logs")),
        "solo.csv": solo[["session_id", "agent_id", "task_id", "score"]],
        "tasks.csv": _tasks(study.tasks),
        "humans.csv": people.filter(["human_id", "experience_years"]),
        "grades.csv": grades[["session_id", "grader_id", "score", "drawn_with"]],
        f"{CHANCES}.csv": study.chances.rename(columns={"drawn_with": "chance"}),
        "benchmarks.csv": study.benchmarks,
        "judgements.csv": judgements.assign(in_panel=judgements["judge"].isin(panel).astype(int)),
        PROBES: probes.astype({"passed": "Int64"}) if len(probes) else probes,
        "behaviours.csv": load("behaviour_codes").rename_axis("session_id").reset_index(),
        "details/points.csv": _points(load("judgement_criteria")),
        **{file: _answers(study, name) for name, file in survey_files(study).items()},
    }
    masked = {file: mask.apply(table) for file, table in tables.items() if len(table) and len(table.columns) > 1}
    for file, runs in {"sessions.csv": study.sessions, "solo.csv": study.solo}.items():
        if file in masked:
            masked[file] = _with_named(study, runs, masked[file], mask)
    skills = {
        "truth.csv": study.truth[["kind", "id", "skill"]],
        "released_ratings.csv": study.released_ratings[["kind", "id", "mu", "sigma", "conservative"]],
    }
    return masked | {file: _skills(table, sessions, mask) for file, table in skills.items() if len(table)}


def survey_files(study: Study) -> dict[str, str]:
    """A survey is called after its file, which could be called anything. Only pre and post have a meaning."""
    numbered = enumerate(study.surveys, start=1)
    return {name: f"surveys/{name if name in ('pre', 'post') else f'survey-{n}'}.csv" for n, name in numbered}


def too_exact(study: Study, answers: pd.DataFrame) -> list[str]:
    return [item for item in answers if not study.items[item].ends and answers[item].abs().max() >= _TOO_EXACT]


def _answers(study: Study, name: str) -> pd.DataFrame:
    answers = study.surveys[name].drop(columns=list(study.config.scales), errors="ignore")  # their items make them
    return answers.drop(columns=too_exact(study, answers)).dropna(how="all").reset_index()


def _sessions(sessions: pd.DataFrame, logs: pd.DataFrame) -> pd.DataFrame:
    """Put in place of times and logs what the analysis takes from them."""
    table = sessions[["session_id", "human_id", "agent_id", "task_id", "score"]]
    if "started_at" in sessions and sessions["started_at"].notna().any():
        table["order"] = sessions["started_at"].groupby(sessions["human_id"]).rank()
    elif "order" in sessions:
        table["order"] = pd.to_numeric(sessions["order"], errors="coerce").groupby(sessions["human_id"]).rank()
    if "user_turns" in sessions:
        table["user_turns"] = pd.to_numeric(sessions["user_turns"], errors="coerce")
    elif len(logs):
        table["user_turns"] = sessions["session_id"].map(logs["turns"])
    return table.dropna(axis="columns", how="all")


def _tasks(tasks: pd.DataFrame) -> pd.DataFrame:
    table = tasks.filter(["task_id", "onet_code"])
    if "sector" in tasks:
        table["sector"] = tasks["sector"].map(sector_code, na_action="ignore")
    if "onet_code" in tasks:  # anything else in that column is free text
        table["onet_code"] = tasks["onet_code"].where(tasks["onet_code"].astype("str").str.fullmatch(r"[\d.-]+"))
    return table.dropna(axis="columns", how="all")


def _points(criteria: pd.DataFrame) -> pd.DataFrame:
    """Number the categories and criteria: their wording quotes the task, and the reasons quote the work."""
    if criteria.empty:
        return criteria
    verdicts = criteria.groupby(["session_id", "judge"])
    category = verdicts["category"].transform(lambda names: pd.factorize(names)[0] + 1)
    numbered = criteria.assign(category=category, criterion=verdicts.cumcount() + 1)
    return numbered[["session_id", "judge", "category", "criterion", "points", "max_points"]]


def _skills(table: pd.DataFrame, sessions: pd.DataFrame, mask: Mask) -> pd.DataFrame:
    agents = table[table["kind"].eq("agent") & table["id"].isin(sessions["agent_id"])]
    people = table[table["kind"].eq("human")]
    people = people.assign(id=[mask.pseudonym(_PSEUDONYMS["human_id"], id) for id in people["id"]])
    return pd.concat([agents, people.sort_values("id")], ignore_index=True)


def readme(
    study: Study,
    tables: Mapping[str, pd.DataFrame],
    items: Mapping[str, Item],
    parameters: Mapping[str, Any],
    defaults: Mapping[str, Any],
    labels: list[str],
) -> str:
    changed = {name: value for name, value in parameters.items() if value != defaults[name] and name not in _GRADING}
    remarks = ["The data are simulated."] * study.config.simulated + labels
    if study.config.lower_is_better:
        remarks.append("Lower scores are better.")
    named = _named_meanings(study)
    rows = [
        (file, column, (file in ("sessions.csv", "solo.csv") and named.get(column)) or _meaning(file, column, items))
        for file, table in tables.items()
        for column in table
    ]
    return _README.format(
        remarks="".join(f"\n{remark}\n" for remark in remarks),
        command=" ".join(["collab run FOLDER", *(f"--set {shlex.quote(f'{n}={v}')}" for n, v in changed.items())]),
        parameters=", ".join(f"`{name}={value}`" for name, value in parameters.items()),
        dictionary="\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in rows),
        withheld="".join(f"- {line}\n" for line in _withheld(study, tables)),
    )


def _named_meanings(study: Study) -> dict[str, str]:
    return (
        {_header(study, column): "A group of sessions, under a random pseudonym" for column in _groups(study)}
        | dict.fromkeys(study.config.factors, "The level of a factor. Their combinations are the arms")
        | dict.fromkeys(_numbers(study), "A covariate, which the analysis adjusts for")
        | dict.fromkeys([*study.outcomes][1:], "A further outcome as it was measured. study.toml has its scale")
    )


def _meaning(file: str, column: str, items: Mapping[str, Item]) -> str:
    if column in items and (file.startswith("surveys/") or file == "humans.csv"):
        item = items[column]
        if item.labels:
            return f"{item.title}: " + ", ".join(f"{code} {label}" for code, label in enumerate(item.labels, start=1))
        return f"{item.title}, from {item.range[0]:g} to {item.range[1]:g}" if item.range else f"{item.title}, a number"
    if file in _OTHER_MEANINGS and column not in ("session_id", "agent_id", "judge", "in_panel", "length", "work"):
        return _OTHER_MEANINGS[file]
    return _MEANINGS[column]


def _withheld(study: Study, tables: Mapping[str, pd.DataFrame]) -> list[str]:
    """Count the other columns without naming them, since a header is free text too."""
    lines = ["The labels of clusters, and of covariates that are not numbers."] if _groups(study) else []
    if len(study.traits.columns.difference(["experience_years"])):
        lines.append("People's numeric attributes, unless they are covariates. Tests of them cannot be repeated.")
    for name in ("sessions", "solo", "tasks", "humans", "grades"):
        own = getattr(study, name).dropna(axis="columns", how="all")
        if count := len({*own} - {"measured", *tables.get(f"{name}.csv", own.columns[:1])}):
            lines.append(f"Other columns of the table of {name}: {count}.")
    if exact := sorted({item for answers in study.surveys.values() for item in too_exact(study, answers)}):
        lines.append(
            f"Answers to {', '.join(exact)}: large numbers on no stated scale, which could identify someone. "
            "Without them, the surveys' adjusted p-values may differ from the study's."
        )
    return lines
