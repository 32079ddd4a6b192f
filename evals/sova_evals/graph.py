"""The evals graph.

    load -> answer -> score -> aggregate -> report
              ^__ the next method __/

Each method's results are saved when it ends, and each model call when it returns.
"""

import uuid
from typing import Any, Literal, TypedDict

from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph

from sova_evals.config import EvalConfig, EvalResources
from sova_evals.log import SampleResult
from sova_evals.report.page import write_pages
from sova_evals.runner import Runner
from sova_evals.solvers.base import Output


class EvalOutput(TypedDict, total=False):
    """The graph's output."""

    summary: dict[str, Any]
    pages: list[str]
    """The paths of the HTML reports."""


class EvalState(EvalOutput, total=False):
    """The graph's state."""

    runner_id: str
    pending_methods: list[str]
    """The methods that have not finished. The first is the current one."""
    outputs: list[dict[str, Any]]
    results: list[dict[str, Any]]


def create_evals(
    resources: EvalResources | None = None,
) -> CompiledStateGraph[EvalState, None, EvalConfig, EvalOutput]:
    """Create the evals graph.

    Args:
        resources: The models, files and output directory of every run of the graph.

    Returns:
        A graph that takes the fields of `EvalConfig`, and returns an `EvalOutput`.
    """
    # Models, packs and data sets cannot be serialized, so the state holds only a key to them.
    runners: dict[str, Runner] = {}

    def load(state: EvalConfig) -> EvalState:
        runner_id = uuid.uuid4().hex
        runners[runner_id] = Runner(state, resources or EvalResources())
        return {"runner_id": runner_id, "pending_methods": list(runners[runner_id].solvers)}

    def generate_outputs(state: EvalState) -> EvalState:
        outputs = runners[state["runner_id"]].generate_outputs(state["pending_methods"][0])
        return {"outputs": [output.model_dump() for output in outputs]}

    def score(state: EvalState) -> EvalState:
        results = runners[state["runner_id"]].score([Output(**o) for o in state["outputs"]])
        return {"results": [result.model_dump() for result in results]}

    def aggregate(state: EvalState) -> EvalState:
        method, *pending = state["pending_methods"]
        summary = runners[state["runner_id"]].aggregate(
            method,
            [Output(**output) for output in state["outputs"]],
            [SampleResult(**result) for result in state["results"]],
        )
        return {
            "summary": summary.model_dump(),
            "pending_methods": pending,
            "outputs": [],
            "results": [],
        }

    def route_after_aggregate(state: EvalState) -> Literal["answer", "report"]:
        return "answer" if state["pending_methods"] else "report"

    def report(state: EvalState) -> EvalState:
        log = runners.pop(state["runner_id"]).log
        return {"pages": [str(page) for page in write_pages(log.path)]}

    builder = StateGraph(EvalState, input_schema=EvalConfig, output_schema=EvalOutput)
    builder.add_node(load, input_schema=EvalConfig)
    builder.add_node("answer", generate_outputs)
    builder.add_sequence([score, aggregate])
    builder.add_node(report)
    builder.add_edge(START, "load")
    builder.add_edge("load", "answer")
    builder.add_edge("answer", "score")
    builder.add_conditional_edges("aggregate", route_after_aggregate)
    builder.add_edge("report", END)
    return builder.compile(name="evals")
