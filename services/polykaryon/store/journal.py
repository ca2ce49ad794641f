"""Which blocks of an unfinished stage are done, and the rows that they found."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import pyarrow as pa

from polykaryon.geometry import Box
from polykaryon.store.folders import Folder
from polykaryon.store.layers import Table

FOLDER = "unfinished"


@dataclass(frozen=True)
class Journal:
    """The block records of one pass over a slide. Its folder is named for the stage's fingerprint."""

    folder: Folder

    def waiting(self, blocks: Iterable[Box]) -> list[Box]:
        present = self.folder.sizes()
        return [block for block in blocks if _name(block, "done") not in present]

    def is_done(self, block: Box) -> bool:
        return self.folder.exists(_name(block, "done"))

    def finish(self, block: Box, tables: Mapping[Table, pa.Table]) -> None:
        """Call this last: the record is what makes a block's pixels and rows count."""
        for layer, rows in tables.items():
            with (
                self.folder.writing(_name(block, layer.name)) as file,
                pa.ipc.new_stream(file, layer.schema) as writer,
            ):
                writer.write_table(rows)
        self.folder.write(_name(block, "done"), b"done")

    def rows(self, layer: Table, blocks: Iterable[Box]) -> Iterator[pa.Table]:
        for block in blocks:
            yield pa.ipc.open_stream(self.folder.read(_name(block, layer.name))).read_all()


def _name(block: Box, kind: str) -> str:
    return f"{block.y}-{block.x}.{kind}"
