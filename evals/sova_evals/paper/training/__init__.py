"""The paper's trained baselines. Only `trainers` needs the `train` extra."""
