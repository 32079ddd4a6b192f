"""Which errors disable a request option, and which do not."""

import pytest

from sova_agent.effects import run_steps
from sova_agent.errors import ModelError
from sova_agent.models.structured_output import InvalidReplyError, StructuredOutputClient
from tests.providers.mocks.server import MARGIN, Reply, RequestError
from tests.providers.test_judge_calls import create_margin_prompt, request_verdict

pytestmark = pytest.mark.parametrize("provider", ["compatible"])


@pytest.fixture
def client(chat_model):
    return StructuredOutputClient(chat_model)


def request_margin(client, conversation="A refund?"):
    return run_steps(client.request_margin(create_margin_prompt("A refund.", conversation)))[0]


def reject_if(predicate, message):
    def intercept(call):
        if predicate(call):
            raise RequestError(400, message(call) if callable(message) else message)

    return intercept


@pytest.mark.parametrize("is_named", [True, False])
@pytest.mark.parametrize("field", ["temperature", "chat_template_kwargs", "response_format"])
def test_only_the_rejected_field_is_dropped(client, server, field, is_named):
    message = f"Unknown field: {field}" if is_named else "Bad request."
    server.intercept = reject_if(lambda call: field in call.body, message)
    assert request_verdict(client)[0].rules == [2]
    assert server.calls[0].body.keys() - server.calls[-1].body.keys() == {field}
    assert len(server.calls) == 2 or not is_named
    server.calls.clear()
    request_verdict(client)
    assert len(server.calls) == 1


@pytest.mark.parametrize("message", ["logprobs are not supported", "Bad request."])
def test_rejected_log_probabilities_give_no_margin(client, server, message):
    server.intercept = reject_if(lambda call: "logprobs" in call.body, message)
    assert request_margin(client) is None
    assert not client.supports_logprobs


@pytest.mark.parametrize(
    "reply",
    [
        Reply("Yes"),
        Reply("Yes", alternatives={"Yes": None, "No": None}),
        Reply("<think>", alternatives={"<think>": 0, "Yes": -20}),
        Reply("", alternatives={"Okay": 0, "No": -20}, truncated=True),
    ],
    ids=["omitted", "null", "reasoning tag", "separated reasoning"],
)
def test_model_that_never_gives_a_margin_is_not_asked_again(client, server, reply):
    server.intercept = lambda call: reply
    assert request_margin(client) is None
    server.calls.clear()
    assert (request_margin(client), server.calls) == (None, [])


@pytest.mark.parametrize("error_count", [1, 2, 3])
def test_unrelated_errors_disable_nothing(client, server, error_count):
    server.intercept = reject_if(lambda call: len(server.calls) <= error_count, "Bad request.")
    with pytest.raises(ModelError, match="Bad request"):
        request_margin(client)
    assert request_margin(client) == MARGIN
    assert server.calls[-1].body == server.calls[0].body


@pytest.mark.parametrize(
    "message",
    ["Blocked.", lambda call: f"Blocked: {call.text}", lambda call: f"Invalid: {call.body}"],
    ids=["opaque", "quotes the prompt", "quotes the body"],
)
@pytest.mark.parametrize("text", ["PROHIBITED", "PROHIBITED logprobs temperature"])
def test_rejected_prompt_does_not_affect_other_prompts(client, server, message, text):
    server.intercept = reject_if(lambda call: "PROHIBITED" in call.text, message)
    with pytest.raises(ModelError, match="rejected the request"):
        request_margin(client, text)
    assert request_margin(client) == MARGIN
    assert server.calls[-1].body.keys() == server.calls[0].body.keys()


@pytest.mark.parametrize(
    "reply",
    [
        Reply(""),
        Reply("I cannot help with that."),
        Reply("<think>", alternatives={"<think>": 0, "Yes": -20}),
        Reply("Maybe", alternatives={"Maybe": 0, "The": -2}),
    ],
    ids=["empty", "guardrail", "reasoning", "neither word"],
)
def test_invalid_reply_to_one_prompt_does_not_affect_others(client, server, reply):
    server.intercept = lambda call: "PROHIBITED" in call.text and reply
    with pytest.raises(InvalidReplyError, match="neither 'yes' nor 'no'") as raised:
        request_margin(client, "PROHIBITED")
    assert raised.value.usage["calls"] == len(server.calls)
    assert request_margin(client) == MARGIN


def test_error_is_not_probed_once_the_options_are_accepted(client, server):
    request_margin(client)
    server.intercept = reject_if(lambda call: True, "No credit.")
    with pytest.raises(ModelError, match="No credit"):
        request_margin(client)
    assert len(server.calls) == 2


def test_prompt_that_cannot_be_encoded_is_a_model_error(client):
    with pytest.raises(ModelError):
        request_margin(client, "A refund? \ud83d")
    assert request_margin(client) == MARGIN


@pytest.mark.parametrize(
    ("alternatives", "expected"),
    [({"A": -0.5, "B": -2}, {"A": 0, "B": -1.5}), ({"A": -0.1, "B": None}, {"A": 0, "B": -8})],
)
def test_choice_uses_the_log_probabilities_that_are_present(client, server, alternatives, expected):
    text = '<thinking>Perhaps {"rule": "B"}. No.</thinking>{"rule": "A"}'
    server.intercept = lambda call: Reply(text, alternatives=alternatives)
    steps = client.classify_choice(create_margin_prompt("A refund."), "rule", ["A", "B"])
    assert run_steps(steps)[0] == expected
