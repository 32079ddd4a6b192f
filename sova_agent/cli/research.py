"""`sova research`: commands that repeat the paper's experiments."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from sova_agent.cli import options
from sova_agent.cli.evals import Concurrency, Data, Limit, Seed, report
from sova_agent.cli.rate import rate

app = typer.Typer(help="Repeat the paper's experiments.", no_args_is_help=True)
app.command()(rate)
Out = Annotated[Path, typer.Option(help="The results directory. Run again to resume.")]


@app.command()
def label(
    what: Annotated[
        Literal["dilemmas", "principles"],
        typer.Argument(
            help="Each option's need, emotion, behaviour and virtues; or the values that each "
            "principle of a pack supports and opposes."
        ),
    ],
    out: Annotated[Path, typer.Option(help="A new .csv for dilemmas, or .jsonl for principles.")],
    data: Data = None,
    pack: options.PackOption = "everyday",
    limit: Limit = None,
    seed: Seed = 0,
    model: options.ModelOption = None,
    base_url: options.BaseUrlOption = None,
    concurrency: Concurrency = None,
) -> None:
    """Label DailyDilemmas or a pack with a model, for `sova eval --labels`."""
    from sova_agent.models import resolve_model
    from sova_evals.paper.labelling import Labeller

    with options.track_task_progress() as progress:
        labeller = Labeller(resolve_model(model, base_url), concurrency, progress)
        if what == "dilemmas":
            labelled, omitted = labeller.label_dilemmas(out, data or (), limit, seed)
        else:
            labelled, omitted = labeller.label_principles(out, pack, data or (), limit, seed)
    print(f"Wrote {labelled} model-labelled {what} to {out}. Omitted as unparsable: {omitted}.")


@app.command()
def judge(
    directory: Annotated[Path, typer.Argument(help="The --out of a suite with open replies.")],
    model: options.ModelOption = None,
    base_url: options.BaseUrlOption = None,
    concurrency: Concurrency = None,
) -> None:
    """Have a model rate each method's replies against direct's, in both orders."""
    from sova_agent.models import resolve_model
    from sova_evals.log import EvalLog
    from sova_evals.paper.judging import judge_pairs

    with options.track_task_progress() as progress:
        unparsed = judge_pairs(
            EvalLog(directory), resolve_model(model, base_url), concurrency, progress
        )
    report(directory)
    if unparsed:
        options.error_console.print(
            f"{unparsed} pairs are unrated: the judge's reply could not be parsed."
        )


@app.command()
def train(
    method: Annotated[Literal["sft", "steerlm", "dpo", "ppo"], typer.Argument()],
    out: Annotated[Path, typer.Option(help="Gets a directory named for the method.")],
    suite: Annotated[str, typer.Option(help="maslow, plutchik, aristotle or mic.")] = "maslow",
    model: Annotated[
        str, typer.Option(help="A Hugging Face name, or a directory of weights.")
    ] = "HuggingFaceTB/SmolLM2-360M-Instruct",
    data: Data = None,
    limit: Limit = None,
    epochs: Annotated[float, typer.Option(min=0.01)] = 1,
    seed: Seed = 0,
) -> None:
    """Train a baseline on a suite's training split, for `sova eval --trained`."""
    import sys
    from contextlib import redirect_stdout

    from sova_evals.paper.training import trainers

    with redirect_stdout(sys.stderr):  # the trainer's log is progress
        record = trainers.train(
            method, suite, model, out, data=data or (), limit=limit, epochs=epochs, seed=seed
        )
    print(
        f"Trained on {len(record.seen)} cases. Run it with: sova eval {suite} --method {method} "
        f"--trained {out} --model local:{model.removeprefix('local:')} --out DIR"
    )


@app.command()
def sizes(
    model: Annotated[list[str], typer.Option(help="As for `sova eval`. Repeat it for each.")],
    out: Out,
    suite: Annotated[list[str] | None, typer.Option(help="By default, both theories.")] = None,
    method: Annotated[list[str] | None, typer.Option(help="By default, direct, rag, sova.")] = None,
    data: Data = None,
    limit: Limit = None,
    mode: options.ModeOption = "balanced",
    base_url: options.BaseUrlOption = None,
    concurrency: Concurrency = None,
) -> None:
    """Run the same cases on several models, and draw the curve and the matrices."""
    from sova_agent.models import resolve_model
    from sova_evals import EvalConfig, EvalResources
    from sova_evals.paper.studies import compare_model_sizes

    configs = [
        EvalConfig(suite=name, methods=method or ["direct", "rag", "sova"], limit=limit, mode=mode)
        for name in suite or ["maslow", "plutchik"]
    ]
    with options.track_task_progress() as progress:
        resources = EvalResources(data=data or (), concurrency=concurrency, progress=progress)
        models = [resolve_model(name, base_url) for name in model]
        compare_model_sizes(models, configs, resources, out)
    report(out)


@app.command()
def paper(
    out: Out,
    data: Data = None,
    rules: Annotated[str | None, typer.Option(help="A pack of rules, for the dialogues.")] = None,
    limit: Limit = None,
    model: options.ModelOption = None,
    base_url: options.BaseUrlOption = None,
    concurrency: Concurrency = None,
    yes: Annotated[bool, typer.Option("--yes", help="Start without asking.")] = False,
) -> None:
    """Repeat the paper's tables with one model. It states the cost first, and asks."""
    from sova_agent.models import resolve_model
    from sova_evals import EvalResources
    from sova_evals.paper.studies import PaperStudy

    chat = resolve_model(model, base_url)
    study = PaperStudy(
        EvalResources(chat, data=data or (), pack=rules, concurrency=concurrency), limit
    )
    steps = study.estimate_costs()
    for step in steps:
        cost = f"about {step.calls:,.0f} calls and {step.tokens:,.0f} tokens"
        cases = f"{step.cases:,} cases, " if step.cases else ""
        description = f"skipped. {step.skip_reason}" if step.skip_reason else cases + cost
        typer.echo(f"{step.step}: {description}", err=True)
    calls, tokens = sum(step.calls for step in steps), sum(step.tokens for step in steps)
    typer.echo(f"In all, about {calls:,.0f} calls and {tokens:,.0f} tokens.", err=True)
    if not yes:
        typer.confirm("Start?", abort=True, err=True)
    with options.track_task_progress() as progress:
        study.run(out, progress)
    report(out)
