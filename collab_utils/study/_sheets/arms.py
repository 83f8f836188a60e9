"""The arms of a study: which one is the control, and which names may be one agent's."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from itertools import zip_longest

import pandas as pd

from collab_utils._errors import did_you_mean
from collab_utils._former_keys import readings
from collab_utils._privacy.names import PRODUCTS
from collab_utils._text import key, phrase, words
from collab_utils.study._sheets.factors import is_combination
from collab_utils.study._sheets.intake import Intake
from collab_utils.study.findings import listed, quoted
from collab_utils.study.ids import fold
from collab_utils.study.questions import Option, options_of
from collab_utils.study.tables import headers
from collab_utils.words import count

CONTROL = "Which arm is the control, in which people worked without AI?"
_AI = r"(gen ?)?(ai|a i|llm|ki|ia)( (tools?|help|assistance|assistant|support))?"
_WITHOUT = "ohne|keine|sans|sin|sem|senza|zonder"
_UNAIDED = re.compile(
    rf"((control|baseline) )?((no|non|without|w o|{_WITHOUT}) ?{_AI}|{_AI} (disallowed|not allowed|off|disabled|free)"
    r"|unaided|unassisted|(human|humans|person) ?(only|alone))( (control|baseline|group|arm|condition))?"
)
_CONTROL_WORDS = re.compile(
    r"\b(control|ctrl|ctl|baseline|manual|manually|none|nothing|alone|solo|placebo|unaided|unassisted|untreated)\b"
    r"|\b(kontroll\w*|controle\w*|controllo|temoin|manuell?|manuelle|ninguno|ninguna|aucune?|keine?s?)\b"
    r"|对照|対照|контроль"
    r"|^(humans?|person|self|by hand|usual care|business as usual|traditional|conventional|standard|status quo)$"
    r"|^(from scratch|self study|nobody|(google|web|internet) search|search engine)$"
    r"|^(off|no|n|nein|non|without|false|0|0 0|n ?a|)$"  # a dash has no words
    rf"|\b(no|non|without) ?({_AI}|(tool|agent|assistant|assistance|help|aid|support|advice|model|treatment|bot)s?)\b"
    rf"|^(no|without) ?(chat ?|git ?hub )?({'|'.join(PRODUCTS)})|^({_WITHOUT})\b|^(无|無|不用|без) ?(ai|ии)"
)
_MOST = 200  # every pair is compared for typos, and names by the hundred were not typed by hand


def _commonest_first(arms: pd.Series) -> pd.Series:
    """Count each arm's rows. Ties go by the alphabet, so that the order of rows decides nothing."""
    return arms.value_counts().sort_index().sort_values(ascending=False, kind="stable")


def is_unaided(arm: str) -> bool:
    """Say whether an arm's name plainly means working without AI. A unit may follow, as in "No AI (minutes)"."""
    return any(map(_UNAIDED.fullmatch, _phrases(arm)))


def possible_controls(arms: Sequence[str]) -> list[str]:
    """Return the arms whose names may mean working unaided. "No Copilot" may, and "No explanation" is an agent."""
    return [arm for arm in arms if is_unaided(arm) or any(map(_CONTROL_WORDS.search, _phrases(arm)))]


def _phrases(arm: str) -> list[str]:
    """Return an arm's words, with and without any brackets at its end."""
    return [phrase(arm), phrase(headers.bare(arm) or arm)]


def find_control(intake: Intake, agent_ids: pd.Series) -> str | None:
    """Return the control as the sessions spell it, if it is stated or plain. Ask if an arm may be one."""
    stated = intake.config.control
    findings = intake.findings
    arms = _commonest_first(agent_ids).index.tolist()
    if stated:
        return _stated_control(intake, stated, arms)
    possible = [arm for arm in possible_controls(arms) if not is_combination(arm, intake)]
    if stated is not None or len(arms) < 2 or not possible:
        return None
    if unaided := next(filter(is_unaided, possible), None):  # two are asked about, as one arm under two names
        findings.tell(None, f"{quoted(unaided)} is the control: the arm in which people worked unaided.")
    else:
        evidence = "Each agent is set against the control, which is never named as the best partner."
        others = control_options(arm for arm in arms if arm not in possible)
        findings.ask("control", CONTROL, evidence, *control_options(possible), *options_of("control"), *others)
    return unaided


def control_options(arms: Iterable[str]) -> list[Option]:
    return [Option(arm, {"control": arm}) for arm in arms]


def _stated_control(intake: Intake, given: str, arms: list[str]) -> str | None:
    findings = intake.findings
    wanted = intake.config.agent_named(given)
    found = [arm for arm in arms if fold(arm) == fold(wanted)]
    found = found or [arm for arm in arms if fold(headers.bare(arm)) == fold(wanted)]
    if len(found) == 1 == len(arms):
        findings.notes.append(f"Every session is in the control, {quoted(found[0])}: there is nothing to compare.")
    if len(found) != 1 and arms:
        findings.problem(
            f"The control is given as {quoted(given)}, but no session is in that arm."
            f"{did_you_mean(wanted, arms)}\nName one of {listed(arms, 30)}."
        )
    return found[0] if found else None


def ask_about_near_duplicates(intake: Intake, arms: pd.Series, control: str | None) -> None:
    """Ask about names that are so alike that they may be one agent's."""
    distinct = intake.config.distinct_agents
    counts = _commonest_first(arms)
    usual_names = _usual_names({arm: size for arm, size in counts.items() if not is_combination(arm, intake)})
    if control and is_unaided(control):
        usual_names |= dict.fromkeys(filter(is_unaided, usual_names), control)
    variants = defaultdict(list)
    for name, usual in usual_names.items():
        if name != usual and {fold(name), fold(usual)}.isdisjoint(map(fold, distinct)):
            variants[usual].append(name)

    for usual, others in variants.items():
        names = [usual, *others]
        sizes = ", ".join(f"{quoted(name)} has {count(counts[name], 'session')}" for name in names)
        intake.findings.ask(
            "same agent",
            f"Are {listed(names, 30)} one agent?",
            f"{sizes}.",
            Option("They are one", {"aliases": dict.fromkeys(others, usual)}),
            Option("Each is an agent of its own", {"distinct_agents": [*distinct, *names]}),
        )


def _usual_names(counts: dict[str, int]) -> dict[str, str]:
    """Return each name's usual form: itself, or a commoner name that differs in punctuation, encoding or by a typo."""
    usual: dict[str, str] = {}
    usual_by_key: dict[str, str] = {}
    for name in sorted(counts, key=_is_garbled):  # so that Modèle is kept, even where ModÃ¨le is the commoner
        keys = [key(reading) or reading for reading in readings(name) if "\ufffd" not in reading] or [name]
        matches = [usual_by_key[each] for each in keys if each in usual_by_key]
        if len(counts) <= _MOST:
            matches += [
                usual[other] for other in usual if 4 * counts[name] <= counts[other] and _is_misspelt(other, name)
            ]
        usual[name] = matches[0] if matches else name
        usual_by_key |= dict.fromkeys(keys, usual[name])
    return usual


def _is_garbled(name: str) -> bool:
    """Say whether a name was read in the wrong encoding, which makes it longer."""
    return min(map(len, readings(name))) < len(name)


def _is_misspelt(a: str, b: str) -> bool:
    """Say whether one name is a typo of the other, as Gemnini is of Gemini. A different number or word is no typo."""
    changed = [(x, y) for x, y in zip_longest(words(a[:100]), words(b[:100]), fillvalue="") if x != y]
    if len(changed) != 1 or re.findall(r"\d+", a) != re.findall(r"\d+", b):
        return False
    return min(map(len, changed[0])) > 3 and SequenceMatcher(None, *changed[0]).ratio() > 0.79
