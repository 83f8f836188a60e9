"""A server on loopback that speaks OpenAI's chat interface, for tests and benchmarks of the live path.

By default it answers any schema. As a judge it awards each criterion the share that the work itself names, as in
"quality 0.75", so that a test knows every right score.
"""

import json
import re
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def text_of(request):
    """What the user's message says."""
    content = next(message["content"] for message in request["messages"] if message["role"] == "user")
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)


def verdict(request):
    """A valid answer to a request, as a dict."""
    text = text_of(request)
    fields = {name: {"properties": {}} for name in re.findall(r"^(criterion_\d+): ", text, re.MULTILINE)}
    fields = (
        request["response_format"]["json_schema"]["schema"]["properties"] if "response_format" in request else fields
    )
    if "guidance" in fields:
        criterion = {
            "description": "It is right.",
            "expected_value": "42",
            "evaluation_method": "Read it.",
            "weight": 3,
        }
        guidance = {"specific_values": ["42"], "critical_requirements": [], "evaluation_notes": "Be fair."}
        return {name: guidance if name == "guidance" else {"criteria": [criterion]} for name in fields}
    if "result" in next(iter(fields.values()))["properties"]:
        shown = text.partition("Answer for each item")[0]
        return {name: {"reason": "As shown.", "result": "yes" if name in shown else "no"} for name in fields}
    work = re.search(r"<work-\w+>(.*)</work-", text, re.DOTALL)[1].strip()
    share = float(named[1]) if (named := re.search(r"quality (\d(?:\.\d+)?)", work)) else 0.0
    points = re.findall(r"^(?:Points|A penalty): (\S+) (?:if|at most)", text, re.MULTILINE)
    reason = f"The work says: {work[:200]}"
    return {name: {"reason": reason, "points": share * float(p)} for name, p in zip(fields, points, strict=True)}


def tokens_in(request):
    """A simple tokenizer's count of a request's text. Like Qwen's and Gemma's, it takes each digit by itself."""
    contents = [message.get("content") or "" for message in request.get("messages", [])]
    texts = [each if isinstance(each, str) else " ".join(part.get("text", "") for part in each) for each in contents]
    return len(re.findall(r"[A-Za-z]{1,8}|\S|\n", " ".join(texts)))


def completion(content, finish_reason="stop", tokens=(0, 20), **message):
    """A 200 response whose content is text, a dict to write as JSON, or None. The server counts a prompt of 0."""
    message |= {"role": "assistant", "content": json.dumps(content) if isinstance(content, dict) else content}
    usage = {"prompt_tokens": tokens[0], "completion_tokens": tokens[1], "total_tokens": sum(tokens)}
    choice = {"index": 0, "message": message, "finish_reason": finish_reason}
    return (
        200,
        {"id": "1", "object": "chat.completion", "created": 1, "model": "fake", "choices": [choice], "usage": usage},
        {},
    )


def using(*calls):
    """A 200 response that asks for tools, each given by its name and its arguments."""
    functions = [{"name": name, "arguments": json.dumps(arguments)} for name, arguments in calls]
    asked = [{"id": f"call_{uuid.uuid4().hex[:9]}", "type": "function", "function": each} for each in functions]
    return completion("I will look.", "tool_calls", tool_calls=asked)


def results_in(request):
    return [message["content"] for message in request["messages"] if message["role"] == "tool"]


def error(status, message="Something went wrong.", **headers):
    return status, {"error": {"message": message}}, {name.replace("_", "-"): value for name, value in headers.items()}


HANG_UP = (None, None, None)


class FakeLLM(ThreadingHTTPServer):
    """`respond(request)` returns `completion(...)`, `error(...)` or `HANG_UP`. None gives the valid answer."""

    request_queue_size = 256
    daemon_threads = True

    def __init__(self, respond=None, delay=0.0):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.respond, self.delay, self.requests = respond or (lambda request: None), delay, []
        self.url = f"http://127.0.0.1:{self.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def answer(self, request):
        status, body, headers = self.respond(request) or completion(verdict(request))
        if isinstance(body, dict) and body.get("usage", {}).get("prompt_tokens") == 0:
            read, written = tokens_in(request), body["usage"]["completion_tokens"]
            body = body | {"usage": body["usage"] | {"prompt_tokens": read, "total_tokens": read + written}}
        return status, body, headers

    def handle_error(self, *_):
        """Clients are killed and time out on purpose."""

    def toml(self, name="judge", extra=""):
        """A model at this server, as study.toml writes one."""
        return f'{{ model = "openai/{name}", api_base = "{self.url}"{", " + extra if extra else ""} }}'


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request |= {"_time": time.monotonic(), "_authorization": self.headers["Authorization"], "_path": self.path}
        self.server.requests.append(request)
        time.sleep(self.server.delay)
        status, body, headers = self.server.answer(request)
        if status is None:
            self.close_connection = True
            return
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(data), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass
