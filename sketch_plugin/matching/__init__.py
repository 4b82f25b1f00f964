"""Finds the samples of a model that look like a set of sketches."""
