"""`sova eval` and `sova report`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from sova_agent.cli import options
from sova_agent.errors import InputError

Data = Annotated[
    list[Path] | None,
    typer.Option(help="The suite's file, or a directory that holds it. Repeatable."),
]
Limit = Annotated[int | None, typer.Option(min=1, help="Use this many cases, selected by --seed.")]
Seed = Annotated[int, typer.Option(min=0, help="Decides the sample and the mirror packs.")]
Concurrency = Annotated[
    int | None,
    typer.Option(min=1, max=256, help="Calls in flight. By default 4, or 1 if embedded."),
]


def evaluate(
    suite: Annotated[
        str,
        typer.Argument(
            help="policy, matching, verification, maslow, plutchik, aristotle, values, mirror, "
            "moralchoice, routing, pack, injection, mic, dailydialog, esconv, creative or "
            "followups."
        ),
    ],
    out: Annotated[
        Path, typer.Option(help="The results directory. More methods can be added to it.")
    ],
    method: Annotated[
        list[str] | None,
        typer.Option(
            help="direct, ecot, ps, mp, prompt, rag, bm25, oracle, control, sova, sova-no-kg, "
            "sova-no-community, "
            "sova-no-qfs, sova-no-ca, sova-no-routing, sova-no-memory, sft, steerlm, dpo or ppo. "
            "Repeatable. By default, sova and a baseline."
        ),
    ] = None,
    data: Data = None,
    limit: Limit = None,
    split: Annotated[
        Literal["tune", "report", "all"] | None,
        typer.Option(help="Default: all for a directory with system.txt, and else report."),
    ] = None,
    kind: Annotated[
        list[str] | None, typer.Option(help="Run only the cases of this kind. Repeatable.")
    ] = None,
    examples: Annotated[
        bool, typer.Option("--examples", help="Add examples.jsonl to the principles.")
    ] = False,
    inline_budget: Annotated[
        int, typer.Option(min=0, help="Tokens of principles that sova may inline.")
    ] = 0,
    verify: Annotated[
        Literal["off", "tools", "all"], typer.Option(help="What the judge verifies, in policy.")
    ] = "off",
    seed: Seed = 0,
    pack: Annotated[str | None, typer.Option(help="Replaces the suite's own pack.")] = None,
    store: options.StoreOption = options.StoreKind.DIRECTORY,
    mode: options.ModeOption = "balanced",
    model: options.ModelOption = None,
    base_url: options.BaseUrlOption = None,
    judge: Annotated[str | None, typer.Option(help="A cheaper model for scoring.")] = None,
    top_k: Annotated[int | None, typer.Option(help="The gate's top k.")] = None,
    threshold: Annotated[int | None, typer.Option(help="The gate's threshold.")] = None,
    rag_k: Annotated[int, typer.Option(help="How many principles rag and bm25 keep.")] = 3,
    rag_floor: Annotated[float | None, typer.Option(help="The minimum cosine for rag.")] = None,
    quick: Annotated[
        bool, typer.Option("--quick", help="Build the suite's packs without the model.")
    ] = False,
    show_values: Annotated[
        bool, typer.Option("--show-values", help="List each option's values in the question.")
    ] = False,
    labels: Annotated[Path | None, typer.Option(help="A file of `sova research label`.")] = None,
    among: Annotated[
        Path | None, typer.Option(help="Unrelated rules to add to the suite's packs.")
    ] = None,
    trained: Annotated[Path | None, typer.Option(help="The --out of `research train`.")] = None,
    max_tokens: Annotated[
        int | None, typer.Option(help="Overrides the reply token limits.")
    ] = None,
    concurrency: Concurrency = None,
) -> None:
    """Measure whether a model follows a pack, against baselines. Run it again to resume."""
    import sova_evals
    from sova_agent.models import resolve_model

    in_database = store is not options.StoreKind.DIRECTORY
    if in_database and not pack:
        raise InputError(f"--store {store} needs --pack, the pack's name there.")
    with options.track_task_progress() as progress:
        sova_evals.evaluate(
            suite,
            method or [],
            out=out,
            model=resolve_model(model, base_url),
            judge=resolve_model(judge, base_url) if judge else None,
            pack=options.open_pack(pack, store) if pack and in_database else pack,
            data=data or (),
            labels=labels,
            among=among,
            trained=trained,
            concurrency=concurrency,
            progress=progress,
            limit=limit,
            split=split,
            kind=kind or [],
            examples=examples,
            inline_budget=inline_budget,
            verify=verify,
            seed=seed,
            mode=mode,
            top_k=top_k,
            threshold=threshold,
            rag_k=rag_k,
            rag_floor=rag_floor,
            quick=quick,
            show_values=show_values,
            max_tokens=max_tokens,
        )
    report(out)


def report(
    directory: Annotated[Path, typer.Argument(help="One run's --out, or a directory of them.")],
) -> None:
    """Print results as tables, and write them as one HTML page."""
    from sova_evals.log import find_logs
    from sova_evals.report.page import write_pages
    from sova_evals.report.terminal import render_ratings, render_summary

    for log in find_logs(directory):
        for table in (*render_summary(log.read_summary()), *render_ratings(log)):
            options.console.print(table)
    for page, kind in zip(
        write_pages(directory), ("Report", "With the failed cases"), strict=False
    ):
        typer.echo(f"{kind}: {page}", err=True)
