"""Networks from pickles of NVIDIA's TensorFlow code, StyleGAN2 and StyleGAN2-ADA."""

import re
import warnings
from typing import Any

import torch
from torch import Tensor, nn

from torch_utils_ext.networks import Discriminator, Generator
from torch_utils_ext.pickles.architecture import Settings
from torch_utils_ext.pickles.building import build
from torch_utils_ext.pickles.errors import PickleError
from torch_utils_ext.pickles.limits import MAX_NETWORK_VALUES, check_limit, listed
from torch_utils_ext.pickles.unpickling import Foreign, array

NETWORK_GLOBAL = "dnnlib.tflib.network.Network"

# Applied in turn, each to the result of the last.
_RENAMES = {
    r"^dlatent_avg$": "mapping/w_avg",
    r"^(mapping/)?LabelEmbed/": "mapping/embed/",
    r"^(?:mapping/Dense|Mapping)(\d+)/": r"mapping/fc\1/",
    r"^Output/": "4x4/out/",
    r"^4x4/Dense0/": "4x4/fc/",
    r"^synthesis/4x4/Conv/": "synthesis/4x4/Conv1/",
    r"\b(\d+)x\1/": r"b\1/",
    r"Const/|_up(?=/)|_down(?=/)": "",
    r"/mod_": "/affine/",
    r"/": ".",
}
# Options that the tensors' shapes repeat, or that mattered only to training or to speed.
_REDUNDANT_OPTIONS = {
    *("latent_size", "dlatent_size", "label_size", "resolution", "num_channels", "architecture"),
    *("mapping_layers", "mapping_fmaps", "label_fmaps", "use_noise", "mbstd_num_features"),
    *("fmap_base", "fmap_max", "fmap_min", "fmap_decay", "fmap_const"),
    *("truncation_psi", "truncation_cutoff", "truncation_psi_val", "truncation_cutoff_val"),
    *("style_mixing_prob", "dlatent_avg_beta", "w_avg_beta", "freeze_layers", "structure"),
    *("randomize_noise", "fused_modconv", "dtype"),
}


def networks_in(pickled: Any) -> dict[str, nn.Module]:
    """From the tuple (G, D, Gs), or from a generator alone."""
    if isinstance(pickled, Foreign):
        return {"G_ema": _network(Generator, pickled.state)}
    latest, discriminator, average = (network.state for network in pickled)
    return {
        "G_ema": _network(Generator, average),
        "G": _network(Generator, latest),
        "D": _network(Discriminator, discriminator),
    }


def _network(cls: type[nn.Module], state: dict[str, Any]) -> nn.Module:
    scopes = {"": state} | {f"{name}/": part.state for name, part in state["components"].items()}
    variables = listed(
        (scope + name, array(pickled))
        for scope, part in scopes.items()
        for name, pickled in part["variables"]
    )
    if state["version"] < 4 or any("RGB_lod" in name for name, _ in variables):
        raise PickleError(
            "is a TensorFlow model of the first StyleGAN, or of StyleGAN2's configs A to D; "
            "only configs E and F and StyleGAN2-ADA can be opened"
        )
    check_limit(sum(values.size for _, values in variables), MAX_NETWORK_VALUES, "weights")
    # `lod` is left over from progressive growing, and nothing reads it.
    weights = dict(_as_the_hosts(name, values) for name, values in variables if name != "lod")
    options = dict(state["static_kwargs"])
    taps = torch.tensor(options.pop("resample_kernel", [1, 3, 3, 1]) or [], dtype=torch.float32)
    if taps.shape != (4,):
        raise PickleError("is a TensorFlow model whose resampling filter does not have four taps")
    return build(cls, weights, _settings(cls, options, state), taps.outer(taps))


def _settings(cls: type, options: dict[str, Any], state: dict[str, Any]) -> Settings:
    activation, is_generator = options.pop("nonlinearity", "lrelu"), cls is Generator
    # The discriminator of StyleGAN2 defaults to groups of 4, and that of ADA to the whole batch.
    group_size = 4 if state.get("build_func_name") == "D_stylegan2" else None
    settings = Settings(
        activation=activation,
        mapping_activation=options.pop(
            "mapping_nonlinearity", "lrelu" if is_generator else activation
        ),
        head_activation=activation,
        lr_multiplier=options.pop("mapping_lrmul", 0.01 if is_generator else 0.1),
        conv_clamp=options.pop("conv_clamp", None),
        num_fp16_res=options.pop("num_fp16_res", 0),
        mbstd_group_size=options.pop("mbstd_group_size", group_size),
    )
    for name in sorted(options.keys() - _REDUNDANT_OPTIONS):
        raise PickleError(f"is a TensorFlow model with the unsupported option {name!r:.60}")
    return settings


def _as_the_hosts(name: str, values: Any) -> tuple[str, Tensor]:
    with warnings.catch_warnings(action="ignore"):  # It is read-only, and `build` copies it.
        tensor = torch.from_numpy(values)
    if noise := re.fullmatch(r"synthesis/noise(\d\d?)", name):
        level, second = divmod(int(noise[1]) + 5, 2)
        return f"synthesis.b{2**level}.conv{second}.noise_const", tensor.squeeze((0, 1))
    if name.endswith("/const"):
        tensor = tensor.squeeze(0)
    elif name.endswith("/mod_bias"):
        tensor = tensor + 1
    elif tensor.ndim == 2:
        tensor = tensor.t()
    elif tensor.ndim == 4:
        tensor = (tensor.flip(0, 1) if "_up/" in name else tensor).permute(3, 2, 0, 1)
    for pattern, replacement in _RENAMES.items():
        name = re.sub(pattern, replacement, name)
    return name.lower(), tensor
