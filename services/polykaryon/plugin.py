"""All that a plugin may import. The built-in stages are written against the same names."""

from polykaryon.arrays import Array, Labels, Pixels
from polykaryon.errors import PolykaryonError
from polykaryon.geometry import Box
from polykaryon.inference.model import Model
from polykaryon.runtime.blocks import Block
from polykaryon.runtime.context import BlockOutput, SlideContext
from polykaryon.runtime.stage import Stage
from polykaryon.store import catalog
from polykaryon.store.layers import Document, Layer, Mask, Metric, Picture, Table
from polykaryon.store.rasters import StoredRaster

__all__ = [
    "Array",
    "Block",
    "BlockOutput",
    "Box",
    "Document",
    "Labels",
    "Layer",
    "Mask",
    "Metric",
    "Model",
    "Picture",
    "Pixels",
    "PolykaryonError",
    "SlideContext",
    "Stage",
    "StoredRaster",
    "Table",
    "catalog",
]
