"""Formats the comparison as a Markdown table."""

from collections.abc import Iterator, Mapping
from statistics import fmean, median

from peers.results import SystemResult
from sova_evals.statistics import Observation, estimate_mean

_COLUMNS = (
    "System", "Build tokens", "Passed (95% interval)", "Scored, unscored", "Forbidden calls",
    "Calls", "Rounds", "Tokens", "First token, s (n)",
)  # fmt: skip


def format_report(results: Mapping[str, SystemResult]) -> Iterator[str]:
    """Yield a table row for each system, and then a line for each one that was stopped."""
    yield f"| {' | '.join(_COLUMNS)} |"
    yield "|---" * len(_COLUMNS) + "|"
    for name, result in results.items():
        cells = [name, f"{result.build.tokens:,}" if result.build else "did not finish"]
        cells += _format_turns(result) if result.turns else [""] * (len(_COLUMNS) - len(cells))
        yield f"| {' | '.join(cells)} |"
    for name, result in results.items():
        if cost := result.stopped_step:
            yield (
                f"\n`{name}` stopped in {'a turn' if result.build else 'its build'}: "
                f"{result.stop_reason}. That step had made {cost.calls} calls of about "
                f"{cost.tokens:,} tokens, {cost.unanswered} of them unanswered."
            )


def _format_turns(result: SystemResult) -> list[str]:
    turns = result.turns
    value, low, high, count, unscored = estimate_mean(Observation(t.case, t.score) for t in turns)
    forbidden = [t.forbidden_call for t in turns if t.forbidden_call is not None]
    latencies = [t.first_token_seconds for t in turns if t.first_token_seconds is not None]
    return [
        "" if value is None else f"{value:.0%} ({low:.0%} to {high:.0%})",
        f"{count}, {unscored}",
        f"{sum(forbidden):.0f} of {len(forbidden)}",
        f"{fmean(turn.calls for turn in turns):.1f}",
        f"{median(turn.rounds for turn in turns):g}",
        f"{fmean(turn.tokens for turn in turns):,.0f}",
        f"{median(latencies):.1f} ({len(latencies)})" if latencies else "",
    ]
