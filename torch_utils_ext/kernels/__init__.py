"""Builds and launches the sources in `cuda/`, on a GPU or on the CPU."""
