"""`conversations.json` of a claude.ai data export, which lists every chat of an account."""

from collections.abc import Iterable, Iterator

from collab_utils.logs.fields import Record, identifier, mappings, seconds, string, text_of
from collab_utils.logs.transcript import Transcript

NAME = "claude_ai_export"


def recognises(record: Record) -> bool:
    return "chat_messages" in record


def read(records: Iterable[Record]) -> Iterator[Transcript]:
    return map(_transcribe, filter(recognises, records))


def _transcribe(chat: Record) -> Transcript:
    transcript = Transcript(id=identifier(chat.get("uuid")), title=string(chat.get("name")))
    for message in mappings(chat["chat_messages"]):
        sender, time = message.get("sender"), seconds(message.get("created_at"))
        content = mappings(message.get("content")) or [{"text": message.get("text")}]  # `text` repeats the blocks
        if sender == "human":
            transcript.prompt(text_of(content), time, media=bool(message.get("attachments") or message.get("files")))
        elif sender == "assistant":
            for block in content:
                if block.get("type") == "tool_use":
                    transcript.call(block.get("name"), block.get("input"), time, id=block.get("id"))
                else:
                    transcript.answer(text_of(block), time)
        else:
            transcript.skip(sender)
    return transcript
