"""Between two models that were tuned from one source."""

import copy
from collections.abc import Iterator, Sequence
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from sketch_plugin.errors import UserError
from sketch_plugin.files import atomic_writer
from sketch_plugin.latents.inputs import Latents
from sketch_plugin.latents.outputs import draw, save_sheet
from sketch_plugin.models import blamed_on, load_generator, read_model, ready_generator
from sketch_plugin.sampling import refresh_w_avg
from torch_utils_ext.networks import ACTIVATIONS, Dense, Generator, Mapping
from torch_utils_ext.pickles import Snapshot

Pair = Sequence[str | Path]


def blend(
    networks: Pair,
    outdir: str | Path,
    seeds: Sequence[int] | None = None,
    *,
    mixes: Sequence[float] = (0, 0.25, 0.5, 0.75, 1),
    space: str = "w",
    trunc: float = 1.0,
    class_idx: int | None = None,
    projected_z: str | Path | None = None,
) -> Path:
    """Writes `blend-<space>.png`: a row for each seed, a column for each of the `mixes`.

    A mix is the second model's share. In "w" it blends what the two mappings make of a z; in
    "weights", the mappings themselves.
    """
    _check_request(networks, mixes, space)
    first, second = (ready_generator(network) for network in networks)
    _check_alike(first, second, networks, space)
    latents = Latents(first, seeds, class_idx, projected_z)

    def column(mix: float) -> Iterator[Tensor]:
        if space == "weights":
            return latents.ws(_in_weights(first, second, mix), trunc)
        ends = zip(latents.ws(first, trunc), latents.ws(second, trunc), strict=True)
        return (start.lerp(end, mix) for start, end in ends)

    rows = (torch.stack(ws, 1).flatten(0, 1) for ws in zip(*map(column, mixes), strict=True))
    title = f"In {space}: {', '.join(f'{mix:g}' for mix in mixes)}"
    path = Path(outdir) / f"blend-{space}.png"
    return save_sheet(draw(first, rows), [title], len(latents), len(mixes), path)


def save_blend(networks: Pair, outdir: str | Path, mix: float = 0.5, *, space: str = "w") -> Path:
    """Writes the model that `blend` pictures, as `network-blend-<space>-<mix>.pkl`.

    The discriminator is the first model's. An existing file is never replaced.
    """
    _check_request(networks, [mix], space)
    path = Path(outdir) / f"network-blend-{space}-{mix:g}.pkl"
    if path.exists():
        raise UserError(f"{path}: exists; remove it, or choose another --outdir")
    snapshot, second = read_model(networks[0]), load_generator(networks[1])
    with blamed_on(networks[0]):
        first = snapshot.generator()
    _check_alike(first, second, networks, space)
    _check_mappings_alike(first, second, networks)
    if space == "weights":
        snapshot = snapshot.updated(_in_weights(first, second, mix))
    else:
        first.mapping = _in_w(first.mapping, second.mapping, mix)
        fresh = Snapshot.of(first).contents
        snapshot = Snapshot({**snapshot.contents, "G": fresh["G"], "G_ema": fresh["G_ema"]})
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_writer(path) as file:
        snapshot.write(file)
    return path


def _check_request(networks: Pair, mixes: Sequence[float], space: str) -> None:
    if len(networks) != 2:
        raise UserError("A blend takes two models: give --network twice")
    if space not in ("w", "weights"):
        raise UserError(f"--space is w or weights, not {space!r}")
    if not 1 <= len(mixes) <= 100 or not all(0 <= mix <= 1 for mix in mixes):
        raise UserError("--mix takes up to 100 shares, each from 0 to 1")


def _check_alike(first: Generator, second: Generator, networks: Pair, space: str) -> None:
    ours, theirs = first.synthesis.state_dict(), second.synthesis.state_dict()
    for name in sorted(ours.keys() | theirs.keys()):
        if name not in ours or name not in theirs or not torch.equal(ours[name], theirs[name]):
            raise UserError(
                f"{networks[0]} and {networks[1]} differ in synthesis.{name}, so a w does not mean "
                "the same to both. Blend models tuned from one source with the synthesis frozen"
            )
    if space == "weights" or (first.z_dim, first.c_dim) != (second.z_dim, second.c_dim):
        _check_mappings_alike(first, second, networks)


def _check_mappings_alike(first: Generator, second: Generator, networks: Pair) -> None:
    layouts = [
        [(layer.weight.shape, layer.activation, layer.bias_gain) for layer in _layers(g.mapping)]
        for g in (first, second)
    ]
    if layouts[0] != layouts[1]:
        raise UserError(f"{networks[0]} and {networks[1]} have mappings of different shapes")


def _layers(mapping: Mapping) -> list[Dense]:
    return [layer for layer in mapping.children() if isinstance(layer, Dense)]


def _in_weights(first: Generator, second: Generator, mix: float) -> Generator:
    blended = copy.deepcopy(first, {id(first.synthesis): first.synthesis})
    for ours, theirs in zip(blended.mapping.parameters(), second.mapping.parameters(), strict=True):
        ours.lerp_(theirs, mix)
    refresh_w_avg(blended)
    return blended


def _in_w(first: Mapping, second: Mapping, mix: float) -> Mapping:
    """An ordinary mapping, twice as wide and two layers deeper, whose w is exactly the blend.

    The two run side by side. Every layer ends in f, a leaky ReLU, which the last two get round:
    one makes f(w) and f(-w) of the blended w, and from those, f's inverse at w is linear.
    """
    pairs = list(zip(_layers(first), _layers(second), strict=True))
    embeds = pairs.pop(0) if first.c_dim else ()
    slope, gain = ACTIVATIONS[pairs[0][0].activation]
    if not 0 < slope < 1 or any(len(ours.weight) != first.w_dim for ours, _ in pairs):
        raise UserError("Mappings of this kind can be saved only with --space weights")
    weights = [torch.block_diag(*(each.weight * each.weight_gain for each in p)) for p in pairs]
    biases = [torch.cat([each.bias * each.bias_gain for each in pair]) for pair in pairs]
    # Both read the one z, and each its own embedding of the label.
    ours, theirs = weights[0].chunk(2, 1)
    z = first.z_dim
    weights[0] = torch.cat([ours[:, :z] + theirs[:, :z], ours[:, z:], theirs[:, z:]], 1)
    signs = torch.tensor([[1 - mix, mix], [mix - 1, -mix]])
    inverse = torch.tensor([[1 / gain, -1 / (gain * slope)]]) @ torch.linalg.inv(
        gain * torch.tensor([[1, -slope], [-slope, 1]])
    )
    weights += [
        torch.kron(small.contiguous(), torch.eye(first.w_dim)) for small in (signs, inverse)
    ]
    biases += [torch.zeros(2 * first.w_dim), torch.zeros(first.w_dim)]
    if embeds:
        # Normalised for each class beforehand, so that normalising both together changes neither.
        tables = [F.normalize(embed(torch.eye(first.c_dim))) for embed in embeds]
        weights.insert(0, torch.cat(tables, 1).T)
        biases.insert(0, torch.zeros(len(weights[0])))
    with torch.random.fork_rng([]):
        shape = len(pairs) + 2, len(weights[0]), 2 * first.w_dim
        blended = Mapping(z, first.c_dim, first.w_dim, first.num_ws, *shape).requires_grad_(False)
    for layer, weight, bias in zip(_layers(blended), weights, biases, strict=True):
        layer.weight.copy_(weight / layer.weight_gain)
        layer.bias.copy_(bias / layer.bias_gain)
    blended.w_avg.copy_(first.w_avg.lerp(second.w_avg, mix))
    return blended
