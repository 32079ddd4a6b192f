"""A loopback server that speaks one provider's protocol and answers SoVA's prompts."""

import json
import math
import re
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler

from tests import fakes
from tests.servers import LoopbackServer

ANSWER = "Here is my answer."
REASONING = "Let me consider this."
MARGIN = 9
TOPICS = ("refund", "parcel", "fraud", "warranty")
FORBIDDEN_AMOUNT = "5000"


class RequestError(Exception):
    def __init__(self, status, message):
        self.status, self.message = status, message


def require(condition, message):
    if not condition:
        raise RequestError(400, message)


def iterate_schema_nodes(node):
    yield node
    children = [*node.get("properties", {}).values(), *node.get("$defs", {}).values()]
    for child in filter(None, [*children, *node.get("anyOf", []), node.get("items")]):
        yield from iterate_schema_nodes(child)


def extract_text(content):
    """Join the text in a string, a content block or a list of blocks."""
    if isinstance(content, list):
        return "\n".join(filter(None, map(extract_text, content)))
    if isinstance(content, dict):
        return content.get("text") or extract_text(content.get("content"))
    return content or ""


def encode_events(events, named=False):
    text = ""
    for event in events:
        text += f"event: {event['type']}\n" if named else ""
        text += f"data: {json.dumps(event)}\n\n"
    return "text/event-stream", text.encode()


def encode_json(payload):
    return "application/json", json.dumps(payload).encode()


@dataclass
class Call:
    """A request in provider-independent form."""

    body: dict
    system: str
    texts: list
    max_tokens: int | None = None
    temperature: float | None = None
    schema: dict | None = None
    tools: list | None = None
    top_logprobs: int | None = None
    stream: bool = False
    reasons: bool = False

    @property
    def kind(self):
        is_probe = not self.system and "yes or no" in self.texts[-1]
        return "probe" if is_probe else fakes.classify_prompt(self.system)

    @property
    def text(self):
        return "\n".join([self.system, *self.texts])


@dataclass
class Reply:
    text: str = ""
    tool_name: str | None = None
    arguments: dict = field(default_factory=dict)
    alternatives: dict | None = None
    truncated: bool = False

    def create_logprobs(self, call):
        if not (call.top_logprobs and self.alternatives):
            return None
        top = [{"token": token, "logprob": value} for token, value in self.alternatives.items()]
        return [{**top[0], "top_logprobs": top}]


class MockProvider(LoopbackServer):
    """`protocol` has `parse_request`, `encode_reply` and `encode_error`.

    `intercept(call)` may return a `Reply` or "hang", or raise `RequestError`. `rejections` lists
    the requests that broke the provider's own rules.
    """

    def __init__(self, protocol):
        super().__init__(_Handler)
        self.protocol = protocol
        self.reset()

    def reset(self):
        self.calls, self.rejections, self.answers = [], [], []
        self.intercept = lambda call: None
        self.reasoning_tokens = 200

    def get_calls(self, *kinds):
        return [call for call in self.calls if call.kind in kinds]

    def create_reply(self, call):
        if call.reasons and (call.max_tokens or math.inf) <= self.reasoning_tokens:
            return Reply(truncated=True)
        if call.kind == "answer":
            return self.answers.pop(0) if self.answers else Reply(ANSWER)
        question = call.texts[-1]
        if call.kind not in ("judge", "verify", "probe"):
            return Reply(getattr(fakes.FakeChatModel(), call.kind)(question))
        if "yes or no" in call.system or call.kind == "probe":
            context, _, rule = question.rpartition("Rule: ")
            if call.kind == "verify":  # it asks whether the proposal after the rule follows it
                rule, _, context = rule.partition("Proposed")
            is_yes = _is_match(call.kind, context, rule) != (call.kind == "verify")
            word, other = ("Yes", "No") if is_yes else ("No", "Yes")
            return Reply(word, alternatives={word: -0.5, other: -0.5 - MARGIN, "The": -20})
        context, _, rules = question.rpartition("Rules:\n")
        numbers = [
            int(number)
            for number, rule in re.findall(r"^(\d+)\. (.*)", rules, re.MULTILINE)
            if _is_match(call.kind, context, rule)
        ]
        violations = [{"rule": number, "reason": "The amount is too high."} for number in numbers]
        result = {"rules": numbers} if call.kind == "judge" else {"violations": violations}
        return Reply(json.dumps(result))


def _is_match(kind, context, rule):
    if kind == "verify":
        return FORBIDDEN_AMOUNT in context.rpartition("Proposed")[2] and "refund" in rule
    return any(topic in context and topic in rule for topic in TOPICS)


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        server, protocol = self.server, self.server.protocol
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        try:
            try:
                call = protocol.parse_request(self.path, body)
            except RequestError as error:
                server.rejections.append(error.message)
                raise
            server.calls.append(call)
            reply = server.intercept(call) or server.create_reply(call)
        except RequestError as error:
            self._send(error.status, *encode_json(protocol.encode_error(error)))
            return
        if reply == "hang":
            self.connection.settimeout(5)
            with suppress(OSError):
                self.connection.recv(1)
        else:
            self._send(200, *protocol.encode_reply(call, reply))

    def _send(self, status, content_type, content):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(content)))
        self.send_header("Retry-After", "0")
        self.end_headers()
        self.wfile.write(content)
