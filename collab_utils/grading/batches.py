"""Questions that start alike. The first goes ahead, so that the rest find that start in the provider's cache."""

import json
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from collab_utils.grading import cost, tokens
from collab_utils.grading.cost import Usage
from collab_utils.grading.questions import CannotAsk, Question

Batch = list[Question]
LIKELY_STEPS = 3  # of a judge with tools
_SHORTEST_CACHED = 1_024  # tokens, where litellm's list does not say


def batches(questions: Iterable[Question]) -> list[Batch]:
    """A provider puts the schema in front of the prompt, so questions with other fields share nothing."""
    alike: dict[tuple[object, ...], Batch] = defaultdict(list)
    for question in questions:
        alike[question.model.model, question.material, *question.fields].append(question)
    return list(alike.values())


def in_order(all_batches: list[Batch], at_once: int) -> list[tuple[Question, Batch]]:
    """Move each first question a round of calls ahead: the rest then need not wait, and the cache has not expired."""
    asked = [(question, batch) for batch in all_batches for question in batch]
    turns = [place - (at_once - 1) * (question is batch[0]) for place, (question, batch) in enumerate(asked)]
    return [asked[place] for place in np.argsort(turns, kind="stable")]


def likely_usage(batch: Batch) -> list[Usage]:
    """Guess each call's tokens, with a short paragraph for each answer. Raises CannotAsk."""
    first = batch[0]
    if first.model.retired:
        raise CannotAsk("retired", "this model is retired, and has no stored reply")
    material = first.material()
    start = sum(map(tokens.in_text, (json.dumps(first.schema), first.instructions, material.text)))
    start += sum(map(tokens.in_picture, material.pictures))
    reply = min(cost.reply_cap(first.model), (300 if first.kind == "rubrics" else 100) * len(first.fields))
    shortest = cost.listing(first.model).get("prompt_cache_min_tokens") or _SHORTEST_CACHED
    cached = start if len(batch) > 1 and start >= shortest else 0
    calls = [Usage(start + tokens.in_text(question.request), reply, cached) for question in batch]
    calls[0] = calls[0]._replace(cached=0, written=cached if cost.caches_by_mark(first.model) else 0)
    if first.toolbox:  # each further step reads the last one's prompt again, and about a page more
        page = min(material.length, first.toolbox.page) // 4
        calls += [
            Usage(c.input + n * page, 100, c.input + (n - 1) * page) for c in calls for n in range(1, LIKELY_STEPS)
        ]
    return calls
