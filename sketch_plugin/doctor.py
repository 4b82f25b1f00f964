"""Examines the set-up. Whatever might be broken is imported inside the check for it."""

import importlib
import platform
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from importlib import metadata
from logging.handlers import BufferingHandler
from typing import Literal, NamedTuple

from packaging.requirements import Requirement

from sketch_plugin.hookspecs import PROJECT
from sketch_plugin.plugins import survey_plugins

_DISTRIBUTION = "sketch-plugin"
# A module that reaches the library's compiled code, where its own name does not.
_MODULES = {
    "clean-fid": "cleanfid.resize",
    "opencv-python-headless": "cv2",
    "pillow": "PIL.Image",
    "scikit-image": "skimage.measure",
    "scipy": "scipy.ndimage",
}
# What `trusted` needs to know besides the name: these are the variants for StyleGAN2's filter.
_VARIANTS = {"fir": (1, 1, 4, 0), "between": (4,), "depthwise": (True,)}


class Finding(NamedTuple):
    level: Literal["ok", "note", "FAULT"]
    """After a note the main job still works."""
    text: str


Check = Callable[[], Iterator[Finding]]


def findings(check: Check) -> Iterator[Finding]:
    """A check that cannot finish has found a fault too."""
    try:
        yield from check()
    except Exception as error:
        yield Finding("FAULT", f"could not be examined: {error!r}")


def versions() -> Iterator[Finding]:
    yield Finding("ok", f"{_DISTRIBUTION} {metadata.version(_DISTRIBUTION)}")
    yield Finding("ok", f"Python {platform.python_version()} ({sys.executable})")
    yield Finding("ok", platform.platform())
    sound = []
    for wanted in map(Requirement, metadata.requires(_DISTRIBUTION) or []):
        if not wanted.marker or wanted.marker.evaluate({"extra": ""}):
            finding = _library(wanted)
            if finding.level == "ok":
                sound.append(finding.text)
            else:
                yield finding
    yield Finding("ok", ", ".join(sound))


def _library(wanted: Requirement) -> Finding:
    name = wanted.name
    try:
        version = metadata.version(name)
    except metadata.PackageNotFoundError:
        return Finding("FAULT", f'{name} is not installed: pip install "{wanted}"')
    if not wanted.specifier.contains(version, prereleases=True):
        return Finding("FAULT", f'{name} {version} is not supported: pip install "{wanted}"')
    try:
        importlib.import_module(_MODULES.get(name, name.replace("-", "_")))
    except Exception as error:
        failure = f"{name} {version} fails to import ({error!r})"
        if name == "timm":
            return Finding(
                "note",
                f"{failure}. Only downloaded feature networks need it. The usual cause is a "
                "torchvision from another index than torch: install the two together",
            )
        return Finding("FAULT", f"{failure}: reinstall it, or the library that the error names")
    return Finding("ok", f"{name} {version}")


def device() -> Iterator[Finding]:
    import torch

    from sketch_plugin.devices import best_device
    from torch_utils_ext.ops import fastest_dtype

    best = best_device()
    name = torch.cuda.get_device_name(best) if best.type == "cuda" else platform.machine()
    precision = str(fastest_dtype(best)).removeprefix("torch.")
    torch.ones(1, device=best).sum().item()  # A card that this build has no code for fails here.
    yield Finding("ok", f"{best} ({name}), in {precision}; CPU threads: {torch.get_num_threads()}")
    if best.type != "cuda" and shutil.which("nvidia-smi"):
        cause = "this torch is built for the CPU only: install a CUDA build"
        if torch.version.cuda:
            cause = f"check CUDA_VISIBLE_DEVICES, and that it supports CUDA {torch.version.cuda}"
        yield Finding("note", f"NVIDIA's driver is here, but torch sees no GPU; {cause}")


def kernels() -> Iterator[Finding]:
    """Builds each kernel and compares it with its twin, as its first use would."""
    import torch

    from sketch_plugin.devices import best_device
    from torch_utils_ext.kernels.launch import lanes
    from torch_utils_ext.ops import fastest_dtype, selfcheck

    x = torch.empty(1, 64, 1, 1, device=best_device(), dtype=fastest_dtype(best_device()))
    reasons = BufferingHandler(capacity=1000)
    selfcheck.logger.addHandler(reasons)
    try:
        running = [
            op
            for op in selfcheck.FUSED
            if selfcheck.trusted(op, x.device, x.dtype, lanes(x), *_VARIANTS.get(op, ()))
        ]
    finally:
        selfcheck.logger.removeHandler(reasons)
    if running:
        yield Finding("ok", f"{', '.join(running)}: run on {x.device} and agree with PyTorch")
    for record in reasons.buffer:
        yield Finding("note", record.getMessage())
    if len(running) < len(selfcheck.FUSED):
        needs = {
            "cpu": "GCC or Clang with OpenMP, as c++ or in CXX",
            "cuda": "the cuda-bindings and NVRTC packages that match torch's CUDA",
        }.get(x.device.type, "a CPU or an NVIDIA GPU")
        yield Finding("note", f"Plain PyTorch is slower but as right. The kernels need {needs}")


def cache() -> Iterator[Finding]:
    from torch_utils_ext.cache import cache_root

    root = cache_root()
    try:
        root.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=root).close()
    except OSError as error:
        advice = "name another folder in SKETCHGAN_CACHE_DIR"
        yield Finding("FAULT", f"{root} cannot be written ({error.strerror}): {advice}")
    else:
        used = sum(path.stat().st_size for path in root.rglob("*") if path.is_file())
        free = shutil.disk_usage(root).free
        yield Finding("ok", f"{root} holds {used / 1e6:,.0f} MB; {free / 1e6:,.0f} MB are free")


def plugins() -> Iterator[Finding]:
    manager, faults = survey_plugins("sketchgan_commands", "sketchgan_extractors")
    for entry in metadata.entry_points(group=PROJECT):
        if entry.dist and entry.dist.name != _DISTRIBUTION and manager.has_plugin(entry.value):
            yield Finding("ok", f"{entry.value}, from {entry.dist.name} {entry.dist.version}")
    yield from (Finding("FAULT", fault.message) for fault in faults)
    if not faults:
        yield Finding("ok", "all load")


CHECKS: dict[str, Check] = {
    "Versions": versions,
    "Device": device,
    "Kernels": kernels,
    "Cache": cache,
    "Plugins": plugins,
}
