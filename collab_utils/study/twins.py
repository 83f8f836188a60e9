"""Ids that may be one agent, or one person, under two names. Only the user can say, so they are never merged here."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import combinations

from collab_utils.study import names
from collab_utils.study.headers import key
from collab_utils.study.ids import fold

_MOST = 200  # every pair is compared, and names by the hundred were not typed by hand


def agent_twins(commonest_first: Sequence[str]) -> dict[str, str]:
    """Return each name that may be another's, with the commonest name of its kind."""
    usual: dict[str, str] = {}
    for common, rare in combinations(commonest_first, 2) if len(commonest_first) <= _MOST else []:
        if rare not in usual and _alike(common, rare):
            usual[rare] = usual.get(common, common)
    return usual


def person_twins(people: Sequence[str]) -> list[tuple[str, str]]:
    """Return pairs such as María López and Maria, or Tom Becker and Tom B. Codes and addresses are never twins."""
    if len(people) > _MOST:
        return []
    words = {name: found for name in sorted(people) if not re.search(r"[\d@]", name) and (found := names.words(name))}
    return [(a, b) for a, b in combinations(words, 2) if _shortens(words[a], words[b])]


def _shortens(a: list[str], b: list[str]) -> bool:
    return a[0] == b[0] and all(x in (y, y[0]) or y == x[0] for x, y in zip(a[1:], b[1:], strict=False))


def _alike(a: str, b: str) -> bool:
    a, b = a[:100], b[:100]
    if key(a) == key(b):
        return True
    if re.findall(r"\d+", a) != re.findall(r"\d+", b):  # versions are different agents
        return False
    words_a, words_b = (set(re.findall(r"[^\W_]+", fold(name))) for name in (a, b))
    if words_a and words_b and (words_a <= words_b or words_b <= words_a):
        return True
    if all(len(word) <= 2 for word in words_a ^ words_b):  # as are "Assistant A" and "Assistant B"
        return False
    return SequenceMatcher(None, key(a), key(b)).ratio() > 0.82
