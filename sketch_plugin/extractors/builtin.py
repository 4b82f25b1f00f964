"""The extractors that come with the plugin, and where their authors publish the weights."""

from typing import NoReturn

from sketch_plugin.errors import UserError
from sketch_plugin.extractors.base import ExtractorSpec
from sketch_plugin.extractors.contour import Contour
from sketch_plugin.extractors.resnets import InformativeDrawings, PhotoSketch
from sketch_plugin.extractors.teed import Teed


def _published(
    name: str, network: type[PhotoSketch | InformativeDrawings | Teed], where: str
) -> ExtractorSpec:
    def ask_for_file() -> NoReturn:
        raise UserError(f"needs its authors' weights; get {where} and pass that file's path")

    return ExtractorSpec(name, ask_for_file, network, network.signature_keys)


BUILTIN_SPECS = (
    ExtractorSpec("contour", Contour),
    _published(
        "photosketch",
        PhotoSketch,
        "photosketch.pth from https://www.cs.cmu.edu/~gansketching/files/pretrained_models.zip",
    ),
    _published(
        "informative-drawings",
        InformativeDrawings,
        "a netG_A_latest.pth from the model.zip linked at "
        "https://github.com/carolineec/informative-drawings",
    ),
    _published("teed", Teed, "checkpoints/BIPED/7/7_model.pth from https://github.com/xavysp/TEED"),
)
