"""A matcher such as another package might offer. It learns in no time."""

import torch
import torch.nn.functional as F

from sketch_plugin.matching.protocol import Description, Matcher, Query
from sketch_plugin.pictures import to_signed
from sketch_plugin.sketches import render

SIDE = 4


class Thumbnails(Matcher):
    """Likes pictures that are bright where a sketch has ink."""

    def learn(self, examples):
        description = self.describe(to_signed(examples.pictures))
        self.state = {"mean": description.patches.mean(0)}
        return description

    def describe(self, pictures):
        grey = F.adaptive_avg_pool2d(pictures.cpu().clamp(-1, 1).mean(1), SIDE).flatten(1)
        return Description(grey[..., None], grey.mean(1, keepdim=True))

    def embed(self, description):
        return (description.patches - self.state["mean"]).flatten(1)

    def query(self, drawings):
        ink = 1 - torch.from_numpy(render(drawings, 32, 2)) / 255
        directions = F.normalize(F.adaptive_avg_pool2d(ink, SIDE).flatten(1))
        mirrored = torch.zeros(len(drawings), dtype=torch.bool)
        return Query(directions, mirrored, lambda points: points @ directions.T)
