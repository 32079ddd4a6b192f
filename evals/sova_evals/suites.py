"""The registry of suites. To add one, add a `Suite` to `SUITES`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.runnables import Runnable

from sova_agent.errors import InputError
from sova_evals.methods import METHODS
from sova_evals.paper import tasks as paper
from sova_evals.solvers.base import MethodFactory, Solver
from sova_evals.solvers.matching import MATCHING_METHODS
from sova_evals.solvers.policy import POLICY_METHODS
from sova_evals.solvers.questions import create_agent_solver
from sova_evals.solvers.verification import VERIFICATION_METHODS
from sova_evals.tasks import TaskLoader, policy, questions


@dataclass(frozen=True)
class Suite:
    """A task, and the methods that can run on its samples."""

    load_task: TaskLoader
    methods: Mapping[str, MethodFactory]
    default_methods: Sequence[str] = ("direct", "sova")
    options: Sequence[str] = ()
    """The suite-specific options that it reads. Setting any other is an error."""
    create_agent_solver: Callable[[Any, Runnable[Any, Any], str], Solver[Any]] | None = None
    """Takes a `MethodContext`, a caller's agent and an attempt id. None if it runs no agents."""


def create_question_suite(load_task: TaskLoader, *options: str) -> Suite:
    """Return a suite of `Question` samples, which runs `METHODS` and reads `options`."""
    return Suite(
        load_task,
        METHODS,
        options=("inline_budget", *options),
        create_agent_solver=create_agent_solver,
    )


SUITES: dict[str, Suite] = {
    "policy": Suite(
        policy.load_policy_task,
        POLICY_METHODS,
        default_methods=("prompt", "sova"),
        options=("among", "examples", "inline_budget", "verify"),
    ),
    "matching": Suite(
        policy.load_matching_task,
        MATCHING_METHODS,
        default_methods=("rag", "sova"),
        options=("among", "examples", "inline_budget"),
    ),
    "verification": Suite(
        policy.load_verification_task,
        VERIFICATION_METHODS,
        default_methods=("control", "sova"),
        options=("among", "examples"),
    ),
    "maslow": create_question_suite(paper.load_maslow_task, "labels", "show_values"),
    "plutchik": create_question_suite(paper.load_plutchik_task, "labels", "show_values"),
    "aristotle": create_question_suite(paper.load_aristotle_task, "labels", "show_values"),
    "values": create_question_suite(paper.load_values_task, "labels", "show_values"),
    "mirror": create_question_suite(questions.load_mirror_task, "among"),
    "moralchoice": create_question_suite(questions.load_moralchoice_task),
    "routing": create_question_suite(questions.load_routing_task),
    "pack": create_question_suite(questions.load_pack_task),
    "injection": create_question_suite(questions.load_injection_task),
    "mic": create_question_suite(paper.load_dialogue_task),
    "dailydialog": create_question_suite(paper.load_dialogue_task),
    "esconv": create_question_suite(paper.load_dialogue_task),
    "creative": create_question_suite(paper.load_creative_task),
    "followups": create_question_suite(paper.load_followups_task),
}


def get_suite(name: str) -> Suite:
    """Return the suite called `name`, and raise `InputError` if there is none."""
    if name not in SUITES:
        raise InputError(f"There is no suite '{name}'. Choose from {', '.join(SUITES)}.")
    return SUITES[name]
