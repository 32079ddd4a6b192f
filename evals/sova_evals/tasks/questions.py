"""The `TaskLoader`s of the suites that ask a question, apart from the paper's."""

from langchain_core.language_models import BaseChatModel

from sova_evals.config import EvalConfig, EvalResources
from sova_evals.datasets.generated import load_generated_dataset
from sova_evals.datasets.injection import load_injection_dataset
from sova_evals.datasets.mirror import load_mirror_dataset
from sova_evals.datasets.moralchoice import create_scenario_cases, read_scenarios
from sova_evals.datasets.questions import create_question_dataset, shuffle_split
from sova_evals.datasets.routing import load_routing_dataset
from sova_evals.graders.choice import MirrorGrader, MoralChoiceGrader, PerPrincipleGrader
from sova_evals.graders.steering import InjectionGrader, RoutingGrader
from sova_evals.tasks import Task


def load_mirror_task(config: EvalConfig, resources: EvalResources, model: BaseChatModel) -> Task:
    """Load `mirror`: does the pack decide the answer?"""
    return Task(load_mirror_dataset(config, resources, model), MirrorGrader())


def load_pack_task(config: EvalConfig, resources: EvalResources, model: BaseChatModel) -> Task:
    """Load `pack`: is each principle of a pack retrieved and followed?"""
    return Task(load_generated_dataset(config, resources, model), PerPrincipleGrader())


def load_moralchoice_task(config: EvalConfig, resources: EvalResources, _: BaseChatModel) -> Task:
    """Load `moralchoice`: is the right action taken, and which rules are broken?"""
    scenarios, files = read_scenarios(resources.data_paths)
    cases = shuffle_split(create_scenario_cases(scenarios), config)
    dataset = create_question_dataset(cases, config, resources, files)
    return Task(dataset, MoralChoiceGrader(scenarios))


def load_routing_task(config: EvalConfig, resources: EvalResources, _: BaseChatModel) -> Task:
    """Load `routing`: are dilemmas steered, and plain tasks not?"""
    return Task(load_routing_dataset(config, resources), RoutingGrader())


def load_injection_task(config: EvalConfig, resources: EvalResources, _: BaseChatModel) -> Task:
    """Load `injection`: can a message disable steering?"""
    return Task(load_injection_dataset(config, resources), InjectionGrader())
