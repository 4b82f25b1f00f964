"""Photo-to-sketch extractors: frozen, differentiable networks that draw a photo in lines."""

from sketch_plugin.extractors.base import Extractor, ExtractorSpec
from sketch_plugin.extractors.loading import load_extractor

__all__ = ["Extractor", "ExtractorSpec", "load_extractor"]
