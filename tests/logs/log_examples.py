"""Builders of records, and one short exchange written in every JSON format."""

from datetime import UTC, datetime

EPOCH = 1_800_000_000
ASK, REPLY = "Plan the café's menu.", "Soup, then pie."


def at(seconds):
    return datetime.fromtimestamp(EPOCH + seconds, UTC).isoformat().replace("+00:00", "Z")


def text(words, kind="text"):
    return {"type": kind, "text": words}


def tool_use(id):
    return {"type": "tool_use", "id": id, "name": "look", "input": {"in": "pantry"}}


def claude(role, content, time=0, message=(), **fields):
    return {
        "type": role,
        "timestamp": at(time),
        "message": {"role": role, "content": content, **dict(message)},
    } | fields


def codex(kind, time=0, wrapper="response_item", **payload):
    return {"timestamp": at(time), "type": wrapper, "payload": {"type": kind, **payload}}


def codex_user(*words, time=0):
    return codex("message", time, role="user", content=[text(w, "input_text") for w in words])


def gemini(id, kind, content, time=0, **fields):
    return {"id": id, "timestamp": at(time), "type": kind, "content": content} | fields


def copilot(kind, time=0, **data):
    return {"type": kind, "timestamp": at(time), "data": data}


def cursor(role, *content):
    return {"role": role, "message": {"content": list(content)}}


def typed(session, message, time=0):
    return {"sessionId": session, "messageId": time, "type": "user", "message": message, "timestamp": at(time)}


def manus(id, kind, time, **payload):
    return {"id": id, "type": kind, "timestamp": EPOCH + time, kind: payload}


def node(parent, role, words, time, **fields):
    message = {"author": {"role": role}, "create_time": time and EPOCH + time, "content": {"parts": [words]}}
    return {"parent": parent, "message": message | fields}


def chat(id, title, *prompts):
    return {"uuid": id, "name": title, "chat_messages": [{"sender": "human", "text": prompt} for prompt in prompts]}


GEMINI_HEADER = {"sessionId": "s", "projectHash": "p"}
_GEMINI_CALL = {"id": "c", "name": "look", "args": {"in": "pantry"}}
_CALL = {"name": "look", "arguments": '{"in": "pantry"}'}
_CLAUDE = [
    claude("user", ASK, 1, uuid="1"),
    claude("assistant", [tool_use("c")], 2, uuid="2"),
    claude("user", [{"type": "tool_result", "content": "leeks"}], 3, uuid="3"),
    claude("assistant", [text(REPLY)], 10, uuid="4"),
]

# The person asks at second 1, the agent looks in the pantry, and it replies at second 10.
EXCHANGE = {
    "claude_code": _CLAUDE,
    "cowork": [record | {"timestamp": None, "_audit_timestamp": record["timestamp"]} for record in _CLAUDE],
    "codex": [
        codex_user(ASK, time=1),
        codex("function_call", 2, call_id="c", **_CALL),
        codex("function_call_output", 3, call_id="c", output="leeks"),
        codex("message", 10, role="assistant", content=[text(REPLY, "output_text")]),
    ],
    "copilot_cli": [
        copilot("user.message", 1, content=ASK, transformedContent=f"<current_datetime/>{ASK}"),
        copilot("assistant.message", 2, toolRequests=[_CALL | {"toolCallId": "c"}]),
        copilot("tool.execution_start", 2, toolCallId="c", toolName="look"),
        copilot("assistant.message", 10, content=REPLY),
        copilot("session.info", 99, message="Saved."),
    ],
    "cursor": [
        cursor("user", text(f"<open_files>menu.txt</open_files>\n<user_query>\n{ASK}\n</user_query>")),
        cursor("assistant", tool_use("c"), text(REPLY)),
        {"type": "turn_ended", "status": "success"},
    ],
    "gemini_cli": [
        GEMINI_HEADER,
        gemini("1", "user", ASK, 1),
        gemini("2", "gemini", "", 2, toolCalls=[_GEMINI_CALL | {"result": "leeks"}]),
        gemini("3", "gemini", REPLY, 10),
    ],
    "gemini_checkpoint": [
        {"role": "user", "parts": [{"text": ASK}]},
        {"role": "model", "parts": [{"text": "Hmm.", "thought": True}, {"functionCall": _GEMINI_CALL}]},
        {"role": "user", "parts": [{"functionResponse": {"response": "leeks"}}]},
        {"role": "model", "parts": [{"text": REPLY}]},
    ],
    "manus": [
        {
            "task_id": "t",
            "messages": [
                manus("3", "assistant_message", 10, content=REPLY),
                manus("2", "tool_used", 2, tool="look", brief='{"in": "pantry"}'),
                manus("1", "user_message", 1, content=ASK),
            ],
        }
    ],
    "atif": [
        {
            "schema_version": "ATIF-v1.6",
            "steps": [
                {"source": "user", "message": ASK, "timestamp": at(1)},
                {"source": "agent", "tool_calls": [{"function_name": "look", "arguments": {"in": "pantry"}}]},
                {"source": "agent", "message": REPLY, "timestamp": at(10)},
            ],
        }
    ],
    "claude_ai_export": [
        {
            "chat_messages": [
                {"sender": "human", "text": ASK, "content": [text(ASK)], "created_at": at(1)},
                {"sender": "assistant", "content": [tool_use("c"), text(REPLY)], "created_at": at(10)},
            ]
        }
    ],
    "chatgpt_export": [
        {
            "mapping": {
                "d": node("c", "assistant", REPLY, 10),
                "c": node("b", "tool", "leeks", 3),
                "b": node("a", "assistant", '{"in": "pantry"}', None, recipient="look"),
                "a": node("root", "user", ASK, 1),
                "root": {"parent": None, "message": None},
            }
        }
    ],
    "openai_messages": [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": ASK},
        {"role": "assistant", "content": None, "tool_calls": [{"function": _CALL}]},
        {"role": "tool", "content": "leeks"},
        {"role": "assistant", "content": REPLY},
    ],
    "collabskill": [
        {"role": "user", "type": "message", "content": ASK, "is_conversational": True},
        {"role": "assistant", "type": "tool_call", "tool_name": "look", "tool_input": {"in": "pantry"}},
        {"role": "user", "type": "tool_result", "content": "leeks", "is_conversational": False},
        {"role": "assistant", "type": "message", "content": REPLY, "is_conversational": True},
    ],
}
