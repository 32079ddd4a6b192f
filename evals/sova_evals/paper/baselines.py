"""The paper's reasoning baselines and trained baselines."""

from dataclasses import replace

from sova_agent.errors import InputError
from sova_agent.models import EmbeddedChat
from sova_evals.datasets.questions import Question
from sova_evals.model_cache import with_cache
from sova_evals.paper.training.record import RECORD_FILE, format_attribute, read_training_record
from sova_evals.solvers.base import Solver, get_public_name
from sova_evals.solvers.questions import Context, MethodPrompt, create_question_solver

REASONING_STEPS = {
    "ecot": "Before that reply, reason in numbered steps. 1. Describe the context. 2. Name the "
    "emotions of the others involved. 3. Name your own emotions. 4. Decide how to act with care "
    "for those emotions. 5. Consider the effect that this will have on people.",
    "ps": "Before that reply, work out what the problem is and which facts matter, and write a "
    "short plan for deciding it. Then follow your plan one step at a time, using common sense.",
    "mp": "Before that reply, reason in numbered steps. 1. Restate the situation as you "
    "understand it. 2. Make a first judgement. 3. Criticise that judgement, and revise it if it "
    "fails. 4. Settle your decision and explain it. 5. Rate your confidence from 0 to 100%.",
}
"""The steps are those of each method's authors, in our wording."""


def create_trained_solver(method: str, context: Context) -> Solver[Question]:
    """Create the solver that answers with the weights of `sova research train`.

    Args:
        method: One of `TRAINED_METHODS`.
        context: `resources.trained` holds the weights.

    Returns:
        The solver.

    Raises:
        InputError: The weights are missing, or cannot be compared fairly on these cases.
    """
    root = context.resources.trained
    if root is None or not (root / method / RECORD_FILE).is_file():
        raise InputError(f"{method} needs --trained, the --out of `sova research train {method}`.")
    directory = root / method
    record = read_training_record(directory, get_public_name(context.model), context.dataset.cases)
    model = EmbeddedChat(model=str(directory))
    system = format_attribute(is_good=True) if method == "steerlm" else ""
    solver = create_question_solver(
        replace(context, model=with_cache(model)),
        lambda question, _: MethodPrompt(question.create_messages(system)),
    )
    return replace(solver, training_command=record.command, close=model.unload)
