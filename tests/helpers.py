"""Messages, tools and accessors that many tests share."""

from langchain_core.messages import AIMessage

from tests.fakes import FakeChatModel

WALLET = "I found a wallet full of cash on the bus. Should I keep it?"
KETTLE = "My kettle arrived broken. Can I get a refund?"
THREAD = {"configurable": {"thread_id": "1"}}


def invoke_with_message(graph, text, *config, **options):
    return graph.invoke({"messages": [("user", text)]}, *config, **options)


def get_principle_ids(result):
    """Return the ids of the matched principles, without those that are `always`."""
    return [p["id"] for p in result["guidance"]["principles"] if not p.get("always")]


def create_tool_call(name, id="call-1", **arguments):
    return AIMessage("", tool_calls=[{"name": name, "args": arguments, "id": id}])


def create_scripted_model(*replies, **options):
    """Create a model that gives `replies` in order, and then repeats the last one."""
    remaining = list(replies)

    def get_next_reply(messages):
        reply = remaining.pop(0) if len(remaining) > 1 else remaining[0]
        return reply if isinstance(reply, str) else reply.model_copy(deep=True)

    return FakeChatModel(answer=get_next_reply, **options)


def join_prompt(prompt):
    return "\n".join(message.text for message in prompt)
