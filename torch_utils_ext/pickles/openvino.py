"""MobileStyleGAN from its author's wheel, `random-face`, which holds it as two OpenVINO graphs.

A graph's XML gives each constant's place in a file of raw numbers, so nothing need be run.
"""

import zipfile
from collections import defaultdict
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
import torch
from torch import Tensor

from torch_utils_ext.networks import Generator
from torch_utils_ext.pickles.architecture import Settings
from torch_utils_ext.pickles.errors import DAMAGED, PickleError, failing_as
from torch_utils_ext.pickles.limits import MAX_GRAPH_BYTES, MAX_NETWORK_VALUES, check_limit, listed
from torch_utils_ext.pickles.mobile import as_dense, assembled, conv_names

WHEEL = "random-face 2021.7.21.1"
_MAPPING, _SYNTHESIS = "random_face/data/MappingNetwork", "random_face/data/SynthesisNetwork"
# Trained weights shrink by a tenth when packed, and a graph names only small constants twice.
_MOST_EXPANSION = 4


def holds_model(archive: zipfile.ZipFile) -> bool:
    return f"{_SYNTHESIS}.xml" in archive.namelist()


def read_generator(archive: zipfile.ZipFile, file_bytes: int) -> Generator:
    most_bytes = min(_MOST_EXPANSION * file_bytes, 4 * MAX_NETWORK_VALUES)
    with failing_as(f"is a wheel whose graphs are not those of {WHEEL} ({{error!r:.200}})"):
        mapping, synthesis = (_Graph(archive, stem, most_bytes) for stem in (_MAPPING, _SYNTHESIS))
        return assembled(_mapping(mapping) | _styles(synthesis) | _convolutions(synthesis))


def _unpacked(archive: zipfile.ZipFile, name: str, most_bytes: int) -> bytes:
    member = archive.getinfo(name)
    check_limit(member.file_size, most_bytes, f"bytes in {name}")
    # Only these unpack a piece at a time, and so can be held to the size that they claim.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise PickleError("is a wheel that was packed again: download it afresh")
    with failing_as(DAMAGED), archive.open(member) as file:
        return file.read(member.file_size)


class _Graph:
    """Its `layers` are in an order in which they can run."""

    def __init__(self, archive: zipfile.ZipFile, stem: str, most_bytes: int) -> None:
        text = _unpacked(archive, f"{stem}.xml", MAX_GRAPH_BYTES).decode()
        if "<!DOCTYPE" in text:
            raise ValueError("its XML may define entities, which can unfold without end")
        root = ElementTree.fromstring(text)
        self._numbers = _unpacked(archive, f"{stem}.bin", most_bytes)
        self._unclaimed_bytes = most_bytes
        self.layers = listed(root.iter("layer"))
        by_id = {layer.get("id"): layer for layer in self.layers}
        self._inputs: dict[Element, list[Element]] = defaultdict(list)
        self._outputs: dict[Element, list[Element]] = defaultdict(list)
        for edge in listed(root.iter("edge")):
            source, target = by_id[edge.get("from-layer")], by_id[edge.get("to-layer")]
            self._inputs[target].append(source)
            self._outputs[source].append(target)

    def all(self, kind: str) -> list[Element]:
        return [layer for layer in self.layers if layer.get("type") == kind]

    def after(self, layer: Element, *kinds: str) -> Element:
        """Follows its output through one layer of each kind."""
        for kind in kinds:
            layer = _only(self._outputs[layer], kind)
        return layer

    def before(self, layer: Element, kind: str) -> Element:
        return _only(self._inputs[layer], kind)

    def _floats(self, layer: Element) -> list[Element]:
        constants = (each for each in self._inputs[layer] if each.get("type") == "Const")
        return [each for each in constants if each.find("data[@element_type='f32']") is not None]

    def has_constant(self, layer: Element) -> bool:
        return bool(self._floats(layer))

    def constant(self, layer: Element) -> Tensor:
        """Its one constant input of floats."""
        (data,) = _only(self._floats(layer), "Const").findall("data")
        offset, size = int(data.attrib["offset"]), int(data.attrib["size"])
        if not 0 <= size <= self._unclaimed_bytes:
            raise ValueError("it claims more numbers than it holds")
        self._unclaimed_bytes -= size
        values = np.frombuffer(self._numbers, "<f4", size // 4, offset).astype(np.float32)
        return torch.from_numpy(values).view([*map(int, data.attrib["shape"].split(","))])


def _only(layers: list[Element], kind: str) -> Element:
    found = [layer for layer in layers if layer.get("type") == kind]
    if len(found) != 1:
        raise ValueError(f"{len(found)} {kind} layers where there should be one")
    return found[0]


def _mapping(graph: _Graph) -> dict[str, Tensor]:
    weights: dict[str, Tensor] = {}
    for index, product in enumerate(graph.all("MatMul")):
        bias = graph.constant(graph.before(graph.after(product, "Add"), "Reshape"))
        name = f"mapping.fc{index}"
        weights |= as_dense(name, graph.constant(product), bias, Settings.lr_multiplier)
    return weights


def _conv_names(graph: _Graph) -> list[str]:
    return list(conv_names(len(graph.all("GroupConvolution")) // 2))


def _styles(graph: _Graph) -> dict[str, Tensor]:
    """They are worked out first, in any order, so each is known by where it is applied."""
    applied: dict[Element, tuple[Tensor, Tensor]] = {}
    for product in graph.all("MatMul"):
        add = graph.after(product, "Add")
        use, gain = graph.after(add, "Reshape", "Multiply"), 1.0
        if graph.has_constant(use):
            use, gain = graph.after(use, "Multiply"), graph.constant(use).item()
        applied[use] = graph.constant(product) * gain, graph.constant(add) * gain
    names = []
    for conv in [*_conv_names(graph), "synthesis.torgb"]:
        if conv.endswith("conv0"):
            names.append(conv.replace("conv0", "up"))
        names.append(f"{conv}.affine")
    weights: dict[str, Tensor] = {}
    for name, use in zip(names, filter(applied.__contains__, graph.layers), strict=True):
        weights |= as_dense(name, *applied[use])
    return weights


def _convolutions(graph: _Graph) -> dict[str, Tensor]:
    *convs, head = graph.all("Convolution")
    start = _only(list(filter(graph.has_constant, graph.all("Broadcast"))), "Broadcast")
    weights = {
        "synthesis.b4.const": graph.constant(start).squeeze(0),
        "synthesis.torgb.weight": graph.constant(head),
        "synthesis.torgb.bias": graph.constant(graph.after(head, "Add")).flatten(),
    }
    for name, conv in zip(_conv_names(graph), convs, strict=True):
        if conv is not convs[0]:
            depthwise = graph.constant(graph.before(conv, "GroupConvolution"))
            weights[f"{name}.depthwise"] = depthwise.squeeze(1)
        # The graph has the noise times its strength. Fresh noise needs the two apart.
        noise = graph.constant(graph.after(conv, "Add")).squeeze((0, 1))
        strength = noise.square().mean().sqrt()
        weights[f"{name}.noise_strength"] = strength
        weights[f"{name}.noise_const"] = noise / strength if strength else noise
        weights[f"{name}.weight"] = graph.constant(conv)
        weights[f"{name}.bias"] = graph.constant(graph.after(conv, "Add", "Add")).flatten()
    return weights
