"""What the form offers: a menu for each fact of a study, and how the study reads with the answers chosen so far."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from collab_utils.study._sheets.arms import CONTROL, control_options
from collab_utils.study._sheets.columns import QUESTIONS, WIDE, column_options
from collab_utils.study._sheets.scales import direction_question, order_question, outcome_option
from collab_utils.study.answers import Answers, for_columns, updated
from collab_utils.study.config import SETTINGS, Config
from collab_utils.study.flags import as_flag
from collab_utils.study.loading import check_study
from collab_utils.study.questions import Option, options_of
from collab_utils.study.tables.headers import is_in

# These have a menu of their own, whether or not they are asked.
_FACTS_ON_THE_FORM = {"person", "arm", "score", "task", "direction", "order", "control"}
_SETTINGS_ON_THE_FORM = {"columns", "row_per_person", "agent_columns", "lower_is_better", "control"}
_USES = {
    "outcomes": "A further outcome",
    "agent_columns": "One agent's scores",
    "factors": "A factor, whose combinations with another are the arms",
    "clusters": "Groups that worked together, such as classes",
    "ignore": "A result of the session, or of no concern",
}
_MOST_COLUMNS = 60  # that get a menu each
SECTIONS = MAIN, DESIGN, OTHER_COLUMNS, MORE = "The sheet", "What no sheet can tell", "The other columns", "More"


class Menu(NamedTuple):
    section: str
    text: str
    options: Sequence[Option]
    chosen: int | None
    evidence: str = ""  # only while the fact is open


class Draft:
    """The answers on a form, which are saved only when its button is clicked."""

    def __init__(self, path: Path, answers: Answers, choices: dict[str, Any]) -> None:
        self._path, self._answers, self._choices = path, answers, choices
        self._picks: dict[str, Option] = {}  # answers to the reader's other questions, which so stay on the form
        self._first_factor: list[str] = []  # one alone is no setting yet
        self._read()

    def _read(self) -> None:
        report = check_study(self._path, in_notebook=True, picks=self._picks, answers=self._answers, **self._choices)
        self.report, self._study, self.first_rows = report, report.draft, report.findings.first_rows
        self._headers, self._config = (self._study.headers, self._study.config) if self._study else ({}, Config())
        self._taken = {role: header for role, header in self._headers.items() if role in QUESTIONS}
        self._evidence = {question.text: question.evidence for question in report.questions}
        self._others = {each.text: each.answers for each in report.questions if each.fact not in _FACTS_ON_THE_FORM}
        self._settings = for_columns(self.answers, self._headers)

    @property
    def answers(self) -> Answers:
        """All that the form shows, the proposals too."""
        return updated(self._answers, self.report.proposed, self._headers)

    def choose(self, menu: Menu, option: Option) -> None:
        if menu.text in self._others:
            self._picks[menu.text] = option
        else:
            facts = dict(option.settings)
            if columns := facts.get("columns"):  # a column gives up any other role
                facts["columns"] = {
                    role: None for role, name in self._taken.items() if name in columns.values()
                } | columns
            if "factors" in facts:
                factors = facts["factors"] or []
                self._first_factor, facts["factors"] = (factors, None) if len(factors) < 2 else ([], factors)
            self._answers = updated(self._answers, facts, self._headers)
        self._read()

    def menus(self) -> list[Menu]:
        menus = [*self._roles(), *self._scales(), *self._control()] if len(self.first_rows) else []
        for text, options in self._others.items():
            menus.append(self._menu(MAIN, text, options, self._picks.get(text, options[0]).settings))
        return [*menus, *self._uses(), *self._other_settings()]

    def _menu(self, section: str, text: str, options: Sequence[Option], current: dict[str, Any]) -> Menu:
        chosen = next((place for place, option in enumerate(options) if option.settings == current), None)
        return Menu(section, text, options, chosen, self._evidence.get(text, ""))

    def _roles(self) -> Iterator[Menu]:
        agents = self._listed("agent_columns")
        for role, text in QUESTIONS.items():
            current: dict[str, Any] = {"columns": {role: self._headers.get(role, False)}}
            options = column_options(role, self.first_rows, self.first_rows)
            if role == "human_id":
                options += options_of("row_per_person")
                current = current if role in self._headers else {"row_per_person": True}
            elif role == "agent_id":
                candidates = [
                    name for name in self.first_rows if name not in map(self._taken.get, ("human_id", "task_id"))
                ]
                options.append(Option(f"{WIDE}: see below", {"agent_columns": agents or candidates}))
                current = {"agent_columns": agents} if agents else current
            elif role == "task_id":
                options += options_of("columns")
            if role != "score" or not agents:
                yield self._menu(MAIN, text, options, current)

    def _scales(self) -> Iterator[Menu]:
        for column, outcome in self._study.outcomes.items() if self._study else []:
            header = self._headers.get(column, column)
            name = None if column == "score" else header
            if outcome.score_labels:
                yield from self._ranks(header, name, outcome.score_labels)
            else:
                options = [outcome_option(name, *option) for option in options_of("lower_is_better")]
                current = outcome_option(name, "", {"lower_is_better": outcome.lower_is_better})
                yield self._menu(MAIN, direction_question(header), options, current.settings)

    def _ranks(self, header: str, name: str | None, labels: list[str]) -> Iterator[Menu]:
        """Scores in words have a menu each, which moves that word to another place."""
        evidence = self._evidence.get(order_question(header), "")
        places = ["The worst", *(f"Step {step}" for step in range(2, len(labels))), "The best"]
        for place, label in enumerate(labels):
            rest = [other for other in labels if other != label]
            orders = {meaning: [*rest[:to], label, *rest[to:]] for to, meaning in enumerate(places)}
            if len(rest) > 1:
                orders["It means no answer"] = rest
            options = [outcome_option(name, meaning, {"score_labels": order}) for meaning, order in orders.items()]
            yield Menu(MAIN, f'In "{header}", what is "{label}"?', options, place, evidence * (place == 0))

    def _control(self) -> Iterator[Menu]:
        if self._study and len(arms := sorted(self._study.sessions["agent_id"].dropna().unique())) > 1:
            options = [*control_options(arms), *options_of("control")]
            yield self._menu(MAIN, CONTROL, options, {"control": self._config.control or False})

    def _listed(self, name: str) -> list[str]:
        """Return the columns that a setting lists: as answered, or else as study.toml and the sheet have it."""
        columns = list(self._settings.get(name, getattr(self._config, name)))
        return columns or (self._first_factor if name == "factors" else [])

    def _uses(self) -> Iterator[Menu]:
        is_wide = bool(self._listed("agent_columns"))
        uses = {name: text for name, text in _USES.items() if name != ("outcomes" if is_wide else "agent_columns")}
        for header in [name for name in self.first_rows if name not in self._taken.values()][:_MOST_COLUMNS]:
            now = [name for name in uses if is_in(header, self._listed(name))]
            without: dict[str, Any] = {
                name: [other for other in self._listed(name) if not is_in(header, [other])] for name in now
            }
            without |= {"outcomes": {header: None}} if "outcomes" in now else {}
            options = [Option("Nothing special", without)]
            for name, meaning in uses.items():
                added = {header: {}} if name == "outcomes" else [*without.get(name, self._listed(name)), header]
                options.append(Option(meaning, without | {name: added}))
            chosen = list(uses).index(now[0]) + 1 if now else 0
            yield Menu(MAIN if is_wide else OTHER_COLUMNS, f'What is "{header}"?', options, chosen)

    def _other_settings(self) -> Iterator[Menu]:
        """A setting that declares its values has a menu of them. Any other saved answer can be taken back."""
        for name, setting in SETTINGS.items():
            if setting.question:
                value = getattr(self._config, name) if self._config.states(name) else None
                options = [Option("Not said", {name: None}), *options_of(name)]
                if all(option.settings[name] != value for option in options):
                    options.append(Option(str(value), {name: value}))
                section = MAIN if name == "unit" else DESIGN if setting.exported and not setting.about else MORE
                yield self._menu(section, setting.question, options, {name: value})
            elif name not in _SETTINGS_ON_THE_FORM and (value := for_columns(self._answers, self._headers).get(name)):
                options = [Option(as_flag(name, value), {name: value}), Option("Take this back", {name: None})]
                yield Menu(MORE, setting.help.capitalize(), options, 0)
