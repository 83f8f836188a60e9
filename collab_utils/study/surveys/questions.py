"""Which of a survey's columns hold the ids, and which the items."""

import re
from collections import Counter
from collections.abc import Mapping

from collab_utils._errors import InputError, did_you_mean
from collab_utils._files import shown
from collab_utils.study import columns, headers
from collab_utils.study.config import Item, Survey
from collab_utils.study.findings import listed, quoted, toml_key, toml_lines
from collab_utils.study.surveys.platforms import Platform
from collab_utils.study.tables import Table

OCCASIONS = ("session_id", "task_id", "agent_id")  # a survey with one of these is filled in more than once
IDS = ("human_id", *OCCASIONS)

_CUES = {  # words that make a question worth suggesting for a built-in item
    "human_id": r"\b(id|code|name|e-?mail)\b",
    "llm_familiarity": "(llm|language model).*fam|familiar.*(llm|language model)",
    "llm_work_usage": "how often",
    "experience_years": "years",
    "agent_familiarity": "agent.*fam|familiar.*agent",
    "trust": "trust",
    "delegation_comfort": "delegat",
    "role_concern": "concern|worr",
    "feeling": "feel",
}


def place(
    table: Table,
    name: str,
    survey: Survey,
    wording: Mapping[str, str],
    platform: Platform,
    items: Mapping[str, Item],
) -> dict[str, str]:
    """Return the column of each id and item. A column goes by its name, and by its question's `wording`."""
    uses = Counter(wording.values())
    texts = {text: header for header, text in wording.items() if text and uses[text] == 1}
    texts |= {header: header for header in wording}
    section = f"[surveys.{toml_key(name)}.columns]"

    placed = {}
    for ours, theirs in survey.columns.items():
        if len(found := {texts[text] for text in headers.matching(theirs, texts)}) == 1:
            placed[ours] = found.pop()
        else:
            table.findings.problem(
                f"{shown(table.path)} has {'more than one' if found else 'no'} column {quoted(theirs)}, "
                f"which study.toml gives for {ours}.{did_you_mean(theirs, texts)}"
            )

    def free() -> dict[str, str]:
        return {text: h for text, h in texts.items() if h not in placed.values() and not platform.owns(h)}

    def setting(choice: dict[str, str]) -> str:
        return f"{toml_lines(choice)} under {section} in study.toml"

    for item in [item for item in items if item not in survey.columns]:
        if named := headers.candidates(item, free()) or headers.matching(items[item].title or item, free()):
            placed[item] = texts[named[0]]
    placed |= columns.guess(table, ["human_id"] if "human_id" not in survey.columns else [], free(), setting)
    # "Tool" or "Task" may well be a question, so an occasion is known only by a header that ends in "id".
    ids = {text: header for text, header in free().items() if headers.key(text).endswith("id")}
    placed |= columns.guess(table, [role for role in OCCASIONS if role not in survey.columns], ids, setting)

    if unread := {header: wording[header] for text, header in free().items() if text == header}:
        table.note(f"not read, as study.toml names no item for them: {listed(unread, 10)}.")
        table.findings.suggestions.append("\n".join([section, *_suggestions(unread, placed)]))
    if "human_id" not in placed and "session_id" not in placed:
        raise InputError(
            f"{shown(table.path)} has no column human_id. Its columns are {listed(table.cells, 30)}.\n"
            f"Rename one, or give {setting({'human_id': 'its header'})}."
        )
    return placed


def _suggestions(unread: Mapping[str, str], placed: Mapping[str, str]) -> list[str]:
    """Return a line for each unread column: under a built-in item that its wording hints at, or a name of its own."""
    taken = set(placed)
    lines: list[str] = []
    for header, text in unread.items():
        words = " ".join(re.findall(r"[^\W_]+", text[:300].lower()))
        hinted = [item for item, cue in _CUES.items() if re.search(cue, words)]
        options = [*hinted, "_".join(words.split()[-4:])]
        item = next((name for name in options if name and name not in taken), f"item_{len(lines) + 1}")
        taken.add(item)
        lines.append(toml_lines({item: header}) + (f"  # {quoted(text)}" if text != header else ""))
    return lines
