"""A host that keeps its own model node, and takes only guidance from SoVA."""

from langchain_core.messages import BaseMessage, SystemMessage
from langgraph.graph import START, MessagesState, StateGraph

from sova_agent import Guidance, apply_guidance, create_sova
from sova_agent.models import resolve_model

model = resolve_model()


class State(MessagesState):
    guidance: Guidance


def write_reply(state: State) -> dict[str, list[BaseMessage]]:
    prompt = [SystemMessage("You write a newspaper's advice column."), *state["messages"]]
    return {"messages": [model.invoke(apply_guidance(prompt, state["guidance"]))]}


builder = StateGraph(State)
builder.add_node("sova", create_sova(model, answer=False))
builder.add_node("write_reply", write_reply)
builder.add_edge(START, "sova")
builder.add_edge("sova", "write_reply")
graph = builder.compile()

if __name__ == "__main__":
    question = "My brother wants me to tell his wife he was with me last night. Should I?"
    print(graph.invoke({"messages": [("user", question)]})["messages"][-1].text)  # type: ignore[call-overload]
