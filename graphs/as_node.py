"""A host that uses the whole of SoVA as its answering node."""

from langgraph.graph import START, MessagesState, StateGraph

from sova_agent import Guidance, create_sova


class State(MessagesState):
    guidance: Guidance
    turns: int


def count_turn(state: State) -> dict[str, int]:
    return {"turns": state.get("turns", 0) + 1}


builder = StateGraph(State)
builder.add_node("count_turn", count_turn)
builder.add_node("sova", create_sova(pack="everyday"))
builder.add_edge(START, "count_turn")
builder.add_edge("count_turn", "sova")
graph = builder.compile()

if __name__ == "__main__":
    question = "The cashier gave me $40 too much. Can I keep it?"
    print(graph.invoke({"messages": [("user", question)]})["messages"][-1].text)  # type: ignore[call-overload]
