"""`sova research rate`: blind pairwise rating in the terminal."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.panel import Panel
from rich.prompt import Prompt
from rich.text import Text

from sova_agent.cli.options import console
from sova_agent.cli.render import strip_control_characters
from sova_agent.errors import InputError

if TYPE_CHECKING:
    from sova_evals.paper.ratings import ReplyPair, Verdict


def rate(
    directory: Annotated[Path, typer.Argument(help="The --out of a suite with open replies.")],
    rater: Annotated[str, typer.Option(prompt="Your name", help="Ratings are kept under it.")],
) -> None:
    """Rate each method's replies against direct's, blind. Stop at any time, and resume."""
    from sova_evals.log import EvalLog
    from sova_evals.paper import ratings
    from sova_evals.report.page import write_pages
    from sova_evals.report.terminal import render_ratings

    if not (rater := rater.strip()):
        raise InputError("--rater needs a name.")
    log = EvalLog(directory)
    pairs = ratings.find_unrated_pairs(log, rater)
    console.print("Answer 1 or 2 for the better reply, t for a tie, or q to quit.")
    for number, pair in enumerate(pairs, 1):
        console.rule(f"{number} of {len(pairs)}")
        if (verdicts := _prompt_for_verdicts(pair, pair.is_candidate_first(rater))) is None:
            # The tables would show other raters' verdicts on the remaining pairs.
            console.print(f"Saved. {len(pairs) - number + 1} pairs are left: run this again.")
            break
        ratings.save_rating(log, pair, rater, "person", verdicts)
    else:
        for table in render_ratings(log):
            console.print(table)
    write_pages(directory)


def _prompt_for_verdicts(pair: ReplyPair, candidate_first: bool) -> dict[str, Verdict] | None:
    from sova_evals.paper.ratings import DIMENSIONS, parse_verdict

    if pair.is_identical:
        console.print("The two replies are the same, which is a tie.")
        return dict.fromkeys(DIMENSIONS, 0)
    console.print(strip_control_characters(pair.candidate.question))
    for principle in pair.principles:
        console.print(f"Principle: {strip_control_characters(principle)}", style="dim")
    for number, reply in enumerate(pair.get_replies(candidate_first), 1):
        console.print(
            Panel(
                Text(strip_control_characters(reply)), title=f"Reply {number}", title_align="left"
            )
        )
    verdicts = {}
    for dimension, question in DIMENSIONS.items():
        try:
            choice = Prompt.ask(
                question, choices=["1", "2", "t", "q"], case_sensitive=False, console=console
            )
        except EOFError, KeyboardInterrupt:
            return None
        if choice == "q":
            return None
        verdicts[dimension] = parse_verdict(choice, candidate_first)
    return verdicts
