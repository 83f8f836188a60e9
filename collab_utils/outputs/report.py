"""report.html: one page, for someone who will never open a notebook. It computes nothing: the notebooks said it all."""

import base64
import dataclasses
from collections.abc import Mapping
from html import escape
from importlib import resources
from pathlib import Path
from string import Template

import pandas as pd

from collab_utils.outputs.tables import Printed

_ETHICS = (
    "People's ratings are research data. The paper's authors warn against using them to screen or assess individuals "
    "for jobs, or for any other decision that matters to them."
)
_ROWS = 30
_TOPICS = {
    "What people added": "lift",
    "What predicts skill": "predictors",
    "How far the judges can be trusted": "judges",
}


def report(
    name: str, labels: list[str], findings: Mapping[str, list[str]], tables: Mapping[str, pd.DataFrame], folder: Path
) -> str:
    """Lay out the `findings` by topic, with their figures from `folder`. No table or figure here names a person."""

    def said(topic: str) -> str:
        return "".join(f"<p>{escape(text)}</p>\n" for text in findings.get(topic, []))

    def section(title: str, parts: list[str]) -> str:
        lacks = "; ".join(findings.get(f"lacking:{_TOPICS.get(title)}", []))
        if not any(parts):
            why = escape(lacks or "the study has too little data")
            return f'<p class="absent">Left out: {escape(title.lower())}, since {why}.</p>\n'
        rest = f'<p class="absent">Not covered: {escape(lacks)}.</p>\n' if lacks else ""
        return f"<section>\n<h2>{escape(title)}</h2>\n{''.join(parts)}{rest}</section>\n"

    def figure(stem: str, explanation: str) -> str:
        if not (description := findings.get(f"figure:{stem}")):
            return ""
        data = base64.b64encode((folder / f"{stem}.png").read_bytes()).decode()
        image = f'<img alt="{escape(description[0])}" src="data:image/png;base64,{data}">'
        return f"<figure>{image}<figcaption>{explanation}</figcaption></figure>\n"

    def table(stem: str, columns: Mapping[str, str], digits: int = 1) -> str:
        if (frame := tables[stem]).empty:
            return ""
        frame = frame.reset_index()[list(columns)].rename(columns=columns)
        printed = dataclasses.replace(Printed.of(frame, "", digits, _ROWS), numeric=[name != "Agent" for name in frame])
        return f'<div class="wide" tabindex="0">{printed.html()}</div>\n'

    board = tables["leaderboard"]
    digits = 2 if len(board) and (board["high"] - board["low"]).min() < 2 else 1
    if len(board):
        tables = {**tables, "leaderboard": board.assign(p_best=board["p_best"].map(_percent))}
    ends = {"low": "Likely from", "high": "to"}
    sections = {
        "Leaderboard": [
            table(
                "leaderboard",
                {"agent_id": "Agent", "mu": "Score", **ends, "p_best": "Chance best", "sessions": "Sessions"},
                digits,
            ),
            figure(
                "leaderboard",
                "The score to expect with an average person and task. The truth probably lies within the bar. "
                "Bars can overlap even when the order is clear: for that, read the chances.",
            ),
        ],
        "What people added": [
            said("lift"),
            figure(
                "lift",
                "A bar that lies wholly right of zero means that the agent scores higher with a person than alone.",
            ),
        ],
        "What predicts skill": [
            said("predictors"),
            figure(
                "behaviours_adjusted",
                "A model read the logs and labelled these behaviours. They go with the score, and need not cause it.",
            ),
            said("people"),
            figure("people", "People appear under pseudonyms. Where bars overlap widely, their order means little."),
        ],
        "How far the judges can be trusted": [
            said("judges"),
            figure("judges_against_people", "A judge that agreed with the reference grades would lie along the line."),
        ],
        "Limits": [said("limits"), f"<p>{_ETHICS}</p>"],
        "Where this comes from": [said("provenance")],
        "Appendix: the paper's rating": [
            "<p>CollabSkill's own rating has fixed priors, no term for the task, and a scale of its own.</p>",
            table(
                "agents",
                {"rank": "Rank", "agent_id": "Agent", "conservative": "CollabSkill", "mu": "mu", "sigma": "sigma"},
                3,
            ),
            said("paper"),
            figure("two_ratings", "Each agent's gap to the leader, under each of the two ratings."),
        ],
    }
    body = "".join(section(title, parts) for title, parts in sections.items())
    page = Template(resources.files(__package__).joinpath("report.html").read_text(encoding="utf-8"))
    flags = "".join(f'<p class="flag">{escape(label)}</p>' for label in labels)
    return page.substitute(name=escape(name), labels=flags, verdict=said("verdict"), body=body)


def _percent(chance: float) -> str:
    return "<1%" if chance < 0.005 else ">99%" if chance > 0.995 else f"{chance:.0%}"
