"""Read a study to the end whatever is wrong with it, and say what was read, dropped and doubted."""

import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

from collab_utils._errors import InputError
from collab_utils._files import shown
from collab_utils.study.assembly import assemble
from collab_utils.study.config import read_config
from collab_utils.study.findings import EXAMPLES, Findings, quoted
from collab_utils.study.flags import Overrides
from collab_utils.study.model import Study, inside
from collab_utils.study.reader import Intake
from collab_utils.study.withdrawn import read_withdrawn


@dataclass(frozen=True)
class Report:
    findings: Findings
    draft: Study | None  # as much as could be read

    @property
    def problems(self) -> list[str]:
        """A message for each kind of fault in each file, with its first rows and a count of the rest."""
        return self.findings.problems

    @property
    def study(self) -> Study | None:
        """The study, if it can run."""
        return None if self.problems else self.draft

    def sound_study(self) -> Study:
        """Return the study, or raise one error that gives every problem."""
        if self.study is None:
            raise InputError("\n\n".join(self.problems))
        return self.study

    def text(self) -> str:
        where = "flags" if self.findings.lone else "lines for study.toml"
        sections = {
            "Read": _read(self.draft) if self.draft else [],
            "Dropped": _dropped(self.draft) if self.draft else [],
            "Assumed or doubted": self.findings.notes,
            f"Suggested {where}, to keep where they are right": self.findings.suggestions,
            "Problems": self.problems,
        }
        parts = [f"{title}\n" + textwrap.indent("\n".join(lines), "  ") for title, lines in sections.items() if lines]
        verdict = (
            _summary(self.study) if self.study else f"The study cannot run: {_count(len(self.problems), 'problem')}."
        )
        return "\n\n".join([*parts, verdict])


def check_study(path: str | Path, *, in_notebook: bool = False, **overrides: Unpack[Overrides]) -> Report:
    """Bad input raises nothing: it is in the report's `problems`."""
    if unknown := overrides.keys() - Overrides.__annotations__.keys():
        raise TypeError(f"{min(unknown)} cannot be overridden. These can: {', '.join(Overrides.__annotations__)}.")
    path = Path(path).expanduser().resolve()
    findings, draft = Findings(path, in_notebook), None
    # Faulty settings end the check, since the tables would be judged by rules that the user did not mean.
    with findings.collecting():
        if not path.exists():
            raise InputError(f"There is no study at {shown(path)}. Name a study folder or a table of sessions.")
        config = read_config(inside(path, "study.toml"), overrides)
        draft = assemble(Intake(path, config, findings, read_withdrawn(path)))
    return Report(findings, draft)


def _read(study: Study) -> list[str]:
    lines = []
    for file, rows, kept in study.read.itertuples(index=False):
        platform = source.platform if (source := study.sources.get(file)) else None
        facts = [_count(rows, "row"), f"{kept:,} kept" if kept != rows else None, platform and f"{platform} export"]
        lines.append(f"{file}: {', '.join(filter(None, facts))}")
    return lines


def _dropped(study: Study) -> list[str]:
    lines = []
    for (file, reason), rows in study.dropped.groupby(["file", "reason"], sort=False):
        first = rows.head(EXAMPLES).fillna({"id": ""})
        named = [f"{row} ({quoted(id)})" if id else str(row) for row, id in zip(first["row"], first["id"], strict=True)]
        more = f" and {len(rows) - EXAMPLES:,} more" if len(rows) > EXAMPLES else ""
        lines.append(f"{file}, {reason}: {'rows' if len(rows) > 1 else 'row'} {', '.join(named)}{more}")
    return lines


def _summary(study: Study) -> str:
    sessions, (low, high) = study.sessions, study.config.score_range
    people, agents = sessions["human_id"].nunique(), sessions["agent_id"].nunique()
    summary = (
        f"The study can run: {_count(len(sessions), 'session')} of {_count(people, 'person', 'people')} "
        f"with {_count(agents, 'agent')}, {sessions['score'].count():,} of them scored, from {low:g} to {high:g}."
    )
    if folders := len(study.with_folders(sessions)):
        judges = ", ".join(judge.model for judge in study.config.grading.judges) or "none named in study.toml"
        summary += f"\nSessions with a folder of work or logs: {folders:,}. Judges: {judges}."
    return summary


def _count(n: int, one: str, several: str = "") -> str:
    return f"{n:,} {one if n == 1 else several or one + 's'}"
