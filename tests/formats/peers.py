"""Run in another program's checkout, with the plugin out of reach: makes and reads its files."""

import pickle
import sys
import types
from pathlib import Path
from unittest import mock

import packaging.version
import torch

sys.path.insert(0, str(Path.cwd()))
sys.modules["sketch_plugin"] = sys.modules["torch_utils_ext"] = None
# The stylegan3 code wants this one function of a module that setuptools has dropped.
sys.modules["pkg_resources"] = types.SimpleNamespace(parse_version=packaging.version.parse)
torch.manual_seed(0)
torch.set_grad_enabled(False)


def disturbed(network):
    """Fresh biases and noise strengths are constants, which would hide a mix-up."""
    for weight in network.eval().requires_grad_(False).parameters():
        weight += 0.1 * torch.randn_like(weight)
    return network


def legacy_load(folder):
    """Leaves what the host's loader makes of each pickle beside it."""
    import legacy

    for path in folder.glob("*.pkl"):
        with path.open("rb") as file:
            contents = legacy.load_network_pkl(file)
        generator, judge = contents["G_ema"], contents["D"]
        z, c = torch.randn(8, generator.z_dim), torch.randn(8, generator.c_dim)
        images = generator(z, c, truncation_psi=0.7, noise_mode="const", force_fp32=True)
        logits = judge(images, c, force_fp32=True) if judge.state_dict() else None
        weights = {key: contents[key].state_dict() for key in ("G", "D", "G_ema")}
        torch.save([z, c, images, logits, weights], path.with_suffix(".seen"))


def legacy_half(folder):
    """As the host's scripts load a pickle under `--force-fp16`, and as they save one."""
    import legacy

    with (folder / "model.pkl").open("rb") as file:
        contents = legacy.load_network_pkl(file, force_fp16=True)
    (folder / "again.pkl").write_bytes(pickle.dumps(contents))


def mobile_save(folder):
    """What distillation saves, but for its teacher and losses."""
    sys.modules["pkg_resources"].resource_stream = None  # pytorch_wavelets only imports it.
    from core.models.mapping_network import MappingNetwork
    from core.models.mobile_synthesis_network import MobileSynthesisNetwork

    mapping = disturbed(MappingNetwork(12, 3))
    student = disturbed(MobileSynthesisNetwork(12, [16, 32, 16, 8]))
    z = torch.randn(2 * student.wsize(), 12)
    ws = mapping(z).view(2, -1, 12)
    weights = torch.nn.ModuleDict({"mapping_net": mapping, "student": student}).state_dict()
    torch.save({"state_dict": {**weights, "style_mean": ws[:1]}}, folder / "model.ckpt")
    noises = [torch.randn(1, 1, 4, 4), *(torch.randn(2, 1, 1, size, size) for size in (8, 16, 32))]
    torch.save([z, noises, student(ws, noises)["img"]], folder / "model.seen")


def stylegan3_save(folder):
    from training import networks_stylegan2 as networks

    shape = {"channel_base": 128, "channel_max": 16}
    for c_dim in (0, 3):
        generator = networks.Generator(
            8, c_dim, 12, 16, 3, {"num_layers": 2}, fused_modconv_default="inference_only", **shape
        )
        contents = dict.fromkeys(("G", "G_ema"), disturbed(generator))
        contents["D"] = disturbed(networks.Discriminator(c_dim, 16, 3, **shape))
        (folder / f"{c_dim}.pkl").write_bytes(pickle.dumps(contents))


def gansketching_networks(size, layers, w_shift=False):
    # Its ops compile CUDA on import, but have a path for the CPU that needs none of it.
    with mock.patch("torch.utils.cpp_extension.load"):
        # The package's own __init__ imports much that the networks do not need.
        sys.modules["networks"] = types.ModuleType("networks")
        sys.modules["networks"].__path__ = [str(Path("training/networks").resolve())]
        from networks import stylegan2

    return stylegan2.Generator(size, 12, layers, w_shift=w_shift), stylegan2.Discriminator(size)


def gansketching_draw(generator, discriminator, path):
    z = torch.randn(4, 12)
    images = generator([z], randomize_noise=False)[0]
    torch.save([z, images, discriminator(images)], path)


def gansketching_save(folder):
    for name, w_shift in (("plain", False), ("shifted", True)):
        networks = [disturbed(network) for network in gansketching_networks(16, 3, w_shift)]
        for network, kind in zip(networks, "GD", strict=True):
            torch.save(network.state_dict(), folder / f"{name}-{kind}.pth")
        gansketching_draw(*networks, folder / f"{name}.seen")


def gansketching_load(folder):
    networks = gansketching_networks(16, 2)
    for network, kind in zip(networks, "GD", strict=True):
        network.load_state_dict(torch.load(folder / f"{kind}.pth"))
    gansketching_draw(*networks, folder / "loaded.seen")


if __name__ == "__main__":
    globals()[sys.argv[1]](Path(sys.argv[2]))
