"""Every tuned number of the built-in matcher. They are the same for all models: what differs
between models is measured on each."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    whitening: float = 0.25
    """The power of its variance by which each principal axis of the tokens is divided."""
    shared_damping: float = 0.3
    """How much of what all of a picture's patches share is taken out, lest it count 81 times."""
    sharpness: float = 4.0
    """A patch weighs by this power of how unusual the drawing is there."""
    look_discount: float = 0.65
    """How much of what a drawing's overall look predicts is dropped, on a model of one kind."""
    ridge: float = 0.03
    """The penalty of the maps from doodles, as a share of their inputs' variance."""

    slip: float = 0.02
    """How far a doodle is off its place, as a share of the frame."""
    stretch: float = 0.08
    """How far its width and height are off, as logarithms."""
    parts_weight: float = 2.0
    """How far a doodle's strokes follow the borders between things, against those of colour."""
    shaded_share: float = 0.25
    """Of the doodles, those with hatching."""
    most_ink: float = 0.14
    """The share of the frame past which the pen thins, so that shading turns grey."""

    feedback: float = 1.0
    """How much a sketch's best matches, which are free of the user's hand, add to it."""
    turning: float = 0.2
    """A drawing is mirrored if, against its mirror image, it has less of the nearest pictures."""
    layout_weight: float = 3.0
    """That of place, size and lean, on a model whose subjects roam the frame."""
    place_error: float = 0.09
    """How far people misplace a subject, as a share of the frame."""
    size_error: float = 0.023
    """How far they miss its radius."""
    lean_error: float = 0.55
    """How far they miss its lean, on a circle of radius 1."""

    poor_below: float = 0.15
    """On a scale from a model's overturned doodles, at 0, to its upright ones, at 1."""
    good_from: float = 0.6
