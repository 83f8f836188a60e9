"""How much of an official rubric a generated one covers, and the reverse, as a model labels it."""

import functools
from collections.abc import Mapping

import pandas as pd

from collab_utils.grading.llm import LLM
from collab_utils.grading.questions import Material, Question, YesNo, in_calls, instructions, yes_no_request
from collab_utils.grading.rubric import Rubric

_COLUMNS = ["task_id", "measure", "criterion", "matched", "reason"]


def compare_rubrics(llm: LLM, generated: Mapping[str, Rubric], official: Mapping[str, Rubric]) -> pd.DataFrame:
    """Return task_id, measure, criterion, matched (1, 0, or NaN with no valid reply) and reason.

    Recall asks of each official criterion whether the generated rubric checks it. Precision asks the reverse.
    """
    grading = llm.study.config.grading
    model = grading.rubric_model or next(iter(grading.judges), None)
    if model is None:
        return pd.DataFrame(columns=_COLUMNS)
    asked = []
    for task_id in sorted(generated.keys() & official.keys()):
        ours, theirs = _lines(generated[task_id]), _lines(official[task_id])
        for measure, items, whole in (("recall", theirs, ours), ("precision", ours, theirs)):
            material = functools.partial(Material, "# The whole rubric\n\n" + "\n".join(f"- {line}" for line in whole))
            for some in in_calls(model, items):
                named = {f"criterion_{number}": line for number, line in enumerate(some, start=1)}
                request, fields = yes_no_request("Criteria from the other rubric", named), dict.fromkeys(named, YesNo)
                inputs, system = {"rubric": whole, "criteria": some}, instructions(llm.study, "coverage")
                asked.append(
                    (task_id, measure, named, Question("coverage", model, system, inputs, material, request, fields))
                )

    answers, rows = llm.ask([question for *_, question in asked]), []
    for task_id, measure, named, question in asked:
        answer = answers[question.key]
        for name, line in named.items():
            label = answer.fields.get(name)
            rows.append(
                (task_id, measure, line, *((label.result == "yes", label.reason) if label else (None, answer.reason)))
            )
    return pd.DataFrame(rows, columns=_COLUMNS).astype({"matched": float})


def _lines(rubric: Rubric) -> list[str]:
    return [
        c["description"] + (f" Expected: {c['expected_value']}" if "expected_value" in c else "")
        for c in rubric.criteria()
    ]
