"""The report's layout for the first release's notebooks, which people have kept and edited. Today's give their own."""

from collections.abc import Iterator, Mapping

from collab_utils.workbook.ledger import Ledger
from collab_utils.workbook.printing import Printed
from collab_utils.workbook.results import Finding

SECTIONS = {
    "verdict": ("Which agent is the best partner?", 0),
    "leaderboard": ("Leaderboard", 10),
    "lift": ("What people added", 20),
    "predictors": ("What predicts skill", 30),
    "people": ("How much people differ", 40),
    "judges": ("How far the judges can be trusted", 50),
    "limits": ("Limits", 70),
    "provenance": ("Where this comes from", 80),
    "paper": ("Appendix: the paper's rating", 90),
}
_FIGURES = {
    "leaderboard.png": "leaderboard",
    "lift.png": "lift",
    "behaviours_adjusted.png": "predictors",
    "people.png": "people",
    "judges_against_people.png": "judges",
    "two_ratings.png": "paper",
}
_HEADERS = {"agent_id": "Agent", "mu": "Score", "low": "Likely from", "high": "to", "p_best": "Chance best"}
_ETHICS = (
    "People's ratings are research data. The paper's authors warn against using them to screen or assess individuals "
    "for jobs, or for any other decision that matters to them."
)


def layout(ledger: Ledger, drawn: Mapping[str, str]) -> Iterator[Finding]:
    """Yield what the report lacks of a notebook that named no section. `drawn` has its figures' descriptions."""
    if any(".section(" in cell.source for cell in ledger.source.cells) or ledger.source.key != ledger.step:
        return
    for topic, (title, place) in SECTIONS.items():
        yield Finding(kind="section", topic=topic, text=title, place=place)
    if "leaderboard" in ledger.record.kept and (board := ledger.load("leaderboard")) is not None:
        chance = board["p_best"].map(lambda p: "<1%" if p < 0.005 else ">99%" if p > 0.995 else f"{p:.0%}")
        board = board.assign(p_best=chance).reset_index()[[*_HEADERS, "sessions"]].rename(columns=_HEADERS)
        yield Finding(kind="table", topic="leaderboard", table=Printed.of(board, "", 2, 30))
    if "agents" in ledger.record.kept and (agents := ledger.load("agents")) is not None:
        yield Finding(kind="table", topic="paper", table=Printed.of(agents, "The paper's rating.", 3, 30))
        yield Finding(kind="text", topic="limits", text=_ETHICS)
    for file in sorted(drawn.keys() & _FIGURES.keys()):
        yield Finding(kind="figure", topic=_FIGURES[file], file=file, description=drawn[file], text=drawn[file])
