"""Runs the `sova` command as a process."""

import subprocess
import sys
from pathlib import Path

SOVA = Path(sys.executable).with_name("sova")


def run_sova(*arguments):
    process = subprocess.run([SOVA, *arguments], capture_output=True, text=True, timeout=300)
    assert process.returncode == 0, process.stderr
    return process
