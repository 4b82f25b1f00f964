"""Which method a set of options asks for, and why."""

from collections.abc import Mapping
from typing import Any

from sketch_plugin.errors import UserError
from sketch_plugin.training.config import FIT_STEPS, flag

_ADVERSARIAL = (
    *("data", "aug", "augpipe", "p", "target", "gamma", "freezed", "kimg"),
    *("sketch_image_reg", "sketch_weight_reg", "sketch_lr", "sketch_mixing", "sketch_path_length"),
    "sketch_d_scratch",
)
_STEERING = ("sketch_strength", "sketch_colour", "sketch_class")
_FAST_ONLY = (*_STEERING, "sketch_bank", "sketch_matcher", "sketch_drafts")
_IDLE_IN_FAST = ("batch", "mirror", "workers", "snap")
_REFINEMENT_KIMG = 4
SHIFT_METHODS = ("chamfer-shift", "retrieval-shift")


def _flags(names: tuple[str, ...], given: Mapping[str, Any]) -> str:
    return ", ".join(flag(name) for name in names if name in given)


def method_defaults(given: Mapping[str, Any]) -> dict[str, Any]:
    """The method, the reason for the log, and the settings that follow from the method."""
    frozen, adversarial = given.get("freeze_synthesis", True), _flags(_ADVERSARIAL, given)
    method = given.get("sketch_method", "fast" if frozen else "paper")
    reason = "the default" if frozen else "--freeze-synthesis=0 asks for it"
    if "sketch_method" in given:
        reason = "as --sketch-method asks"
    if "sketch_data" not in given:
        method, reason = "photos", "there is no --sketch-data"
    if method in ("paper", "photos") and (idle := _flags(_FAST_ONLY, given)):
        raise UserError(
            f"{idle}: only the fast method uses this, and the method is {method} ({reason})"
        )
    if method == "paper" and "workers" in given and "data" not in given:
        reason += "; --workers has no effect without --data"
    if given.get("sketch_w_shift") and method != "paper":
        raise UserError("--sketch-w-shift is a variant of --sketch-method paper: give that too")
    if method in SHIFT_METHODS:
        unused = (*_ADVERSARIAL, *_IDLE_IN_FAST, "sketch_steps", *_STEERING)
        if idle := _flags(unused, given) or ("" if frozen else "--freeze-synthesis=0"):
            raise UserError(f"{idle}: --sketch-method {method} trains nothing, and cannot use this")
        return {"reason": reason, "sketch_steps": 1}
    if method != "fast":
        return {"sketch_method": method, "reason": reason}
    if not frozen:
        raise UserError("--sketch-method fast tunes the mapping only: drop --freeze-synthesis=0")
    if adversarial:
        if "sketch_class" in given:
            raise UserError(
                f"--sketch-class cannot go with {adversarial}: refining tunes all classes"
            )
        reason += f"; then refined with the paper's loss, because of {adversarial}"
        return {"reason": reason, "refine": True, "kimg": _REFINEMENT_KIMG}
    if idle := _flags((*_IDLE_IN_FAST, "sketch_extractor"), given):
        reason += f"; no effect without refinement: {idle}"
    return {"reason": reason, "sketch_steps": FIT_STEPS}
