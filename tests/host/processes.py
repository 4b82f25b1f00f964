"""Host scripts take over their process, so the tests start them in new ones."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

IMITATION = Path(__file__).with_name("imitation")


def copy_checkout(source, target):
    return shutil.copytree(source, target, ignore=shutil.ignore_patterns(".git", "__pycache__"))


def python(*arguments, status=0, cwd=None, **variables):
    """Runs Python with no GPU in sight, checks its exit status and returns all that it printed."""
    result = subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=cwd,
        env=os.environ | {"OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": "-1"} | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=600,
    )
    assert result.returncode == status, result.stdout
    return result.stdout


def sketchgan(*arguments, **options):
    return python("-m", "sketch_plugin", *arguments, **options)
