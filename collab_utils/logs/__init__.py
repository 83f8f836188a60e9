"""The logs that people's AI agents leave, read into one shape. `docs/logs.md` gives the rules."""

from itertools import chain, islice
from pathlib import Path

from collab_utils._errors import InputError
from collab_utils._files import as_typed
from collab_utils._text import fold, without_colour
from collab_utils.logs import atif, claude, copilot, cursor, gemini, manus, messages, openai, release
from collab_utils.logs.credentials import mask
from collab_utils.logs.source import RawLog
from collab_utils.logs.transcript import Log, Transcript, clean, one_line
from collab_utils.words import abridged

__all__ = ["Log", "mask", "read_log"]

# Each format has a function that says whether one record marks a file as its own, and one that yields the file's
# conversations. The first to recognise a record wins, so a format comes before any that it is a special case of.
_FORMATS = {
    "collabskill": (release.is_release, release.read_release),
    "cowork": (claude.is_cowork, claude.read_cowork),
    "claude_code": (claude.is_code, claude.read_code),
    "codex": (openai.is_codex, openai.read_codex),
    "copilot_cli": (copilot.is_events, copilot.read_events),
    "cursor": (cursor.is_transcript, cursor.read_transcript),
    "gemini_cli": (gemini.is_session, gemini.read_session),
    "gemini_logs": (gemini.is_prompts, gemini.read_prompts),
    "gemini_checkpoint": (gemini.is_checkpoint, gemini.read_checkpoint),
    "manus": (manus.is_task, manus.read_task),
    "atif": (atif.is_atif, atif.read_atif),
    "claude_ai_export": (claude.is_export, claude.read_export),
    "chatgpt_export": (openai.is_export, openai.read_export),
    "openai_messages": (messages.is_messages, messages.read_messages),
}
_LOOKAHEAD = 1000  # records; a log can open with a long run of bookkeeping that marks no format


def read_log(path: str | Path, conversation: str | None = None) -> Log:
    """Read an agent's log, recognising its format by content.

    A damaged or foreign file gives a `Log` with warnings. Only one that cannot be opened, or is past the limit on size
    or nesting, raises `InputError`.

    Parameters
    ----------
    path
        The log's file.
    conversation
        The title or id of the one to read, from a file that holds several.

    Returns
    -------
    Log
        Its format, turns, tool_calls, duration_s, tokens, conversation and warnings. What the log cannot show is None.

    Examples
    --------
    >>> logs.read_log(study.log_path("sim-s001")).turns > 0
    True
    """
    try:
        return _read(RawLog(as_typed(path)), (conversation or "").strip())
    except OSError as error:
        raise InputError(f"{path} cannot be opened: {error.strerror or error}.") from error


def _read(source: RawLog, wanted: str) -> Log:
    if reason := source.why_unreadable():
        return Log("unreadable", warnings=[reason])

    records = source.records()
    opening = []
    for record in islice(records, _LOOKAHEAD):
        opening.append(record)
        for format, (recognises, read) in _FORMATS.items():
            if recognises(record):
                transcripts = list(read(chain(opening, records)))
                return _pick(transcripts, wanted).to_log(format, *source.skipped_lines())

    text = without_colour(source.text())
    if claude.is_screen(text):
        return claude.read_screen(text).to_log("claude_code_text")
    if not text.strip():
        return Log("text", warnings=["The log is empty."])
    warning = f"The log {source.why_unrecognised}, so it is kept as text and its counts are unknown."
    return Log("text", warnings=[warning], conversation=clean(text))


def _pick(transcripts: list[Transcript], wanted: str) -> Transcript:
    """Return the conversation that is meant or, where that is unclear, an empty one that says why."""
    if not transcripts:
        return Transcript(unusable="The log holds no conversation.")
    first = transcripts[0]
    if len(transcripts) == 1 and not (wanted and (first.id or first.title)):
        return first

    for position, transcript in enumerate(transcripts, start=1):
        transcript.id = transcript.id or str(position)
    matches = [t for t in transcripts if fold(t.id) == fold(wanted)]
    matches = matches or [t for t in transcripts if wanted and fold(t.title) == fold(wanted)]
    if len(matches) == 1:
        return matches[0]

    if wanted:
        problem = f'The log holds {len(matches) or "no"} conversations called "{one_line(wanted, 80)}"'
    else:
        problem = f"The log holds {len(transcripts):,} conversations"
    choices = abridged(matches or transcripts, 20, _describe)
    return Transcript(
        unusable=f"{problem}, so its counts are unknown. "
        f"Name one by {'id' if matches else 'title or id'} in a `conversation` column of the sessions table: {choices}."
    )


def _describe(transcript: Transcript) -> str:
    id = f"id {one_line(transcript.id, 80)}"
    return f'"{one_line(transcript.title, 80)}" ({id})' if transcript.title else id
