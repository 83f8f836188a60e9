"""Agent ids that may be one agent under two names. Only the user can say, so they are never merged here."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher
from itertools import combinations

from collab_utils.study.headers import key
from collab_utils.study.ids import fold

_MOST_AGENTS = 200  # every pair is compared, and names by the hundred were not typed by hand


def near_twins(agents: Iterable[str]) -> list[tuple[str, str]]:
    agents = sorted(agents)
    return [pair for pair in combinations(agents, 2) if _alike(*pair)] if len(agents) <= _MOST_AGENTS else []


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
