"""StyleGAN2 model files, read as data and written back for stock tools."""

from torch_utils_ext.pickles.errors import PickleError
from torch_utils_ext.pickles.snapshot import Snapshot

__all__ = ["PickleError", "Snapshot"]
