"""The Agent Trajectory Interchange Format, which Harbor writes for any agent."""

from collections.abc import Iterable, Iterator

from collab_utils.logs.fields import Record, has_media, identifier, mapping, mappings, seconds, string, text_of, total
from collab_utils.logs.transcript import Transcript

NAME = "atif"


def recognises(record: Record) -> bool:
    return string(record.get("schema_version")).startswith("ATIF")


def read(records: Iterable[Record]) -> Iterator[Transcript]:
    return map(_transcribe, filter(recognises, records))


def _transcribe(trajectory: Record) -> Transcript:
    transcript = Transcript(id=identifier(trajectory.get("session_id")))
    steps = mappings(trajectory.get("steps"))
    for step in steps:
        if step.get("is_copied_context") or mapping(step.get("extra")).get("is_sidechain"):
            continue
        source, message, time = step.get("source"), step.get("message"), seconds(step.get("timestamp"))
        if source == "user":
            transcript.prompt(text_of(message), time, media=has_media(message))
        elif source == "agent":
            transcript.answer(text_of(message), time)
            # No ids: they need only be unique within a step.
            for call in mappings(step.get("tool_calls")):
                transcript.call(call.get("function_name"), call.get("arguments"), time)
            metrics = mapping(step.get("metrics"))
            transcript.tokens(total(metrics, "prompt_tokens"), total(metrics, "completion_tokens"))
        elif source != "system":
            transcript.skip(source)
    if not any(step.get("metrics") for step in steps):  # second best, since the totals may include sub-agents
        final = mapping(trajectory.get("final_metrics"))
        transcript.tokens(total(final, "total_prompt_tokens"), total(final, "total_completion_tokens"))
    return transcript
