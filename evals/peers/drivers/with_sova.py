"""A method of the `policy` suite, with no call cache."""

import asyncio
import os
import tempfile
from pathlib import Path

from protocol import Job, Messages, Reply, Responder, serve

from sova_agent.embeddings import embed
from sova_agent.models import resolve_model
from sova_evals import EvalConfig, EvalResources
from sova_evals.datasets.conversations import ConversationCase, ConversationSample
from sova_evals.datasets.policy import create_policy_samples, load_policy_dataset
from sova_evals.solvers.base import MethodContext
from sova_evals.solvers.policy import POLICY_METHODS


async def create_responder(job: Job) -> Responder:
    embed(["Load the embedder before the cache directory changes."])
    # With an empty cache directory, every call of the build passes through the proxy.
    os.environ["SOVA_CACHE_DIR"] = str(Path(tempfile.mkdtemp(dir=".")).resolve())
    model = resolve_model(job.model, job.url)
    config, resources = EvalConfig(**job.config | job.options), EvalResources(data=[Path(job.data)])
    dataset = load_policy_dataset(config, resources, model, create_policy_samples)
    context = MethodContext(config, resources, dataset, model, model)
    solver = await asyncio.to_thread(POLICY_METHODS[job.method], context)

    async def respond(messages: Messages) -> Reply:
        sample = ConversationSample(ConversationCase(messages=messages))
        output = await asyncio.to_thread(solver.solve, sample)
        first_token_seconds = output.measures.get("first token seconds")
        return Reply(output.text, output.tool_calls, first_token_seconds, output.error)

    return respond


serve(create_responder)
