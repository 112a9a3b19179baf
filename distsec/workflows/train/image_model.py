"""A network that classifies images."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Self

import pyarrow as pa
from pydantic import Field

from distsec.deep.grid import image_grids
from distsec.errors import InputError
from distsec.extras import require_deep
from distsec.models.folder import Manifest, Stored, write_model
from distsec.storage import Location
from distsec.tables.images import as_images, check_range

if TYPE_CHECKING:
    from distsec.deep.classifier import Network


class _Pixels(Stored):
    pixel_max: Annotated[float, Field(gt=0)]


@dataclass(frozen=True)
class ImageModel:
    manifest: Manifest
    network: "Network"
    pixel_max: float

    @property
    def classes(self) -> list[str]:
        return self.manifest.classes

    def predict(self, images: object) -> pa.Table:
        """``prediction`` and each ``p_<class>`` for an array of images, scaled as in training."""
        pixels, shape = as_images(images, "The array"), self.network.architecture.shape
        if pixels.shape[1:] != shape:
            raise InputError(
                f"The model takes images whose height, width and channels are {shape}, not "
                f"{pixels.shape[1:]}."
            )
        check_range(pixels, self.pixel_max, "The array", "Scale them as in training.")
        return self.network.score(image_grids(pixels, self.pixel_max)).to_table(self.classes)

    def save(self, folder: Location) -> None:
        pixels = _Pixels(pixel_max=self.pixel_max).model_dump_json().encode()
        write_model(folder, self.manifest, {**self.network.to_files(), "pixels.json": pixels})

    @classmethod
    def from_files(cls, manifest: Manifest, files: Mapping[str, bytes]) -> Self:
        require_deep("This model")
        from distsec.deep.classifier import Network

        network = Network.from_files(files, len(manifest.classes))
        return cls(manifest, network, _Pixels.model_validate_json(files["pixels.json"]).pixel_max)
