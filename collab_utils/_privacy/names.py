"""Find ids in file names and other text, however they are spaced, cased or accented: Zoë Ng is in `zoe_ng-v2.docx`."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from itertools import islice, takewhile
from typing import NamedTuple

from collab_utils._text import WORD, key, words

EMAIL = re.compile(r"(?<![\w.+-])[\w.+-]{1,64}@(?:[\w-]+\.)+[^\W\d_]{2,}")
_NO_LETTER = bytes(byte for byte in range(128) if not chr(byte).isalnum())
_BEGINNING = 6  # letters that are compared first, to pass quickly over the words that begin no name
_LONGEST = 8  # words in one id
_ABOUT_A_PERSON = ("name", "fullname", "email", "emailaddress")
# Those who may have a column of their own, and need not take part.
_ROLES = (
    "advisor, adviser, boss, buddy, coach, facilitator, grader, instructor, interviewer, line manager, manager, "
    "mentor, moderator, observer, professor, rater, reports to, reviewer, supervisor, teacher, team lead, team leader, "
    "tutor"
)
PRODUCTS = (
    *("chatgpt", "claude", "claudecode", "codex", "copilot", "cowork", "cursor", "deepseek", "gemini", "geminicli"),
    *("gemma", "gpt", "grok", "llama", "manus", "mistral", "perplexity", "qwen"),
)
NAMESAKES = ("alexa", "cody", "devin", "jules", "kimi", "siri")  # products too, but in a sheet more likely people
ID_COLUMNS = {  # each with what may stand before a short id
    "session_id": ("s", "session"),
    "human_id": ("p", "participant", "person"),
    "agent_id": ("agent",),
    "task_id": ("t", "task"),
}


class Mention(NamedTuple):
    start: int
    end: int
    typed: str


def ascii_letters(text: str) -> bytes:
    """Return a text's ASCII letters and digits, less case and accents. A text that has a name has the name's too."""
    return unicodedata.normalize("NFKD", text).casefold().encode("ascii", "ignore").translate(None, _NO_LETTER)


def keys(id: str, role: str) -> set[str]:
    """Return the keys that stand for an id. A 7 could be anything, so it counts only as in P7 or "task 7"."""
    whole = key(id)
    if len(whole) < (3 if whole.isdigit() else 2):
        return {prefix + whole for prefix in ID_COLUMNS[role] if whole}
    mailbox = keys(id.partition("@")[0], role) if "@" in id else set()
    return {whole, *mailbox, *(prefix + whole for prefix in ID_COLUMNS[role])}


def heads_a_name(header: str) -> bool:
    """Say whether a header is one for the name or email address of the row's own person."""
    return key(header) in _ABOUT_A_PERSON


def heads_a_role(header: str) -> bool:
    """Say whether a header is one for somebody other than the row's person, such as Manager or Reviewer's email."""
    bare = re.sub("s?(id|name|email|emailaddress)$", "", key(header))
    return bare in map(key, _ROLES.split(", "))


def is_distinctive(name: str) -> bool:
    """Say whether a name can be searched for. A number, or anything shorter than three characters, is everywhere."""
    return len(key(name)) >= 3 and not key(name).isdigit()


def mentions(text: str, is_known: Callable[[str], bool]) -> list[Mention]:
    """Return where a text has ids whose keys are known, from left to right."""
    return list(_longest(text, lambda _: True, lambda typed: is_known(key(typed))))


class Names:
    """People's names, to be found in running text. `people` says whose each name is.

    A name's words may be run together, but not split: "an n" is not Ann.
    """

    def __init__(self, people: Mapping[str, str]) -> None:
        self._spellings = people.keys()
        self._people: dict[tuple[str, int], str] = {}  # by a key, and the number of words that it is typed in
        for name in sorted(people, key=lambda name: -len(words(name))):  # so "Lina" is Lina, not Li Na
            self._people |= {(key(name), count + 1): people[name] for count in range(len(words(name)))}
        self._beginnings = {each[:length] for each, _ in self._people for length in range(1, _BEGINNING + 1)}

    def whose(self, name: str) -> str | None:
        return self._people.get((key(name), len(words(name))))

    def find(self, text: str, *, as_typed: bool = False) -> Iterator[Mention]:
        """Yield where a text has names. With `as_typed`, a single word must match in case: "mark" is not Mark."""

        def is_name(typed: str) -> bool:
            if as_typed and WORD.fullmatch(typed):
                return typed in self._spellings
            return self.whose(typed) is not None

        return _longest(text, lambda typed: key(typed)[:_BEGINNING] in self._beginnings, is_name)


def _longest(text: str, may_begin: Callable[[str], bool], is_name: Callable[[str], bool]) -> Iterator[Mention]:
    """Yield the runs of words that are names. The longest wins, so Ann Marie is not also Ann."""
    vocabulary = set(WORD.findall(" ".join(set(text.split()))))  # splitting is much quicker than the pattern
    end, first_words = 0, set(filter(may_begin, vocabulary))
    for first in WORD.finditer(text):
        if first[0] in first_words and first.start() >= end:
            start = first.start()
            runs = (text[start : last.end()] for last in islice(WORD.finditer(text, start), _LONGEST))
            if names := list(filter(is_name, takewhile(may_begin, runs))):
                end = start + len(names[-1])
                yield Mention(start, end, names[-1])
