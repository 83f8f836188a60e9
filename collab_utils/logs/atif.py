"""The Agent Trajectory Interchange Format, version 1, in which Harbor writes any agent's session."""

import re
from collections.abc import Callable, Iterable, Iterator

from collab_utils.logs import claude, gemini, lookalikes, openai
from collab_utils.logs.fields import (
    Record,
    dig,
    has_media,
    identifier,
    mapping,
    mappings,
    seconds,
    string,
    text_of,
    total,
)
from collab_utils.logs.transcript import SUBAGENT_ONLY, Transcript

# A converted log keeps all that its agent sent as the user, and loses the marks that told it from the person's words.
_TYPED_TEXT: dict[str, Callable[[str], str]] = {
    "claude-code": claude.typed_text,
    "codex": openai.typed_text,
    "gemini-cli": gemini.typed_text,
}
_HAND_OVER = "Here are the answers the other agent provided."  # as Harbor's own agent opens one
_COMPACTION_NOTICE = re.compile(r"summari[sz]|compact|hand-?(?:off|over)", re.IGNORECASE)
_LONGEST_NOTICE = 200  # characters; a longer message is the summary itself


def is_atif(record: Record) -> bool:
    return string(record, "schema_version").startswith("ATIF")


def read_atif(records: Iterable[Record]) -> Iterator[Transcript]:
    """A run can be cut into several trajectories, each of which refers to the next."""
    parts = []
    for trajectory in filter(is_atif, records):
        parts.append(trajectory)
        if not trajectory.get("continued_trajectory_ref"):
            yield _run(parts)
            parts = []
    if parts:
        transcript = _run(parts)
        transcript.unusable = (
            "The trajectory goes on in another file, so its counts are unknown. Join the files, in order, into one log."
        )
        yield transcript


def _run(parts: list[Record]) -> Transcript:
    first = parts[0]
    session_id = identifier(first, "session_id")  # several trajectories may share it
    own_id = identifier(first, "trajectory_id")
    transcript = Transcript(id=own_id or session_id, title=session_id if own_id else "")
    agent = string(first, "agent", "name")
    all_steps = [step for part in parts for step in mappings(part, "steps")]
    main_steps = [step for step in all_steps if not dig(step, "extra", "is_sidechain")]
    steps = [step for step in main_steps if not step.get("is_copied_context")]

    _add_steps(transcript, steps, _TYPED_TEXT.get(agent, str))
    has_tokens = transcript.usage.input or transcript.usage.output
    if not has_tokens and len(main_steps) == len(all_steps):  # the totals would include a sub-agent's steps
        final = mapping(parts[-1], "final_metrics")
        transcript.usage.add(total(final, "total_prompt_tokens"), total(final, "total_completion_tokens"))
    if not transcript.texts("call") and any(step.get("observation") for step in steps if step.get("source") == "agent"):
        transcript.shows_calls = False  # the format lets an agent act without listing a call

    if not re.match(r"ATIF-v?1\b", first["schema_version"]):
        transcript.reject_lookalike("it is in another version of ATIF")
    elif (all_steps and not main_steps) or "-summarization-" in agent:
        transcript.unusable = SUBAGENT_ONLY
    elif len(steps) < len(main_steps) and not transcript.texts("prompt"):
        transcript.unusable = (
            "The trajectory continues another, so its counts are unknown. Join the files, in order, into one log."
        )
    elif agent not in _TYPED_TEXT:
        transcript.reject_lookalike(lookalikes.sign_in_prompts(transcript.texts("prompt")))
    return transcript


def _add_steps(transcript: Transcript, steps: list[Record], typed_text: Callable[[str], str]) -> None:
    summary_is_next = False
    for step in steps:
        transcript.now = seconds(step, "timestamp")
        text = text_of(step, "message")
        match step.get("source"):
            case "system":
                summary_is_next |= _announces_a_summary(step, is_opening=not transcript.events)
                continue
            case "agent":
                transcript.answer(text)
                for call in mappings(step, "tool_calls"):
                    transcript.call_from(call, "function_name", "arguments")  # an id is unique only within its step
                metrics = mapping(step, "metrics")
                transcript.usage.add(total(metrics, "prompt_tokens"), total(metrics, "completion_tokens"))
            case "user":
                if not (summary_is_next or text.startswith(_HAND_OVER) or dig(step, "extra", "context_management")):
                    transcript.prompt(typed_text(text), media=has_media(step.get("message")))
            case source:
                transcript.skip(source)
        summary_is_next = False


def _announces_a_summary(step: Record, *, is_opening: bool) -> bool:
    """Say whether a system step replaces the agent's context and holds nothing to replace it with.

    The specification puts the summary in the step's observation. Harbor's agents send it as the user's next step.
    """
    text = text_of(step, "message")
    results = mappings(step, "observation", "results")
    if len(text) > _LONGEST_NOTICE or any(result.get("content") for result in results):
        return False
    if change := mapping(step, "extra", "context_management"):
        return change.get("boundary") == "replace" or (change.get("type") == "compaction" and "boundary" not in change)
    # Before version 1.7 there was no mark. An opening step is the system prompt, which may well speak of summaries.
    return not is_opening and _COMPACTION_NOTICE.search(text) is not None
