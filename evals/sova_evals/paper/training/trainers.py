"""Fits a LoRA adapter with TRL, and saves it merged, as weights that the embedded engine runs."""

import os
import shlex
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sova_agent.errors import InputError
from sova_agent.models import EmbeddedChat
from sova_agent.models.local.weights import get_source_directory
from sova_evals.optional import import_optional
from sova_evals.paper.training import dataset
from sova_evals.paper.training.record import RECORD_FILE, TrainedMethod, TrainingRecord
from sova_evals.solvers.base import get_public_name
from sova_evals.solvers.generation import CHOICE_TOKENS

BATCH_SIZE = 4


def train(
    method: TrainedMethod,
    suite: str,
    model: str,
    out: Path,
    *,
    data: Sequence[Path] = (),
    limit: int | None = None,
    epochs: float = 1,
    seed: int = 0,
) -> TrainingRecord:
    """Train a baseline, and write its weights to `out/method`.

    Args:
        method: The training method.
        suite: The suite whose training cases are used.
        model: A Hugging Face name, or a directory of weights.
        out: The parent of the output directory.
        data: The suite's files.
        limit: The number of training cases.
        epochs: The number of passes over them.
        seed: Selects the cases and seeds the trainer.

    Returns:
        The record that is saved with the weights.

    Raises:
        InputError: The `train` extra is missing, the suite has no rows for `method`, or the
            output directory holds something else.
    """
    base, directory = EmbeddedChat(model=model.removeprefix("local:")), out / method
    if directory.exists() and not (directory / RECORD_FILE).is_file():
        raise InputError(f"{directory} exists and is not a trained baseline. Set another --out.")
    cases = dataset.load_training_cases(suite, base, data, limit, seed)
    if not (rows := list(dataset.create_training_rows(method, cases))):
        raise InputError(f"The training split of {suite} has no rows that {method} can use.")
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    import_optional("trl", "train", "Training")
    weights = get_source_directory(base.model)
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out) as temporary_directory:
        trainer = _create_trainer(method, weights, rows, temporary_directory, epochs, seed)
        trainer.train()
        merged = Path(temporary_directory, "merged")
        trainer.model.merge_and_unload().save_pretrained(merged)
        # The base model's own settings and tokenizer, as the engine is known to read those.
        for file in [*weights.glob("*.json"), *weights.glob("*.jinja")]:
            if "safetensors" not in file.name:
                shutil.copyfile(file, merged / file.name)
        words = ["sova", "research", "train", method, "--suite", suite]
        words += ["--model", get_public_name(base)]
        words += ["--epochs", f"{epochs:g}", "--seed", str(seed), "--limit", str(len(cases))]
        training = TrainingRecord(
            method=method,
            base=get_public_name(base),
            suite=suite,
            command=shlex.join(words),
            seen=[case.samples[0].fingerprint for case in cases],
            losses=[round(log["loss"], 4) for log in trainer.state.log_history if "loss" in log],
        )
        (merged / RECORD_FILE).write_text(training.model_dump_json())
        if directory.exists():
            directory.rename(Path(temporary_directory, "old"))
        merged.rename(directory)
    return training


def _create_trainer(
    method: TrainedMethod,
    weights: Path,
    rows: list[dict[str, Any]],
    output_directory: str,
    epochs: float,
    seed: int,
) -> Any:
    import datasets
    import peft
    import torch
    import transformers
    import trl

    transformers.set_seed(seed)
    on_gpu = torch.cuda.is_available()
    # About four times as fast on a CPU that has instructions for it, and far slower on others.
    uses_bfloat16 = on_gpu or bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    settings = {
        "output_dir": output_directory,
        "num_train_epochs": epochs,
        "per_device_train_batch_size": BATCH_SIZE,
        "learning_rate": 3e-4,
        "seed": seed,
        "use_cpu": not on_gpu,
        "bf16": uses_bfloat16,
        "gradient_checkpointing": on_gpu,
        "logging_steps": 4,
        "save_strategy": "no",
        "report_to": "none",
    }
    arguments = {
        "model": transformers.AutoModelForCausalLM.from_pretrained(
            weights, dtype=torch.bfloat16 if uses_bfloat16 else torch.float32
        ),
        "processing_class": transformers.AutoTokenizer.from_pretrained(weights),
        "train_dataset": datasets.Dataset.from_list(rows),
        "peft_config": peft.LoraConfig(
            r=16, lora_alpha=32, target_modules="all-linear", task_type="CAUSAL_LM"
        ),
    }
    if method == "dpo":
        return trl.DPOTrainer(args=trl.DPOConfig(**settings), **arguments)
    if method != "ppo":
        return trl.SFTTrainer(args=trl.SFTConfig(**settings), **arguments)
    # TRL has no trainer with a value network any more. This one takes PPO's clipped steps and KL
    # penalty, with the mean reward of a prompt's samples as the baseline.
    config = trl.GRPOConfig(
        **settings,
        loss_type="grpo",
        num_iterations=2,
        beta=0.04,
        num_generations=BATCH_SIZE,
        max_completion_length=CHOICE_TOKENS,
    )
    return trl.GRPOTrainer(args=config, reward_funcs=dataset.compute_rewards, **arguments)
