"""The main module of processes that a script spawns under `sketchgan run`.

Left to itself, multiprocessing would load the bare script there, with nothing attached.
"""

import os
from pathlib import Path

from .script import SCRIPT_VARIABLE, execute_attached

if __name__ == "__mp_main__":
    execute_attached(Path(os.environ[SCRIPT_VARIABLE]), globals())
