"""The contract that every stage meets, built in or not."""

from abc import abstractmethod
from typing import Annotated, ClassVar

from pydantic import BaseModel, Field

from polykaryon.limits import BLOCK_SIDES_PX
from polykaryon.runtime.context import SlideContext
from polykaryon.store.cutoff import Threshold
from polykaryon.store.layers import Layer

BlockSide = Annotated[
    int, Field(ge=BLOCK_SIDES_PX[0], le=BLOCK_SIDES_PX[-1], multiple_of=BLOCK_SIDES_PX.step)
]


class Stage(BaseModel, frozen=True, extra="forbid"):
    """One step of an assay. It is named by its entry point in the group `polykaryon.stages`.

    Its fields are its settings. Changing one redoes the stage and those that read from it,
    unless the field has `exclude=True` because it only asks for an extra layer.
    """

    reads: ClassVar[tuple[Layer, ...]] = ()
    writes: ClassVar[tuple[Layer, ...]] = ()
    models: ClassVar[tuple[str, ...]] = ()
    revision: ClassVar[int] = 1
    """Raise it when a change to the code changes what the stage writes."""
    effort: ClassVar[float] = 1.0
    """Its rough share of a slide's time, in percent, for the estimate of time left."""

    block_px: BlockSide = 1024
    """The side of a block, at the resolution that the stage works in."""

    def extras(self) -> tuple[Layer, ...]:
        """Return the layers that these settings ask for, besides `writes`."""
        return ()

    def applied_cutoff(self) -> Threshold | None:
        """Return a cutoff among the settings, so that one for another method is refused before any work."""
        return None

    @abstractmethod
    def run(self, slide: SlideContext) -> None:
        """Write every layer. After an interruption it is called again, and finished blocks are skipped."""
