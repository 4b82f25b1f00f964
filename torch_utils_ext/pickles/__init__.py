"""The host's network pickles, read as data and written back for stock tools."""

from torch_utils_ext.pickles.records import PickleError
from torch_utils_ext.pickles.snapshot import Snapshot

__all__ = ["PickleError", "Snapshot"]
