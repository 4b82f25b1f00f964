"""Fused ops. Their twins are the methods of `torch_utils_ext.networks.Ops`."""

from torch_utils_ext.ops.fused import FusedOps, fastest_dtype, normalised, use_ops

__all__ = ["FusedOps", "fastest_dtype", "normalised", "use_ops"]
