"""A MobileStyleGAN in the two layouts that its author publishes."""

import io
import zipfile
from xml.etree import ElementTree

import torch

STEM = "random_face/data/{}Network"


class Graph:
    """Only the layers that lead to a weight are real. The rest stand as one, called Other."""

    def __init__(self):
        self.root, self.numbers = ElementTree.Element("net"), b""
        self.layers, self.edges = (
            ElementTree.SubElement(self.root, t) for t in ("layers", "edges")
        )

    def layer(self, kind, *inputs):
        sources = [self.constant(x) if isinstance(x, torch.Tensor) else x for x in inputs]
        name = str(len(self.layers))
        ElementTree.SubElement(self.layers, "layer", id=name, type=kind)
        for source in sources:
            ElementTree.SubElement(self.edges, "edge", {"from-layer": source, "to-layer": name})
        return name

    def constant(self, values):
        name, data = self.layer("Const"), values.numpy().astype("<f4").tobytes()
        place = {"offset": str(len(self.numbers)), "size": str(len(data))}
        shape = ", ".join(map(str, values.shape))
        ElementTree.SubElement(self.layers[-1], "data", place, element_type="f32", shape=shape)
        self.numbers += data
        return name

    def files(self, network):
        stem = STEM.format(network)
        return {f"{stem}.xml": ElementTree.tostring(self.root), f"{stem}.bin": self.numbers}


def linear(dense, gain=1.0):
    return dense.weight * dense.weight_gain / gain, dense.bias * dense.bias_gain / gain


def blocks(synthesis):
    return [getattr(synthesis, f"b{size}") for size in synthesis.block_resolutions[1:]]


def mapping_graph(mapping):
    graph = Graph()
    x = graph.layer("Parameter")
    for weight, bias in map(linear, mapping.children()):
        x = graph.layer("MatMul", x, weight)
        x = graph.layer("Add", x, graph.layer("Reshape", bias, graph.layer("ShapeOf", x)))
    return graph


def synthesis_graph(synthesis):
    graph, styles = Graph(), {}
    w = graph.layer("Parameter")
    for name, dense in reversed(list(synthesis.named_modules())):
        if name.endswith(("affine", "up")):
            gain = 1.0 if name.endswith("up") else 0.25
            weight, bias = linear(dense, gain)
            style = graph.layer("Add", graph.layer("MatMul", w, weight), bias[None])
            styles[dense] = graph.layer("Reshape", style)
            if gain != 1:
                styles[dense] = graph.layer("Multiply", styles[dense], torch.full([1] * 4, gain))

    def conv(x, layer):
        x = graph.layer("Multiply", styles[layer.affine], x)
        if hasattr(layer, "depthwise"):
            x = graph.layer("GroupConvolution", x, layer.depthwise[:, None])
        x = graph.layer("Convolution", x, layer.weight)
        if layer is not synthesis.torgb:
            x = graph.layer("Add", x, layer.noise(1, "const"))
        return graph.layer("Other", graph.layer("Add", x, layer.bias[None, :, None, None]))

    x = conv(graph.layer("Broadcast", synthesis.b4.const[None]), synthesis.b4.conv1)
    for block in blocks(synthesis):
        x = graph.layer("Other", graph.layer("Multiply", x, styles[block.up]))
        x = conv(conv(x, block.conv0), block.conv1)
    conv(x, synthesis.torgb)
    return graph


def wheel_files(generator):
    return {
        "random_face-1.dist-info/WHEEL": b"Wheel-Version: 1.0",
        **mapping_graph(generator.mapping).files("Mapping"),
        **synthesis_graph(generator.synthesis).files("Synthesis"),
    }


def zipped(files, compression=zipfile.ZIP_DEFLATED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", compression) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return file.getvalue()


def random_checkpoint():
    """The state dict of a distillation with one block, beside a teacher and a loss network."""
    torch.manual_seed(0)
    shapes = {"student.input.input": (1, 8, 4, 4), "style_mean": (1, 5, 6)}
    shapes |= {"synthesis_net.input.input": (1, 8, 4, 4), "loss.m.final_linear.1.weight": (1, 8)}
    shapes |= {"mapping_net.layers.1.weight": (6, 6), "mapping_net.layers.1.bias": (6,)}
    block = "student.layers.0"
    for name, inputs, outputs, weights in (
        ("student.conv1", 8, 8, {"weight": (8, 8, 3, 3)}),
        (f"{block}.conv1", 2, 4, {"weight_dw": (2, 1, 3, 3), "weight_permute": (4, 2, 1, 1)}),
        (f"{block}.conv2", 4, 4, {"weight_dw": (4, 1, 3, 3), "weight_permute": (4, 4, 1, 1)}),
        (f"{block}.to_img", 4, 12, {"weight": (12, 4, 1, 1)}),
    ):
        weights |= {"modulation.weight": (inputs, 6), "modulation.bias": (inputs,)}
        weights |= {"style_inv": (1, 1, inputs, 1, 1)}
        shapes |= {f"{name}.conv.{leaf}": shape for leaf, shape in weights.items()}
        shapes |= {f"{name}.bias": (1, outputs, 1, 1), f"{name}.noise.weight": (1,)}
    shapes |= {f"{block}.up.modulation.weight": (8, 6), f"{block}.up.modulation.bias": (8,)}
    return {name: torch.randn(shape) for name, shape in shapes.items()}
