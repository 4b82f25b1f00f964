"""Run in a real checkout, with the plugin out of reach: makes and reads pickles with stock code.

Valid Python 3.7, so that it can also try the host's own old stack.
"""

import pickle
import sys
from pathlib import Path

sys.path.insert(0, str(Path.cwd()))
sys.modules["sketch_plugin"] = sys.modules["torch_utils_ext"] = None

import legacy
import torch
from training import networks

VARIANTS = {
    f"{architecture}-{c_dim}": (architecture, c_dim)
    for architecture in ("orig", "skip", "resnet")
    for c_dim in (0, 3)
}


def make(folder):
    for name, (architecture, c_dim) in VARIANTS.items():
        shape = {"channel_base": 200, "channel_max": 16, "architecture": architecture}
        mapping, head = {"num_layers": 2}, {}
        if c_dim:
            shape.update(conv_clamp=1.5, num_fp16_res=1)
            mapping.update(lr_multiplier=0.1, embed_features=5, layer_features=7)
            head.update(mbstd_group_size=2, mbstd_num_channels=2)
        frozen = {"freeze_layers": c_dim}
        contents = {
            "G": networks.Generator(8, c_dim, 12, 32, 3, mapping, shape),
            "G_ema": networks.Generator(8, c_dim, 12, 32, 3, mapping, shape),
            "D": networks.Discriminator(
                c_dim, 32, 3, block_kwargs=frozen, epilogue_kwargs=head, **shape
            ),
        }
        for network in contents.values():
            for tensor in network.eval().requires_grad_(False).state_dict().values():
                tensor += torch.randn_like(tensor) * (0.01 if tensor.shape == (4, 4) else 0.2)
        (folder / f"{name}.pkl").write_bytes(pickle.dumps(contents))


def evaluate(folder):
    """Leaves the inputs and outputs of each pickle's networks beside it."""
    for path in folder.glob("*.pkl"):
        with path.open("rb") as file:
            contents = legacy.load_network_pkl(file)
        generator = contents["G_ema"]
        z, c = torch.randn(4, generator.z_dim).double(), torch.randn(4, generator.c_dim)
        images = generator(z, c, truncation_psi=0.7, noise_mode="const", force_fp32=True)
        logits = contents["D"](images, c, force_fp32=True)
        torch.save([z, c, images, logits, generator.state_dict()], path.with_suffix(".pt"))


if __name__ == "__main__":
    for action in sys.argv[2:]:
        globals()[action](Path(sys.argv[1]))
