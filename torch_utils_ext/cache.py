"""Where built kernels and sample banks are kept."""

import os
from pathlib import Path

import platformdirs


def cache_root() -> Path:
    chosen = os.environ.get("SKETCHGAN_CACHE_DIR")
    return Path(chosen) if chosen else platformdirs.user_cache_path("sketchgan", appauthor=False)
