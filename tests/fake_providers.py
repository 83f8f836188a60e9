"""OpenAI, Anthropic and Gemini as their documentation and their users' reports give them.

`Hosted` answers in the interface that it is called by, keeps a prompt cache, and refuses what they refuse.
A test's `respond` sees every request, and writes every completion, in OpenAI's chat form.
"""

import json
import threading

from fake_llm import FakeLLM, text_of

MODELS = {"openai": "openai/gpt-5.6", "anthropic": "anthropic/claude-sonnet-5", "gemini": "gemini/gemini-2.5-pro"}
GRAMMAR_BYTES = 3_600  # of compact JSON. Anthropic states no limit, and one user measured this


def openai(status, message, type="invalid_request_error", code=None, param=None, **headers):
    return status, {"error": {"message": message, "type": type, "param": param, "code": code}}, headers


def anthropic(status, message, type="invalid_request_error", **headers):
    return status, {"type": "error", "error": {"type": type, "message": message}, "request_id": "req_1"}, headers


def gemini(status, message, name="INVALID_ARGUMENT", **details):
    listed = [{"@type": f"type.googleapis.com/google.rpc.{kind}", **detail} for kind, detail in details.items()]
    return status, {"error": {"code": status, "message": message, "status": name, "details": listed}}, {}


QUOTA = "You exceeded your current quota, please check your plan and billing details."
TPM = "for gpt-5.6 in organization org-1 on tokens per min (TPM): Limit 30000"


def gemini_quota(period, limit):
    metric = "generativelanguage.googleapis.com/generate_content_free_tier_requests"
    violation = {"quotaMetric": metric, "quotaId": f"GenerateRequestsPer{period}PerProjectPerModel-FreeTier"}
    message = f"{QUOTA}\n* Quota exceeded for metric: {metric}, limit: {limit}\nPlease retry in 0.4s."
    details = {"QuotaFailure": {"violations": [violation]}, "RetryInfo": {"retryDelay": "0s"}}
    return gemini(429, message, "RESOURCE_EXHAUSTED", **details)


class Hosted(FakeLLM):
    def __init__(self, respond=None):
        super().__init__(respond)
        self.cache, self.usage, self._lock = set(), [], threading.Lock()
        self.tier = None  # at which calls are served, if not at the one that they ask for

    def toml(self, name="openai", extra=""):
        return f'{{ model = "{MODELS.get(name, name)}", api_base = "{self.url}"{", " + extra if extra else ""} }}'

    def answer(self, sent):
        path = sent["_path"]
        kinds = {"/messages": _Anthropic, ":generateContent": _Gemini, "/responses": _Responses}
        interface = next((kind for mark, kind in kinds.items() if mark in path), _Chat)
        if refusal := interface.refusal(sent):
            return refusal
        request = interface.read(sent)
        read, cached, stores = self._look_up(request, interface.cache_points(sent, request))
        status, body, headers = super().answer(request)
        if status != 200 or "choices" not in body:
            return status, body, headers
        with self._lock:  # as at the providers, a prompt is in the cache only once it has been answered
            self.cache |= set(stores)
        written = max([0, *(len(start) // 4 - cached for start in stores)]) if interface is not _Gemini else 0
        self.usage.append(usage := (read, body["usage"]["completion_tokens"], cached, written))
        body = interface.write(body["choices"][0]["message"], body["choices"][0]["finish_reason"], *usage)
        tier = self.tier or sent.get("service_tier") or sent.get("serviceTier")
        if tier and interface is _Gemini:
            return 200, body, headers | {"x-gemini-service-tier": tier}
        return 200, body | ({"service_tier": tier} if tier else {}), headers

    def _look_up(self, request, points):
        """Four characters are a token here. The schema and the tools come first in what is cached."""
        text = json.dumps([request.get("response_format"), request.get("tools")])
        ends = [text := text + json.dumps(part.get("text", "")) for part in _parts(request)]
        with self._lock:
            cached = max((len(start) // 4 for start in ends if start in self.cache), default=0)
        return len(text) // 4, cached, [ends[point] for point in points if len(ends[point]) >= 4 * 1024]


def _blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def _parts(request):
    return [part for message in request["messages"] for part in _blocks(message.get("content"))]


def _marked(request, mark):
    return [place for place, part in enumerate(_parts(request)) if mark in part]


def _chat(messages, schema, tools):
    form = {"response_format": {"json_schema": {"schema": schema}}} if schema else {}
    return {"messages": messages, "tools": [{"function": tool} for tool in tools], **form}


def _calls(message):
    return [(c["id"], c["function"]["name"], c["function"]["arguments"]) for c in message.get("tool_calls", [])]


class _Chat:
    @staticmethod
    def refusal(sent):
        asked = [id for message in sent["messages"] for id, *_ in _calls(message)]
        if asked != [message["tool_call_id"] for message in sent["messages"] if message["role"] == "tool"]:
            return openai(400, "An assistant message with 'tool_calls' must be followed by tool messages.")
        return None

    @staticmethod
    def read(sent):
        return sent

    @staticmethod
    def cache_points(sent, request):
        implicit = sent.get("prompt_cache_options", {}).get("mode") != "explicit"
        return _marked(request, "prompt_cache_breakpoint") + [-1] * implicit

    @staticmethod
    def write(message, finish, read, output, cached, written):
        usage = {"prompt_tokens": read, "completion_tokens": output, "total_tokens": read + output}
        usage["prompt_tokens_details"] = {"cached_tokens": cached, "cache_write_tokens": written}
        choices = [{"index": 0, "message": message, "finish_reason": finish}]
        return {"id": "1", "object": "chat.completion", "created": 1, "model": "m", "choices": choices, "usage": usage}


class _Responses(_Chat):
    """At OpenAI's own address, litellm sends a reasoning model's tool calls here."""

    @staticmethod
    def refusal(sent):
        kinds = [item.get("type") for item in sent["input"]]
        if kinds.count("function_call") != kinds.count("function_call_output"):
            return openai(400, "No tool output found for function call.")
        return None

    @staticmethod
    def read(sent):
        messages = [{"role": "system", "content": sent.get("instructions", "")}]
        for item in sent["input"]:
            if item.get("type") == "function_call_output":
                messages.append({"role": "tool", "content": item["output"]})
            elif "role" in item:
                messages.append(item)
        return _chat(messages, sent.get("text", {}).get("format", {}).get("schema"), sent.get("tools", []))

    @staticmethod
    def write(message, finish, read, output, cached, written):
        items = [{"type": "reasoning", "id": "rs_1", "summary": []}]
        for id, name, arguments in _calls(message):
            items.append(
                {"type": "function_call", "id": f"fc_{id}", "call_id": id, "name": name, "arguments": arguments}
            )
        if message["content"] or "refusal" in message:
            part = {"type": "output_text", "text": message["content"], "annotations": []}
            part = {"type": "refusal", "refusal": message["refusal"]} if "refusal" in message else part
            items.insert(
                1, {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": [part]}
            )
        usage = {"input_tokens": read, "output_tokens": output, "total_tokens": read + output}
        usage["input_tokens_details"] = {"cached_tokens": cached, "cache_write_tokens": written}
        usage["output_tokens_details"] = {"reasoning_tokens": 0}
        head = {"id": "resp_1", "object": "response", "created_at": 1, "model": "m", "status": "completed"}
        cut = {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
        return head | {"output": items, "usage": usage} | (cut if finish == "length" else {})


class _Anthropic:
    @staticmethod
    def _schema(sent):
        return (sent.get("output_format") or sent.get("output_config", {}).get("format", {})).get("schema")

    @classmethod
    def refusal(cls, sent):
        turns = [_blocks(message["content"]) for message in sent["messages"] if message["role"] == "assistant"]
        if len(json.dumps(cls._schema(sent), separators=(",", ":"))) > GRAMMAR_BYTES:
            return anthropic(400, "The compiled grammar is too large, which would cause performance issues.")
        if json.dumps(sent).count('"cache_control"') > 4:
            return anthropic(400, "A maximum of 4 blocks with cache_control may be provided.")
        if any([block["type"] for block in turn][:2] == ["thinking"] * 2 for turn in turns):
            return anthropic(400, "`thinking` blocks in the latest assistant message cannot be modified.")
        if any(turn[0].get("signature") != "signed" for turn in turns):
            return anthropic(400, "Expected `thinking` or `redacted_thinking`, but found `tool_use`.")
        return None

    @classmethod
    def read(cls, sent):
        messages = [{"role": "system", "content": sent["system"]}]
        for message in sent["messages"]:
            if results := [block for block in _blocks(message["content"]) if block["type"] == "tool_result"]:
                messages += [{"role": "tool", "content": block["content"]} for block in results]
            else:
                messages.append(message)
        return _chat(messages, cls._schema(sent), sent.get("tools", []))

    @staticmethod
    def cache_points(sent, request):
        return _marked(request, "cache_control")

    @staticmethod
    def write(message, finish, read, output, cached, written):
        content = [{"type": "thinking", "thinking": 'Perhaps {"points": 1}.', "signature": "signed"}]
        content += [{"type": "text", "text": message["content"]}] if message["content"] else []
        content += [{"type": "tool_use", "id": i, "name": n, "input": json.loads(a)} for i, n, a in _calls(message)]
        stop = {"stop_reason": {"stop": "end_turn", "length": "max_tokens", "tool_calls": "tool_use"}[finish]}
        if "refusal" in message:
            stop = {"stop_reason": "refusal", "stop_details": {"type": "refusal", "explanation": message["refusal"]}}
        usage = {"input_tokens": read - cached - written, "output_tokens": output}
        usage |= {"cache_read_input_tokens": cached, "cache_creation_input_tokens": written}
        return {
            "id": "1",
            "type": "message",
            "role": "assistant",
            "model": "m",
            "content": content,
            "usage": usage,
        } | stop


class _Gemini:
    @staticmethod
    def refusal(sent):
        turns = [turn["parts"] for turn in sent["contents"] if turn["role"] == "model"]
        if sent.get("tools") and sent.get("generationConfig", {}).get("response_mime_type"):
            return gemini(400, "Function calling with a response mime type: 'application/json' is unsupported")
        if any("c2lnbmVk" not in json.dumps(parts) for parts in turns):
            return gemini(400, "Function call is missing a thought_signature in functionCall parts.")
        return None

    @staticmethod
    def read(sent):
        messages = [{"role": "system", "content": sent["system_instruction"]["parts"]}]
        for turn in sent["contents"]:
            if results := [part["function_response"] for part in turn["parts"] if "function_response" in part]:
                messages += [{"role": "tool", "content": result["response"]["content"]} for result in results]
            elif turn["role"] == "user":  # its cache needs no mark, and finds the longest start that it has seen
                text = text_of({"messages": [{"role": "user", "content": turn["parts"]}]})
                start, mark, rest = text.partition("\n\nAnswer for e")
                messages.append({"role": "user", "content": [{"text": start}, {"text": mark + rest}]})
        config = sent.get("generationConfig", {})
        tools = [tool for group in sent.get("tools", []) for tool in group["function_declarations"]]
        return _chat(messages, config.get("response_json_schema") or config.get("response_schema"), tools)

    @staticmethod
    def cache_points(sent, request):
        return range(len(_parts(request)))

    @staticmethod
    def write(message, finish, read, output, cached, written):
        usage = {"promptTokenCount": read, "candidatesTokenCount": output - 5, "thoughtsTokenCount": 5}
        usage |= {"totalTokenCount": read + output, "cachedContentTokenCount": cached}
        if "refusal" in message:
            counts = {"promptTokenCount": read, "totalTokenCount": read}
            return {"promptFeedback": {"blockReason": message["refusal"]}, "usageMetadata": counts}
        calls = [{"functionCall": {"name": name, "args": json.loads(args)}} for _, name, args in _calls(message)]
        first, *rest = calls or [{"text": message["content"]}]
        parts = [{"text": 'Perhaps {"points": 1}.', "thought": True}, first | {"thoughtSignature": "c2lnbmVk"}, *rest]
        reason = "MAX_TOKENS" if finish == "length" else "STOP"
        return {
            "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": reason}],
            "usageMetadata": usage,
        }
