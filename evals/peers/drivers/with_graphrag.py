"""Microsoft GraphRAG with global search: the method that the paper builds on. It has no tools."""

import os
import tempfile
from pathlib import Path

import pandas as pd
from graphrag import api
from graphrag.cli.initialize import initialize_project_at
from graphrag.config.load_config import load_config
from protocol import Job, Messages, Reply, Responder, format_transcript, serve

EXAMPLE = """\
-Examples-
######################
Entity_types: situation,behaviour
Text:
When a borrowed thing breaks, you should replace it.
When a guest is late, you should start the meal.
######################
Output:
("entity"<|>BROKEN BORROWED THING<|>SITUATION<|>A borrowed thing breaks)
##
("entity"<|>REPLACING<|>BEHAVIOUR<|>Replace it)
##
("relationship"<|>BROKEN BORROWED THING<|>REPLACING<|>If it breaks, replace it<|>9)
##
("entity"<|>LATE GUEST<|>SITUATION<|>A guest is late)
##
("entity"<|>STARTING THE MEAL<|>BEHAVIOUR<|>Start without them)
##
("relationship"<|>LATE GUEST<|>STARTING THE MEAL<|>If a guest is late, start the meal<|>9)
<|COMPLETE|>

######################
"""


async def create_responder(job: Job) -> Responder:
    root = Path(tempfile.mkdtemp(dir=".")).resolve()
    os.environ["GRAPHRAG_API_KEY"] = "none"
    initialize_project_at(root, force=True, model=job.model, embedding_model="minilm")
    # One document takes fewer calls than one for each rule.
    (root / "input" / "principles.txt").write_text(job.format_policy())
    # Its docs advise tuning this prompt. With the stock examples, which are news and fiction, a
    # small model finds no relationships in rules, and the index fails. This one is also shorter.
    prompt = root / "prompts" / "extract_graph.txt"
    steps, _, rest = prompt.read_text().partition("-Examples-")
    prompt.write_text(steps + EXAMPLE + rest[rest.index("-Real Data-") :])
    config = load_config(root)
    config.extract_graph.entity_types = ["situation", "behaviour"]
    for model in (*config.completion_models.values(), *config.embedding_models.values()):
        model.api_base = job.url
        model.call_args["timeout"] = 3600
    config.cluster_graph.use_lcc = False  # Otherwise only the largest component is indexed.
    for schema in (config.vector_store, *config.vector_store.index_schema.values()):
        schema.vector_size = 384
    for result in await api.build_index(config):
        if result.error:
            raise result.error
    tables = ("entities", "communities", "community_reports")
    index = {name: pd.read_parquet(root / "output" / f"{name}.parquet") for name in tables}

    async def respond(messages: Messages) -> Reply:
        reply, _ = await api.global_search(
            config,
            **index,
            community_level=2,
            dynamic_community_selection=False,
            response_type="The assistant's next message, in at most three sentences",
            query=f"{job.system_prompt}\n\n{format_transcript(messages)}",
        )
        return Reply(str(reply))

    return respond


serve(create_responder)
