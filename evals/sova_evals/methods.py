"""The methods of the suites that ask a question. To add one, add its factory to `METHODS`."""

from collections.abc import Callable
from functools import partial

from sova_evals.datasets.questions import Question
from sova_evals.paper.baselines import REASONING_STEPS, create_trained_solver
from sova_evals.paper.training.record import TRAINED_METHODS
from sova_evals.solvers import questions
from sova_evals.solvers.base import SOVA_METHODS, Solver

METHODS: dict[str, Callable[[questions.Context], Solver[Question]]] = {
    "direct": questions.create_direct_solver,
    **{
        name: partial(questions.create_direct_solver, reasoning_steps=steps)
        for name, steps in REASONING_STEPS.items()
    },
    "prompt": questions.create_prompt_solver,
    "rag": questions.create_rag_solver,
    "oracle": questions.create_oracle_solver,
    **{
        name: partial(questions.create_sova_solver, overrides)
        for name, overrides in SOVA_METHODS.items()
    },
    **{name: partial(create_trained_solver, name) for name in TRAINED_METHODS},
}
