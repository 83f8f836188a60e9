"""The arms of a study: which one is the control, and which names may be one agent's."""

import re
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from itertools import combinations

import pandas as pd

from collab_utils._errors import did_you_mean
from collab_utils._former_keys import readings
from collab_utils._privacy.names import PRODUCTS
from collab_utils._text import phrase, words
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


def find_control(intake: Intake, arms: pd.Series) -> str | None:
    """Return the control as the sessions spell it, if it is stated or plain. Ask if an arm may be one."""
    config, findings, counts = intake.config, intake.findings, _commonest_first(arms)
    if config.control is not None:
        return _stated_control(intake, counts.index.tolist()) if config.control else None
    possible = possible_controls(counts.index.tolist()) if len(counts) > 1 else []
    possible = [arm for arm in possible if not is_combination(arm, intake)]
    if unaided := [arm for arm in possible if is_unaided(arm)]:  # two are asked about, as one arm under two names
        findings.tell(None, f"{quoted(unaided[0])} is the control: the arm in which people worked unaided.")
        return unaided[0]
    if possible:
        evidence = "Each agent is set against the control, which is never named as the best partner."
        others = [arm for arm in counts.index if arm not in possible]
        findings.ask(
            "control", CONTROL, evidence, *control_options(possible), *options_of("control"), *control_options(others)
        )
    return None


def control_options(arms: Iterable[str]) -> list[Option]:
    return [Option(arm, {"control": arm}) for arm in arms]


def _stated_control(intake: Intake, arms: list[str]) -> str | None:
    config, findings, given = intake.config, intake.findings, str(intake.config.control)
    wanted = config.agent_named(given)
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
    config, counts = intake.config, _commonest_first(arms)
    counts = counts[[not is_combination(arm, intake) for arm in counts.index]]
    distinct = {fold(name) for name in config.distinct_agents}
    usual_names = _towards_clean_names(_near_duplicates(counts))
    if control and is_unaided(control):
        usual_names.pop(control, None)
        usual_names |= {arm: control for arm in counts.index if arm != control and is_unaided(arm)}
    usual_names = {rare: usual for rare, usual in usual_names.items() if not distinct & {fold(rare), fold(usual)}}

    for usual in dict.fromkeys(usual_names.values()):
        others = [rare for rare in usual_names if usual_names[rare] == usual]
        sizes = ", ".join(f"{quoted(name)} has {count(counts[name], 'session')}" for name in [usual, *others])
        intake.findings.ask(
            "same agent",
            f"Are {listed([usual, *others], 30)} one agent?",
            f"{sizes}.",
            Option("They are one", {"aliases": dict.fromkeys(others, usual)}),
            Option("Each is an agent of its own", {"distinct_agents": [*config.distinct_agents, usual, *others]}),
        )


def _towards_clean_names(usual_names: dict[str, str]) -> dict[str, str]:
    """Suggest Modèle as the name to keep, even where ModÃ¨le is the commoner."""
    clean = {usual: rare for rare, usual in usual_names.items() if rare in readings(usual) and len(rare) < len(usual)}
    turned = {rare: clean.get(usual, usual) for rare, usual in usual_names.items()} | clean
    return {name: kept for name, kept in turned.items() if name != kept}


def _near_duplicates(counts: pd.Series) -> dict[str, str]:
    """Return each name that differs from a commoner one only in punctuation or encoding, or by a typo."""
    usual: dict[str, str] = {}
    owners: dict[str, str] = {}
    for name in counts.index:
        keys = [headers.key(reading) for reading in readings(name) if "\ufffd" not in reading] or [name]
        owner = next(filter(None, map(owners.get, keys)), name)
        owners |= dict.fromkeys(keys, owner)
        if owner != name:
            usual[name] = owner
    for common, rare in combinations(counts.index, 2) if len(counts) <= _MOST else []:
        if rare not in usual and 4 * counts[rare] <= counts[common] and _is_misspelt(common, rare):
            usual[rare] = usual.get(common, common)
    return usual


def _is_misspelt(a: str, b: str) -> bool:
    """Say whether one name is a typo of the other, as Gemnini is of Gemini. A different number or word is no typo."""
    words_a, words_b = words(a[:100]), words(b[:100])
    if re.findall(r"\d+", a) != re.findall(r"\d+", b) or len(words_a) != len(words_b):
        return False
    changed = [(x, y) for x, y in zip(words_a, words_b, strict=True) if x != y]
    return len(changed) == 1 and min(map(len, changed[0])) > 3 and SequenceMatcher(None, *changed[0]).ratio() > 0.79
