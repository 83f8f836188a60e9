"""The paper's survey items and their scales. A study may change any of them, and add its own."""

from collab_utils.study.config import Item

_AGENCY = ["H1", "H2", "H3", "H4", "H5"]  # the Human Agency Scale: at H1 the agent works alone

ITEMS = {
    "llm_familiarity": Item(
        title="LLM familiarity", labels=["Never heard of", "Heard of only", "Some experience", "Regular use"]
    ),
    "llm_work_usage": Item(
        title="LLM use at work", labels=["Never heard of", "Not for work", "Occasionally", "Weekly", "Daily"]
    ),
    "experience_years": Item(title="Years of experience", range=(0, 80)),
    "agent_familiarity": Item(title="Agent familiarity", range=(1, 7)),
    "trust": Item(title="Trust", range=(1, 7)),
    "delegation_comfort": Item(title="Delegation comfort", range=(1, 7)),
    "perceived_agency": Item(title="Perceived human agency", labels=_AGENCY),
    "desired_agency": Item(title="Desired human agency", labels=_AGENCY),
    "role_concern": Item(title="Role concern", range=(1, 7)),
    "feeling": Item(title="Feeling", labels=["Anxious", "Skeptical", "Neutral", "Curious", "Excited"]),
}


def with_overrides(overrides: dict[str, Item]) -> dict[str, Item]:
    """Return the built-in items and the study's own, each with a title. An override keeps what it does not give."""
    items = dict(ITEMS)
    for name, item in overrides.items():
        base = ITEMS.get(name, Item(title=name.replace("_", " ").capitalize()))
        scale = item if item.ends else base
        items[name] = Item(title=item.title or base.title, labels=scale.labels, range=scale.range)
    return items
