"""Measurements of the face models, and the training of the bundled landmark finder."""
