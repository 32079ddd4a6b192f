"""Maps a function over items on a thread pool."""

from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor

from langchain_core.language_models import BaseChatModel

from sova_agent.models import EmbeddedChat


def map_in_parallel[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], concurrency: int
) -> Generator[Result]:
    """Yield the results in order. An error or an interrupt cancels the items not yet started."""
    # One LangGraph `Send` for each item would checkpoint all results at every step. These threads
    # also inherit no context, so a graph under test does not run as a subgraph.
    pool = ThreadPoolExecutor(concurrency)
    try:
        yield from pool.map(function, items)
    finally:
        pool.shutdown(cancel_futures=True)


def get_default_concurrency(model: BaseChatModel) -> int:
    """Return 1 for the embedded model, whose prefix cache needs sequential calls, and else 4."""
    return 1 if isinstance(model, EmbeddedChat) else 4
