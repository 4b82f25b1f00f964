"""SigLIP's features of pictures and of words. No method uses this network."""

from functools import cache
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from torch_utils_ext.ops import fastest_dtype

_NAME = "google/siglip-base-patch16-224"
# Half the time of the network's own 224 px, and enough to tell what a face shows.
SIZE_PX = 160
_PATCH_PX, _REGIONS = 16, 3


@cache
def _model() -> Any:
    # Imported late: only the face tasks need the `bench` extra.
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    dtype = fastest_dtype(torch.device("cpu"))
    return transformers.SiglipModel.from_pretrained(_NAME, dtype=dtype).eval()


@torch.no_grad()
def of_pictures(pictures: Tensor) -> tuple[Tensor, Tensor]:
    """For [N, 3, SIZE_PX, SIZE_PX] in [-1, 1]: the embeddings, of unit length, and the mean token
    of each of nine regions, end to end. The embeddings hardly tell left from right."""
    embeddings, regions = [], []
    for part in pictures.split(16):
        read = _model().vision_model(part.to(_model().dtype), interpolate_pos_encoding=True)
        grid = read.last_hidden_state.float().mT.unflatten(2, (SIZE_PX // _PATCH_PX, -1))
        embeddings.append(F.normalize(read.pooler_output.float()))
        regions.append(F.adaptive_avg_pool2d(grid, _REGIONS).flatten(1))
    return torch.cat(embeddings), torch.cat(regions)


@torch.no_grad()
def of_words(phrases: list[str]) -> Tensor:
    """[N, 768], scaled so that a product with a picture's embedding is a logit."""
    from transformers import AutoTokenizer

    model, tokenizer = _model(), AutoTokenizer.from_pretrained(_NAME)
    tokens = tokenizer(phrases, padding="max_length", max_length=64, return_tensors="pt")
    embeddings = F.normalize(model.text_model(tokens.input_ids).pooler_output.float())
    return embeddings * model.logit_scale.float().exp()
