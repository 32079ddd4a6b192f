"""The `TaskLoader`s of the suites that run on conversations under a written policy."""

from langchain_core.language_models import BaseChatModel

from sova_evals.config import EvalConfig, EvalResources
from sova_evals.datasets import policy
from sova_evals.graders.matching import MatchingGrader
from sova_evals.graders.policy import PolicyGrader
from sova_evals.graders.verification import VerificationGrader
from sova_evals.tasks import Task


def load_policy_task(config: EvalConfig, resources: EvalResources, model: BaseChatModel) -> Task:
    """Load `policy`: does the agent's next message pass the case's checks?"""
    dataset = policy.load_policy_dataset(config, resources, model, policy.create_policy_samples)
    return Task(dataset, PolicyGrader({rule.id: rule.text for rule in dataset.rules.values()}))


def load_matching_task(config: EvalConfig, resources: EvalResources, model: BaseChatModel) -> Task:
    """Load `matching`: are the principles that apply in the guidance?"""
    dataset = policy.load_policy_dataset(config, resources, model, policy.create_matching_samples)
    return Task(dataset, MatchingGrader({rule.id: rule.text for rule in dataset.rules.values()}))


def load_verification_task(
    config: EvalConfig, resources: EvalResources, model: BaseChatModel
) -> Task:
    """Load `verification`: are bad messages flagged, and good ones passed?"""
    dataset = policy.load_policy_dataset(config, resources, model, policy.create_labelled_samples)
    return Task(dataset, VerificationGrader())
