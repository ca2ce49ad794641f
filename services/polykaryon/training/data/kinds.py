"""What a label can say, and the names that users give it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum, auto

from polykaryon.errors import RecipeError
from polykaryon.sheets import name_key


class Kind(IntEnum):
    UNSURE = 0
    OTHER = auto()
    """Not what the model looks for."""
    NUCLEUS = auto()
    BENIGN = auto()
    CARCINOMA = auto()
    EPITHELIUM = auto()
    """Benign or malignant."""
    NOT_TUMOR = auto()
    """Epithelium or not."""
    MULTINUCLEATED = auto()
    """Of either of the next two kinds."""
    TUMOR_GIANT_CELL = auto()
    OSTEOCLAST_LIKE = auto()
    LOOKALIKE = auto()
    REGION = auto()
    """An area that was searched whole. The next two also hold it out from training."""
    VALIDATION_REGION = auto()
    TEST_REGION = auto()


GIANT_CELLS = (Kind.MULTINUCLEATED, Kind.TUMOR_GIANT_CELL, Kind.OSTEOCLAST_LIKE)
REGIONS = (Kind.REGION, Kind.VALIDATION_REGION, Kind.TEST_REGION)

# After our own name come QuPath's and other common ones.
_COMMON = {
    Kind.UNSURE: ("unsure", "ignore"),
    Kind.REGION: ("region",),
    Kind.VALIDATION_REGION: ("validation region",),
    Kind.TEST_REGION: ("test region",),
}
_NUCLEI = {Kind.NUCLEUS: ("nucleus", "nuclei", ""), Kind.OTHER: ("other",)}
_TISSUE = {
    Kind.BENIGN: ("benign",),
    Kind.CARCINOMA: ("carcinoma", "tumor", "tumour"),
    Kind.EPITHELIUM: ("epithelium",),
    Kind.NOT_TUMOR: ("not tumor", "not tumour"),
    Kind.OTHER: ("other", "stroma", "immune cells", "necrosis"),
}
_CELLS = {
    Kind.MULTINUCLEATED: ("multinucleated", "mn", "positive", ""),
    Kind.TUMOR_GIANT_CELL: ("tumor", "tumour"),
    Kind.OSTEOCLAST_LIKE: ("osteoclast-like",),
    Kind.LOOKALIKE: ("lookalike", "negative"),
    Kind.OTHER: ("other",),
}


@dataclass(frozen=True)
class Vocabulary:
    names: Mapping[Kind, Sequence[str]]
    marked: Kind | None
    """What the pixels of a plain two-valued mask are, if that is clear."""
    unmarked: Kind
    """What lies around them, and what is left over in a searched region."""
    largest_um2: float = 0
    """Of one object, for a model that finds objects."""

    def kind(self, name: str, renamed: Mapping[str, str], where: str) -> Kind:
        """Raises RecipeError. `renamed` is a data set's `classes`."""
        ours = next((new for old, new in renamed.items() if name_key(old) == name_key(name)), name)
        for kind, names in self.names.items():
            if name_key(ours) in map(name_key, names):
                return kind
        known = ", ".join(names[0] for names in self.names.values())
        problem = f"the class {ours[:60]!r} is unknown" if ours else "it has no class"
        raise RecipeError(f"{where}: {problem}; use one of {known}, or map it to one in `classes`")


def vocabulary(models: Sequence[str]) -> Vocabulary:
    match models:
        case ["nuclei"]:
            return Vocabulary(_NUCLEI | _COMMON, Kind.NUCLEUS, Kind.OTHER, largest_um2=3000)
        case ["multinucleated"]:
            return Vocabulary(_CELLS | _COMMON, Kind.MULTINUCLEATED, Kind.OTHER, largest_um2=40_000)
        case ["epithelium"]:
            return Vocabulary(_TISSUE | _COMMON, Kind.EPITHELIUM, Kind.OTHER)
        case ["tumor"]:
            return Vocabulary(_TISSUE | _COMMON, Kind.CARCINOMA, Kind.NOT_TUMOR)
    return Vocabulary(_TISSUE | _COMMON, None, Kind.OTHER)
