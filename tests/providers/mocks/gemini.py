"""Gemini's generateContent API."""

import base64
import json

from tests.providers.mocks.server import Call, encode_events, encode_json, extract_text, require

SIGNATURE = base64.b64encode(b"signed thought").decode()
STATUSES = {400: "INVALID_ARGUMENT", 404: "NOT_FOUND", 429: "RESOURCE_EXHAUSTED"}


def get_parts(content, kind):
    return [part for part in content["parts"] if kind in part]


def validate_contents(contents, requires_signatures):
    require(contents[-1]["role"] == "user", "The last turn must have the role user.")
    turn_start = max(
        i for i, c in enumerate(contents) if c["role"] == "user" and get_parts(c, "text")
    )
    call_count = 0
    for index, content in enumerate(contents):
        require(content["parts"], "contents.parts must not be empty.")
        require(
            len(get_parts(content, "functionResponse")) == call_count,
            "The number of function response parts must equal the number of function call parts.",
        )
        calls = get_parts(content, "functionCall")
        if calls and requires_signatures and index > turn_start:
            require(calls[0].get("thoughtSignature"), "Function call lacks a thought_signature.")
        call_count = len(calls)


def parse_request(path, body):
    config, is_gemini_3 = body.get("generationConfig", {}), "gemini-3" in path
    thinking = {k.replace("_", "").lower(): v for k, v in config.get("thinkingConfig", {}).items()}
    require(is_gemini_3 or "thinkinglevel" not in thinking, "Thinking level is not supported.")
    if "-pro" in path:
        require(thinking.get("thinkingbudget") != 0, "This model only works in thinking mode.")
        require(thinking.get("thinkinglevel") != "MINIMAL", "Thinking level is not supported.")
    require(not config.get("responseLogprobs"), "Logprobs is not enabled for this model.")
    schema = config.get("responseJsonSchema")
    require(
        not schema or config.get("responseMimeType") == "application/json",
        "response_json_schema requires response_mime_type.",
    )
    validate_contents(body["contents"], is_gemini_3)
    texts = [
        extract_text(content["parts"])
        + "".join(json.dumps(part) for part in get_parts(content, "functionResponse"))
        for content in body["contents"]
    ]
    return Call(
        body,
        extract_text(body.get("systemInstruction", {}).get("parts")),
        texts,
        max_tokens=config.get("maxOutputTokens"),
        temperature=config.get("temperature"),
        schema=schema,
        tools=body.get("tools"),
        stream="streamGenerateContent" in path,
        reasons=True,
    )


def encode_reply(call, reply):
    parts = [{"text": reply.text}] if reply.text else []
    if reply.tool_name:
        parts.append({"functionCall": {"name": reply.tool_name, "args": reply.arguments}})
    if parts:
        parts[-1]["thoughtSignature"] = SIGNATURE
    candidate = {
        "content": {"role": "model", "parts": parts},
        "finishReason": "MAX_TOKENS" if reply.truncated else "STOP",
    }
    usage = {"promptTokenCount": 100, "candidatesTokenCount": 4, "thoughtsTokenCount": 6}
    payload = {"candidates": [candidate], "usageMetadata": {**usage, "totalTokenCount": 110}}
    return encode_events([payload]) if call.stream else encode_json(payload)


def encode_error(error):
    status = STATUSES.get(error.status, "UNKNOWN")
    return {"error": {"code": error.status, "message": error.message, "status": status}}
