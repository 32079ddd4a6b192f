"""`sova test`."""

from contextlib import closing
from pathlib import Path
from typing import Annotated, Literal

import typer

from sova_agent.cli import options
from sova_agent.cli.evals import Concurrency
from sova_agent.cli.render import strip_control_characters


def run_tests(
    cases: Annotated[list[Path], typer.Argument(help="Files of cases, in YAML or JSON Lines.")],
    pack: options.PackOption,
    junit: Annotated[Path | None, typer.Option(help="Write a JUnit XML report here.")] = None,
    mode: options.ModeOption = "balanced",
    model: options.ModelOption = None,
    base_url: options.BaseUrlOption = None,
    judge: Annotated[str | None, typer.Option(help="The judge. Default: --model.")] = None,
    system: Annotated[
        Path | None, typer.Option(help="A text file with the agent's system prompt.")
    ] = None,
    tools: Annotated[
        Path | None, typer.Option(help="A JSON list of the agent's tools, in OpenAI's format.")
    ] = None,
    verify: Annotated[
        Literal["off", "tools", "all"],
        typer.Option(help="What the judge verifies. The pack's checks always run."),
    ] = "off",
    inline_budget: Annotated[
        int | None, typer.Option(min=0, help="As for the middleware. It applies to replies only.")
    ] = None,
    max_tokens: Annotated[int, typer.Option(min=1, help="The token limit of a reply.")] = 512,
    cache: Annotated[bool, typer.Option(help="Reuse the replies to identical model calls.")] = True,
    store: options.StoreOption = options.StoreKind.DIRECTORY,
    concurrency: Concurrency = None,
) -> None:
    """Run test cases against a pack. Exits with 1 if one fails."""
    from sova_evals.datasets.tools import read_tools
    from sova_evals.files import read_text, write_atomically
    from sova_evals.report.junit import format_junit
    from sova_evals.testing import CaseRunner, CaseSettings

    settings = CaseSettings(
        options.open_pack(pack, store),
        mode=mode,
        model=model,
        judge=judge,
        base_url=base_url,
        system_prompt=read_text(system).strip() if system else "",
        tools=read_tools(tools) if tools else (),
        verify=verify,
        inline_budget=inline_budget,
        max_tokens=max_tokens,
        uses_cache=cache,
    )
    runner, outcomes = CaseRunner(cases, settings), []
    with closing(runner.run(concurrency)) as results:
        for outcome in results:
            outcomes.append(outcome)
            if not outcome.has_passed:
                status = "ERROR" if outcome.errors else "FAIL"
                title = f"{status} {outcome.located.get_location()} {outcome.located.case.id}"
                lines = [title, *outcome.errors, *outcome.failures]
                typer.echo("\n  ".join(map(strip_control_characters, lines)))
    if junit:
        write_atomically(junit, format_junit(outcomes))
    failed_count = sum(not outcome.has_passed for outcome in outcomes)
    typer.echo(f"{len(outcomes) - failed_count} passed, {failed_count} failed")
    if failed_count:
        raise typer.Exit(1)
