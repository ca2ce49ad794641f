"""The recipe: one TOML file that says what to train, on what data, and how. See docs/training.md."""

import re
from typing import Annotated, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from polykaryon.limits import COARSEST_MPP, FINEST_MPP


def _as_list(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


def _word(value: object) -> object:
    return value.strip().lower().replace("tumour", "tumor") if isinstance(value, str) else value


def _share_or_patterns(value: object) -> object:
    return [value] if isinstance(value, str) else value


_Several, _Word = BeforeValidator(_as_list), BeforeValidator(_word)
Share = Annotated[float, Field(ge=0, le=1)]
Mpp = Annotated[float, Field(ge=FINEST_MPP, le=COARSEST_MPP)]
Patients = Annotated[Share | tuple[str, ...], BeforeValidator(_share_or_patterns)]
ModelName = Annotated[Literal["nuclei", "epithelium", "tumor", "multinucleated"], _Word]
_Levels = Field(min_length=1, max_length=6)

_NETWORK_KEYS = {
    "lean": ("widths", "depths", "neck", "decoder", "subpixels"),
    "resnet18": ("depths", "neck", "decoder", "subpixels"),
    "pix2pix": ("widths",),
    "vgg19": ("widths",),
}


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class DataSet(_Table):
    name: str = "own data"
    credit: str = ""
    licence: str = "not stated"
    images: Annotated[tuple[str, ...], _Several]
    exclude: Annotated[tuple[str, ...], _Several] = ()
    mpp: Annotated[tuple[Mpp, ...], _Several, Field(max_length=2)] = ()
    masks: str | None = None
    annotations: Annotated[tuple[str, ...], _Several] = ()
    columns: tuple[Literal["x", "y", "class"], ...] = ()
    classes: dict[str, str] = {}
    unlabelled: str | None = None
    patient: re.Pattern[str] = re.compile(".+")
    validation: Patients = 0.1
    test: Patients = 0.2
    share: NonNegativeFloat = 1
    close_holes_um2: NonNegativeFloat = 0
    white_balance: bool = False

    @model_validator(mode="after")
    def _has_labels(self) -> Self:
        if not (self.masks or self.annotations or self.unlabelled):
            raise ValueError("it needs masks, annotations or unlabelled")
        if self.masks and "{stem}" not in self.masks:
            raise ValueError("masks must hold {stem}, which stands for each image's name")
        if self.columns and not {"x", "y"} <= set(self.columns):
            raise ValueError("columns must name x and y")
        return self


class Architecture(_Table):
    kind: Annotated[Literal["lean", "resnet18", "pix2pix", "vgg19"], _Word]
    widths: Annotated[tuple[Annotated[int, Field(ge=4, le=1024)], ...], _Levels] = (16, 48, 64, 96)
    depths: Annotated[tuple[Annotated[int, Field(ge=0, le=4)], ...], _Levels] = (0, 1, 2, 2)
    neck: Annotated[int, Field(ge=0, le=1024)] = 0
    decoder: tuple[Annotated[int, Field(ge=0, le=4)], ...] = ()
    subpixels: Literal[1, 2, 4] = 1

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.kind == "lean" and len(self.widths) != len(self.depths):
            raise ValueError("widths and depths must be equally long")
        if self.kind == "resnet18" and (len(self.depths) > 4 or not set(self.depths) <= {1, 2}):
            raise ValueError("a resnet18 has up to four depths, each 1 or 2")
        if len(self.decoder) >= len(self.depths) or self.subpixels > self._head_stride:
            raise ValueError("decoder and subpixels climb above the image's own resolution")
        return self

    @model_validator(mode="before")
    @classmethod
    def _has_only_its_keys(cls, given: object) -> object:
        keys = isinstance(given, dict) and _NETWORK_KEYS.get(str(_word(given.get("kind"))))
        if isinstance(given, dict) and keys and (stray := given.keys() - {"kind", *keys}):
            raise ValueError(f"a {given['kind']} network has no {min(stray)}")
        return given

    @property
    def stride(self) -> int:
        levels = {"pix2pix": len(self.widths), "vgg19": 5, "resnet18": len(self.depths) + 1}
        return 1 << levels.get(self.kind, len(self.depths))

    @property
    def output_stride(self) -> int:
        return self._head_stride // self.subpixels

    @property
    def _head_stride(self) -> int:
        return {"pix2pix": 1, "vgg19": self.stride}.get(self.kind, self.stride >> len(self.decoder))


class Augmentation(_Table):
    stain: Annotated[float, Field(ge=0, le=3)] = 1
    recolour: Share = 0
    blur: Share = 0.35
    jpeg: Share = 0.25
    scale: Annotated[float, Field(ge=1, le=2)] = 1.3


class Phase(_Table):
    steps: PositiveInt = 1000
    batch: Annotated[int, Field(ge=2, le=1024)] = 8
    side: Annotated[int, Field(ge=32, le=1024)] = 128
    learning_rate: Annotated[PositiveFloat, Field(le=1)] = 3e-4
    optimiser: Annotated[Literal["muon", "adam"], _Word] = "muon"
    patience: NonNegativeInt = 6
    mine: bool = False
    steadiness: NonNegativeFloat = 0
    adversarial: NonNegativeFloat = 0
    feature_matching: NonNegativeFloat = 0


class Plan(_Table):
    """How one network is trained. With nothing said, the repository's own is fine-tuned."""

    network: Architecture | None = None
    start_from: ModelName | None = None
    mpp: Mpp | None = None
    context_um: Annotated[float, Field(ge=0, le=512)] | None = None
    thresholds: dict[str, NonNegativeFloat] = {}
    augment: Augmentation = Augmentation()
    phase: Annotated[tuple[Phase, ...], _Several] = (Phase(),)

    @model_validator(mode="after")
    def _has_one_start(self) -> Self:
        if self.network and self.start_from:
            raise ValueError("give network or start_from, not both")
        return self


class Card(_Table):
    summary: str = ""
    limits: str = ""


class Recipe(Plan):
    format_version: Literal[1] = 1
    model: Annotated[tuple[ModelName, ...], _Several, Field(min_length=1)]
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    data: Annotated[tuple[DataSet, ...], _Several, Field(min_length=1)]
    candidates: Plan = Plan()
    composed: Annotated[int, Field(ge=0, le=50_000)] = 2000
    three_classes: bool = False
    allow_worse: bool = False
    card: Card = Card()

    @field_validator("model")
    @classmethod
    def _may_share_a_network(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if len(names) > 1 and sorted(names) != ["epithelium", "tumor"]:
            raise ValueError("only epithelium and tumor can be trained together")
        return names

    @field_validator("data")
    @classmethod
    def _are_told_apart(cls, data: tuple[DataSet, ...]) -> tuple[DataSet, ...]:
        if len({data_set.name for data_set in data}) < len(data):
            raise ValueError("each data set needs a name of its own")
        return data

    @model_validator(mode="after")
    def _uses_its_keys(self) -> Self:
        stray = self.model_fields_set & {"candidates", "composed", "three_classes"}
        if stray and self.model != ("multinucleated",):
            raise ValueError(f"{min(stray)} applies only to the model multinucleated")
        rest = {_word(data_set.unlabelled) for data_set in self.data} - {None, "other"}
        if rest and self.model[0] in ("nuclei", "multinucleated"):
            raise ValueError("for this model, unlabelled can only be other")
        return self
