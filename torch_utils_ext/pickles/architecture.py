"""Works out a network's constructor arguments from its tensors and per-layer attributes.

The arguments that a pickle records will not do: they omit defaults, and those differ among forks.
"""

from typing import Any

from torch_utils_ext.networks import ACTIVATIONS, ARCHITECTURES
from torch_utils_ext.pickles.records import PickleError, Record


def _one_of(known: Any, value: str, what: str) -> str:
    if value not in known:
        raise PickleError(f"uses the {what} {value!r}; supported are {', '.join(known)}")
    return value


def _activation(layer: Record) -> str:
    return _one_of(ACTIVATIONS, layer["activation"], "activation")


def _blocks(network: Record) -> dict[int, Record]:
    return {int(name[1:]): block for name, block in network.children.items() if name != "mapping"}


def _shared_kwargs(
    blocks: dict[int, Record], widths: dict[int, int], conv: Record
) -> dict[str, Any]:
    return {
        "architecture": _one_of(ARCHITECTURES, blocks[4]["architecture"], "architecture"),
        "channel_base": max(size * width for size, width in widths.items()),
        "channel_max": max(widths.values()),
        "num_fp16_res": sum(bool(block.state.get("use_fp16")) for block in blocks.values()),
        "conv_clamp": conv["conv_clamp"],
    }


def _mapping_kwargs(mapping: Record) -> dict[str, Any]:
    return {
        "num_layers": sum(name.startswith("fc") for name in mapping.children),
        "embed_features": len(mapping["embed.weight"]) if mapping["c_dim"] else None,
        "layer_features": len(mapping["fc0.weight"]),
        "activation": _activation(mapping["fc0"]),
        "lr_multiplier": mapping["fc0.bias_gain"],
    }


def generator_kwargs(generator: Record) -> dict[str, Any]:
    blocks = _blocks(generator["synthesis"])
    widths = {size: len(block["conv1.weight"]) for size, block in blocks.items()}
    conv = blocks[4]["conv1"]
    return {
        "z_dim": generator["z_dim"],
        "c_dim": generator["c_dim"],
        "w_dim": conv["affine.weight"].shape[1],
        "img_resolution": max(blocks),
        "img_channels": len(blocks[max(blocks)]["torgb.weight"]),
        "mapping_kwargs": _mapping_kwargs(generator["mapping"]),
        "synthesis_kwargs": {
            **_shared_kwargs(blocks, widths, conv),
            "use_noise": conv["use_noise"],
            "activation": _activation(conv),
        },
    }


def discriminator_kwargs(discriminator: Record) -> dict[str, Any]:
    blocks = _blocks(discriminator)
    head, top = blocks[4], blocks[max(blocks)]
    widths = {size: len(block["conv0.weight"]) for size, block in blocks.items() if size > 4}
    widths[4] = len(head["conv.weight"])
    labelled = discriminator["c_dim"]
    return {
        "c_dim": labelled,
        "img_resolution": max(blocks),
        "img_channels": top["fromrgb.weight"].shape[1],
        **_shared_kwargs(blocks, widths, head["conv"]),
        "cmap_dim": len(head["out.weight"]),
        "block_kwargs": {"activation": _activation(top["conv0"])},
        "mapping_kwargs": _mapping_kwargs(discriminator["mapping"]) if labelled else {},
        "epilogue_kwargs": {
            "mbstd_group_size": head["mbstd.group_size"] if "mbstd" in head.children else None,
            "mbstd_num_channels": head["conv.weight"].shape[1] - widths[4],
            "activation": _activation(head["conv"]),
        },
    }
