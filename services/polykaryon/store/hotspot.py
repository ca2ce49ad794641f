"""Where the hotspot's ten fields lie, for a viewer."""

import pyarrow as pa

from polykaryon.store.layers import Table

HOTSPOT_FIELDS = Table(
    "hotspot_fields",
    pa.schema(
        [
            *((name, pa.float64()) for name in ("x", "y", "side_um", "angle_degrees")),
            ("multinucleated", pa.int32()),
        ]
    ),
)
"""Squares, by their centres in level-0 pixels. It has no rows where the count is zero or unknown."""
