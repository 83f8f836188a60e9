"""Which of a file's columns is which of ours."""

import re
import unicodedata
from collections.abc import Iterable, Mapping

# For each of our columns, the headers that mean it, and those that do only if none of the former is there.
_SYNONYMS = {
    "session_id": ("session, run, trial id, conversation id", ""),
    "human_id": (
        "human, participant, person, user, subject, worker, employee, tester, student, respondent, pid, prolific pid",
        "name, full name, who, email, email address, team member",
    ),
    "agent_id": ("agent, tool, ai, ai tool, ai agent, assistant, ai assistant", "model, ai model, llm, system"),
    "task_id": ("task", "problem, assignment, scenario"),
    "grader_id": ("grader, rater, judge, reviewer, annotator, marker", ""),
    "score": ("score, grade, rating, mark, points, final score, overall score, total score", "quality, result"),
    "started_at": ("started, start time, start date, session date", "date, timestamp, date time"),
    "duration_min": ("duration minutes, duration mins, duration in minutes, minutes, time min, time minutes", ""),
    "occupation": ("job, job title, profession", ""),
    "sector": ("naics sector, industry", "naics, naics code"),
    "source": ("", ""),
    "onet_code": ("onet, onet soc, onet soc code, soc code", ""),
    "experience_years": ("years of experience, years experience, years of work experience", ""),
}
_ID_ENDINGS = ("", "id", "name", "code", "number", "no", "used")
_SCALE = re.compile(r"\s*[(\[].*[)\]]$")  # as in "Score (0-100)"

ROLES = tuple(_SYNONYMS)


def key(header: str) -> str:
    """Return what is the same for every way of writing a header: its letters and digits, in one case."""
    plain = unicodedata.normalize("NFKC", header).casefold()
    return "".join(filter(str.isalnum, plain)) or plain


def vocabulary(roles: Iterable[str], named: Mapping[str, str]) -> set[str]:
    """Return the keys of all the headers that would be recognised."""
    return {word for role in roles for tier in _tiers(role) for word in tier} | set(map(key, named.values()))


def matching(wanted: str, headers: Iterable[str]) -> list[str]:
    """Return the headers that a setting names: exactly, or failing that in another case or punctuation."""
    headers, wanted = list(headers), " ".join(wanted.split())
    return [wanted] if wanted in headers else [header for header in headers if key(header) == key(wanted)]


def candidates(role: str, headers: Iterable[str]) -> list[str]:
    """Return the headers that are the best guess at a role. More than one means that the user must choose."""
    keys = {header: key(header) for header in headers}
    bare = {header: key(_SCALE.sub("", header[:200])) if role == "score" else keys[header] for header in keys}
    exact, *guesses = _tiers(role)
    matches = [[h for h in keys if keys[h] in exact], *([h for h in keys if bare[h] in tier] for tier in guesses)]
    return next(filter(None, matches), [])


def _tiers(role: str) -> list[set[str]]:
    likely, possible = ({key(word) for word in words.split(", ") if word} for words in _SYNONYMS.get(role, ("", "")))
    if role.endswith("_id"):
        ids = {word + "id" for word in likely}  # "Participant ID" comes before "Participant name"
        return [
            {key(role)},
            ids,
            *({word + end for word in tier for end in _ID_ENDINGS} for tier in (likely, possible)),
        ]
    return [{key(role)}, likely, possible]
