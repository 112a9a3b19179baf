"""The options of ``train``."""

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from distsec.core.errors import InputError, OptionError
from distsec.core.option_types import ANY_CASE, COLUMNS, RAY, Count, Names, Net, Seed
from distsec.core.options import Accepts, Help
from distsec.core.spelling import spell
from distsec.io.options import FLOW_INPUT, FlowInputs
from distsec.learning.options import LearningOptions, Track

_PRIVACY = "Privacy"
_TRAINING = "Training"
_PAPER_PRESET = {
    "epochs": 120,
    "batch_size": 128,
    "learning_rate": 5e-4,
    "dropout": 0.5,
    "test_share": 0.3,
}


class TrainOptions(LearningOptions):
    """What to train, and under which budget. A private run treats every option as public."""

    data: Annotated[
        FlowInputs, FLOW_INPUT, Help("Files or folders of flows, or one .npz file of images.")
    ]
    net: Annotated[Net, ANY_CASE, Help("The network to train.")] = "dp-alexnet"
    test_share: Annotated[
        float, Field(gt=0, le=0.8), Help("The share of the rows to hold out for testing.", "SHARE")
    ] = 0.2
    seed: Annotated[
        Seed, Help("The seed of the split and the first weights. Noise is never seeded.", "S")
    ] = 0
    numeric: Annotated[
        Names, Help("Read this column as numbers, and refuse any word in it.", "COL", COLUMNS)
    ] = []
    pixel_max: Annotated[
        Annotated[float, Field(gt=0)] | None,
        Help("The value of a white pixel.", "M", COLUMNS, "255 for whole numbers, and else 1"),
    ] = None
    epsilon: Annotated[
        float, Field(ge=0.01, le=100), Help("The privacy budget of the whole run.", "E", _PRIVACY)
    ] = 3.0
    delta: Annotated[
        Annotated[float, Field(ge=1e-10, le=1e-3)] | None,
        Help("The delta of the guarantee.", "D", _PRIVACY, "1e-5, and less above 10,000 rows"),
    ] = None
    classes: Annotated[
        Names,
        Accepts("str | Sequence[str | int]"),
        Help("The public list of classes.", "A,B,...", _PRIVACY, "built in for known formats"),
    ] = []
    rows: Annotated[
        Annotated[int, Field(ge=1, le=10**12)] | None,
        Help("A public count of the data's rows.", "N", _PRIVACY, "a noisy count"),
    ] = None
    clip: Annotated[
        float,
        Field(ge=1e-4, le=1e4),
        Help("The bound on the norm of each row's gradient.", "C", _PRIVACY),
    ] = 1.0
    no_privacy: Annotated[
        bool, Help("Train without noise, and give no guarantee.", group=_PRIVACY)
    ] = False
    preset: Annotated[
        Literal["paper"] | None,
        Help("Start from the hyperparameters of the DP-AlexNet paper.", group=_TRAINING),
    ] = None
    epochs: Annotated[
        Annotated[float, Field(gt=0, le=1e6)] | None,
        Help("The number of passes over the rows.", "N", _TRAINING, "20, and fewer for large data"),
    ] = None
    batch_size: Annotated[
        Count | None,
        Help(
            "The expected number of rows in a step, over all workers.",
            "N",
            _TRAINING,
            "chosen from the number of rows",
        ),
    ] = None
    learning_rate: Annotated[
        Annotated[float, Field(gt=0, le=1)] | None,
        Help("The learning rate of the first step.", "R", _TRAINING, "chosen for the network"),
    ] = None
    dropout: Annotated[
        float,
        Field(ge=0, le=0.9),
        Help("The dropout probability of the dense layers.", "P", _TRAINING),
    ] = 0.1
    workers: Annotated[
        Count | None,
        Help("The number of training workers.", "N", RAY, "as many as are free and useful"),
    ] = None
    cpus_per_worker: Annotated[Count, Help("The number of CPUs for each worker.", "N", RAY)] = 1
    gpu: Annotated[bool, Help("Give each worker a GPU.", group=RAY)] = False

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, given: dict[str, Any]) -> dict[str, Any]:
        return _PAPER_PRESET | given if given.get("preset") == "paper" else given

    track: Track = None

    def check(self) -> None:
        """Refuse privacy options without privacy, and host context with it."""
        super().check()
        no_privacy = spell("no_privacy", True)
        for name in ("epsilon", "delta", "rows", "clip"):
            if self.no_privacy and name in self.model_fields_set:
                raise InputError(f"Pass {spell(name)} or {no_privacy}, not both.")
        if self.context and self.is_private:
            raise OptionError(
                "context",
                "would void the guarantee: one flow would change many rows. Leave it out, or pass "
                f"{no_privacy}.",
            )

    @property
    def has_images(self) -> bool:
        """Whether the data is an ``.npz`` file."""
        from distsec.core.storage import Location  # PyArrow is slow to import.

        return any(Location.of(uri).suffix == ".npz" for uri in self.data_paths)

    def extras(self) -> list[str]:
        """Training needs torch."""
        return ["deep", "mlflow"] if self.track else ["deep"]

    @property
    def is_private(self) -> bool:
        """Whether the run gives a privacy guarantee."""
        return not self.no_privacy
