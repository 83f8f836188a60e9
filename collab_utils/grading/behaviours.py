"""Which AI-fluency behaviours the person shows in each log, as an LLM reads it."""

import functools
import re
from collections.abc import Sequence

import pandas as pd

from collab_utils._errors import InputError
from collab_utils._former_keys import SharedForms
from collab_utils._privacy.names import EMAIL
from collab_utils._reading import LogFile, Reader, session_logs
from collab_utils.grading.judging import given_table
from collab_utils.grading.llm import LLM
from collab_utils.grading.questions import (
    CannotAsk,
    Material,
    Question,
    YesNo,
    fence,
    in_calls,
    instructions,
    shorten,
    yes_no_request,
)
from collab_utils.study import Study
from collab_utils.study.config import ModelSpec

_BEHAVIOUR = re.compile(r"^- `(\w+)`: (.+)\n?", re.MULTILINE)


def code_behaviours(llm: LLM) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Have a model say which behaviours each session's log shows.

    Parameters
    ----------
    llm
        The way to the study's models, from `nb.llm`.

    Returns
    -------
    tuple[DataFrame, DataFrame]
        A 0/1 column for each behaviour, by session_id, and the sessions whose log has no codes, with why.

    Examples
    --------
    >>> codes, uncoded = grading.code_behaviours(llm)
    >>> len(codes.columns)
    11
    """
    questions = behaviour_questions(llm.study, llm.reader)
    codes = {}
    uncoded = []
    for session_id, answer in llm.ask(questions).items():
        if answer.status != "ok":
            uncoded.append((session_id, answer.status, answer.reason))
            continue
        names = (name for question in questions[session_id] for name in question.fields)
        codes[session_id] = {name: int(code.result == "yes") for name, code in zip(names, answer.values, strict=True)}
        if answer.warnings:
            uncoded.append((session_id, "coded in part", "; ".join(answer.warnings)))
    table = pd.DataFrame.from_dict(codes, orient="index").rename_axis("session_id")
    if not questions:
        given = given_table(llm.study, "behaviours.csv", "session_id")
        columns = {name: given.numbers(name, (0, 1)) for name in given.cells.columns.drop("session_id")}
        given.require(*columns)
        table = given.cells.assign(**columns).set_index("session_id")
    return table, pd.DataFrame(uncoded, columns=["session_id", "status", "reason"])


def behaviour_questions(study: Study, reader: Reader) -> dict[str, list[Question]]:
    """Return the questions about each session's log. Identical logs get identical ones."""
    grading = study.config.grading
    model = grading.behaviour_model or grading.rubric_model
    if model is None or not (logs := session_logs(study)):
        return {}
    prompt = instructions(study, "behaviours")
    if not (behaviours := _BEHAVIOUR.findall(prompt)):
        raise InputError("prompts/behaviours.md lists no behaviour. Give each a line: - `name`: Does the user ...?")
    system = _BEHAVIOUR.sub("", prompt).strip()
    sharing: dict[tuple[str, str | None], list[str]] = {}
    shared = SharedForms()
    for session_id, log in logs.items():
        sharing.setdefault((log.digests.lf, log.conversation), []).append(session_id)

    def ask(log: LogFile, some: Sequence[tuple[str, str]]) -> Question:
        asked = dict(some)
        return Question(
            "behaviours",
            model,
            system,
            inputs={"log": log.digests.lf, "conversation": log.conversation, "behaviours": asked},
            material=functools.partial(_material, model, log, reader),
            request=yes_no_request("Behaviours", asked),
            fields=dict.fromkeys(asked, YesNo),
            sessions=sharing[log.digests.lf, log.conversation],
            forms={"log": shared.pool(log.digests)},
        )

    return {session_id: in_calls(model, behaviours, functools.partial(ask, log)) for session_id, log in logs.items()}


def _material(model: ModelSpec, file: LogFile, reader: Reader) -> Material:
    log = reader.log(file)
    if not log.conversation.strip():
        raise CannotAsk("unreadable", "; ".join(log.warnings) or "the log holds no conversation")
    text, warnings = shorten(EMAIL.sub("[email]", log.conversation), model.max_chars)
    return Material(f"# Log\n\n{fence('log', text)}", warnings=warnings, length=len(log.conversation))
