"""What is wrong with a reply, if anything, and the record that is kept of it."""

import datetime
from typing import Any, NamedTuple

from collab_utils._reading import reader_version
from collab_utils.grading.provider import Completion
from collab_utils.grading.questions import InvalidReply, Material, Question
from collab_utils.grading.store import Record


class Fault(NamedTuple):
    reason: str
    mendable: bool = True  # by asking again


def fault_in(reply: Completion, question: Question, material: Material) -> Fault | None:
    if reply.finish_reason == "length":  # with no text at all, the model spent its tokens on reasoning
        return Fault("the reply is cut off at the token limit, max_tokens", mendable=bool(reply.text.strip()))
    if reply.finish_reason == "content_filter":
        return Fault("the provider's content filter stopped the reply")
    # Some local servers drop the start of a long prompt without a word. A word is at least a token.
    words = sum(any(map(str.isalnum, word)) for word in material.text.split())
    if reply.input_tokens and words > 2_000 and reply.input_tokens < 0.8 * words:
        read = f"the server read only {reply.input_tokens:,} tokens of {words:,} words"
        return Fault(f"{read}, so its context is too small", mendable=False)
    try:
        question.parse(reply.text)
    except InvalidReply as fault:
        return Fault(str(fault))
    return None


def record_of(question: Question, material: Material, **outcome: Any) -> Record:
    return Record(
        key=question.key,
        time=datetime.datetime.now(datetime.UTC).isoformat(timespec="milliseconds"),
        model=question.model.model,
        reader=reader_version(),
        material=material.digest,
        length=material.length,
        warnings=list(material.warnings),
        files=question.file_hashes,
        sessions=sorted(set(question.sessions)),
        **outcome,
    )
