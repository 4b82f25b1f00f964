"""MobileStyleGAN from its author's wheel, `random-face`, which holds it as two OpenVINO graphs.

A graph's XML gives each constant's place in a file of raw numbers, so nothing need be run.
"""

import zipfile
from xml.etree import ElementTree

import numpy as np
import torch
from torch import Tensor

from torch_utils_ext.networks import ACTIVATIONS, Generator
from torch_utils_ext.pickles.architecture import Settings
from torch_utils_ext.pickles.building import build

_MAPPING, _SYNTHESIS = "random_face/data/MappingNetwork", "random_face/data/SynthesisNetwork"


class _Graph:
    def __init__(self, archive: zipfile.ZipFile, stem: str) -> None:
        root = ElementTree.fromstring(archive.read(f"{stem}.xml"))
        self._numbers = archive.read(f"{stem}.bin")
        self._layers = {layer.attrib["id"]: layer for layer in root.iter("layer")}
        self._edges = [(e.attrib["from-layer"], e.attrib["to-layer"]) for e in root.iter("edge")]

    def of_type(self, *types: str) -> list[str]:
        return [name for name, layer in self._layers.items() if layer.get("type") in types]

    def after(self, name: str) -> str:
        shapes = self.of_type("ShapeOf")
        (found,) = (to for source, to in self._edges if source == name and to not in shapes)
        return found

    def before(self, name: str) -> list[str]:
        return [source for source, to in self._edges if to == name]

    def constant(self, name: str) -> Tensor:
        """That layer's one constant input of floats."""
        inputs = (self._layers[source].find("data") for source in self.before(name))
        (data,) = (
            d.attrib
            for d in inputs
            if d is not None and "offset" in d.attrib and d.get("element_type") == "f32"
        )
        values = np.frombuffer(self._numbers, "<f4", int(data["size"]) // 4, int(data["offset"]))
        return torch.tensor(values).view([int(side) for side in data["shape"].split(",")])


def holds_model(archive: zipfile.ZipFile) -> bool:
    return f"{_SYNTHESIS}.xml" in archive.namelist()


def read_generator(archive: zipfile.ZipFile) -> Generator:
    weights = {"mapping.w_avg": torch.zeros(512)}
    graph, rate = _Graph(archive, _MAPPING), Settings.lr_multiplier
    for index, product in enumerate(graph.of_type("MatMul")):
        weight = graph.constant(product)
        (bias,) = set(graph.before(graph.after(product))) - {product}
        weights[f"mapping.fc{index}.weight"] = weight * weight.shape[1] ** 0.5 / rate
        weights[f"mapping.fc{index}.bias"] = graph.constant(bias) / rate

    graph = _Graph(archive, _SYNTHESIS)
    styles, products = [], graph.of_type("MatMul")[::-1]
    for product in products:
        add = graph.after(product)
        scaled = graph.after(graph.after(add))
        gain = (
            graph.constant(scaled).item()
            if any(s in graph.of_type("Const") for s in graph.before(scaled))
            else 1
        )
        weight = graph.constant(product)
        styles.append(
            (weight * gain * weight.shape[1] ** 0.5, graph.constant(add).flatten() * gain)
        )

    def style(name: str) -> None:
        weights[f"{name}.weight"], weights[f"{name}.bias"] = styles.pop(0)

    (const,) = (
        n
        for n in graph.of_type("Broadcast")
        if graph.after(n) in graph.of_type("Tile")
        and any(
            graph._layers[s].find("data").get("element_type") == "f32"
            for s in graph.before(n)
            if s in graph.of_type("Const")
        )
    )
    weights["synthesis.b4.const"] = graph.constant(const)[0]
    *convs, last = graph.of_type("Convolution")
    for index, conv in enumerate(convs):
        level, second = divmod(index + 1, 2)
        block = f"synthesis.b{4 << level}"
        name = f"{block}.conv{second}"
        if not second:
            style(f"{block}.up")
        style(f"{name}.affine")
        if index:
            (depthwise,) = set(graph.before(conv)) & set(graph.of_type("GroupConvolution"))
            weights[f"{name}.depthwise"] = graph.constant(depthwise).squeeze(1)
        noise = graph.constant(graph.after(conv))[0, 0]
        strength = noise.square().mean().sqrt()
        weights[f"{name}.weight"] = graph.constant(conv)
        weights[f"{name}.noise_strength"] = strength
        weights[f"{name}.noise_const"] = noise / strength
        weights[f"{name}.bias"] = graph.constant(graph.after(graph.after(conv))).flatten()
    style("synthesis.torgb.affine")
    weights["synthesis.torgb.weight"] = graph.constant(last)
    weights["synthesis.torgb.bias"] = graph.constant(graph.after(last)).flatten()
    generator = build(Generator, weights, Settings())
    z = torch.randn(4096, generator.z_dim, generator=torch.Generator().manual_seed(0))
    generator.mapping.w_avg.copy_(generator.mapping.w(z, None).mean(0))
    return generator
