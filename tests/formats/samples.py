"""Files in other programs' layouts, made from our networks."""

import argparse
import io
import pickle
import sys
import types
from unittest import mock

import numpy as np
import safetensors.torch
import torch

from tests import tiny
from torch_utils_ext.pickles import Snapshot, rosinality, safe_tensors
from torch_utils_ext.pickles.writing import dump

TF_LAYERS = {"conv0": "Conv0", "conv1": "Conv1", "torgb": "ToRGB", "fromrgb": "FromRGB"}
TF_LAYERS |= {"skip": "Skip", "conv": "Conv", "fc": "Dense0"}


class Network:
    """Pickles as TensorFlow StyleGAN2's class of that name does."""

    __module__ = "dnnlib.tflib.network"

    def __init__(self, build_func_name, static_kwargs, variables, components=None):
        self.version, self.name, self.build_module_src = 4, "G", "raise SystemExit('it ran')"
        self.build_func_name, self.static_kwargs = build_func_name, static_kwargs
        self.variables, self.components = list(variables.items()), components or {}


def tf_bytes(networks, protocol=4):
    module = types.ModuleType(Network.__module__)
    module.Network = Network
    names = ("dnnlib", "dnnlib.tflib", Network.__module__)
    with mock.patch.dict(sys.modules, dict.fromkeys(names, module)):
        return pickle.dumps(networks, protocol)


def _tf_variables(network, is_generator):
    for name, tensor in network.state_dict().items():
        scope, *path, leaf = name.removeprefix("synthesis.").split(".")
        values = tensor.numpy()
        if leaf in ("resample_filter", "w_avg"):
            continue
        if leaf == "weight":
            upsamples = is_generator and path[0] == "conv0" and values.ndim == 4
            values = values.T if values.ndim == 2 else values.transpose(2, 3, 1, 0)
            values = values[::-1, ::-1] if upsamples else values
        size = scope[1:]
        if scope == "mapping":
            dense = "Dense" if is_generator else "Mapping"
            where = path[0].replace("fc", dense).replace("embed", "LabelEmbed")
        elif leaf == "const":
            where, values = "4x4/Const", values[None]
        elif leaf == "noise_const":
            yield f"noise{2 * int(np.log2(int(size))) - 5 + int(path[0][-1])}", values[None, None]
            continue
        elif path == ["out"]:
            where = "Output"
        else:
            layer = TF_LAYERS[path[0]]
            resampled = {"Conv0": "Conv0_up"} if is_generator else {"Conv1": "Conv1_down"}
            layer = "Conv" if (size, layer) == ("4", "Conv1") else resampled.get(layer, layer)
            where = f"{size}x{size}/{layer}"
            if "affine" in path:
                leaf, values = f"mod_{leaf}", values - 1 if leaf == "bias" else values
        # TensorFlow hands a scalar variable over as a numpy scalar.
        yield f"{where}/{leaf}", np.array(values, order="C")[()]


def tf_generator(generator, **options):
    variables = dict(_tf_variables(generator, True))
    mapping = {name: variables.pop(name) for name in list(variables) if name[0] in "DL"}
    components = {
        "synthesis": Network("G_synthesis_stylegan2", options, variables),
        "mapping": Network("G_mapping", options, mapping),
    }
    own = {"lod": np.float32(0), "dlatent_avg": generator.mapping.w_avg.numpy()}
    return Network("G_main", options, own, components)


def tf_discriminator(discriminator, function="D_main", **options):
    return Network(function, options, dict(_tf_variables(discriminator, False)))


def tf_networks(generator, discriminator):
    return tf_generator(generator), tf_discriminator(discriminator), tf_generator(generator)


def torch_bytes(contents, zipped=True):
    file = io.BytesIO()
    torch.save(contents, file, _use_new_zipfile_serialization=zipped)
    return file.getvalue()


def training_checkpoint(generator, discriminator):
    """As rosinality's train.py saves it."""
    averaged = rosinality.state_dict(generator)
    return {
        "g": {name: tensor + 1 for name, tensor in averaged.items()},
        "d": rosinality.state_dict(discriminator),
        "g_ema": averaged,
        "g_optim": {"state": {0: {"step": 7, "exp_avg": torch.zeros(3)}}, "param_groups": []},
        "args": argparse.Namespace(size=tiny.SIZE, path="photos"),
        "ada_aug_p": np.float64(0.1),
    }


def prefixed(prefix, tensors):
    return {prefix + name: tensor.clone() for name, tensor in tensors.items()}


def only(key):
    def make(generator, discriminator):
        record, file = Snapshot.of(generator).contents["G_ema"], io.BytesIO()
        dump({key: record} if key else record, file)
        return file.getvalue()

    return make


WITH_DISCRIMINATOR = {
    "pickle": lambda g, d: Snapshot.of(g, d).to_bytes(),
    "tensorflow": lambda g, d: tf_bytes(tf_networks(g, d)),
    "tensorflow, protocol 3": lambda g, d: tf_bytes(tf_networks(g, d), 3),
    "tensorflow, protocol 5": lambda g, d: tf_bytes(tf_networks(g, d), 5),
    "rosinality": lambda g, d: torch_bytes(training_checkpoint(g, d)),
    "rosinality, torch 1.5": lambda g, d: torch_bytes(training_checkpoint(g, d), zipped=False),
    "safetensors": lambda g, d: safe_tensors.to_bytes({"G_ema": g, "D": d}),
}
GENERATOR_ALONE = {
    "G_ema alone": only("G_ema"),
    "G alone": only("G"),
    "a bare generator": only(None),
    "tensorflow, Gs alone": lambda g, d: tf_bytes(tf_generator(g)),
    "gansketching": lambda g, d: torch_bytes(rosinality.state_dict(g)),
    "DataParallel": lambda g, d: torch_bytes(prefixed("module.", rosinality.state_dict(g))),
    "an encoder's decoder": lambda g, d: torch_bytes(
        {
            "state_dict": prefixed("decoder.", rosinality.state_dict(g))
            | {"encoder.w": torch.ones(1)}
        }
    ),
    "the host's state dict": lambda g, d: torch_bytes(g.state_dict()),
    "safetensors, the host's names": lambda g, d: safetensors.torch.save(g.state_dict()),
    "safetensors, rosinality's names": lambda g, d: safetensors.torch.save(
        prefixed("", rosinality.state_dict(g))
    ),
}
FORMATS = WITH_DISCRIMINATOR | GENERATOR_ALONE


def networks(**kwargs):
    """As rosinality's layout has them: z is as long as w, and D is residual."""
    generator = tiny.networks(**kwargs)[0]
    discriminator = tiny.networks(**{"architecture": "resnet", **kwargs})[1]
    generator.mapping = type(generator.mapping)(12, generator.c_dim, 12, generator.num_ws, 2)
    generator.z_dim = 12
    return generator.requires_grad_(False), discriminator


def pictures(generator, psi=1):
    rng = torch.Generator().manual_seed(0)
    z, c = (torch.randn(4, size, generator=rng) for size in (generator.z_dim, generator.c_dim))
    return generator(z, c, psi, noise_mode="const")


def assert_close(ours, theirs):
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)
