"""Which blocks of an unfinished stage are done, and the rows that they found."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from polykaryon.geometry import Box
from polykaryon.store import files
from polykaryon.store.layers import Table

FOLDER = "unfinished"


@dataclass(frozen=True)
class Journal:
    """The block records of one pass over a slide. They hold only under the stage's fingerprint."""

    folder: Path
    fingerprint: str

    def is_done(self, block: Box) -> bool:
        record = self._path(block, "done")
        return record.exists() and record.read_text() == self.fingerprint

    def finish(self, block: Box, tables: Mapping[Table, pa.Table]) -> None:
        """Call this last: the record is what makes a block's pixels and rows count."""
        self.folder.mkdir(parents=True, exist_ok=True)
        for layer, rows in tables.items():
            with (
                self._path(block, layer.name).open("wb") as file,
                pa.ipc.new_stream(file, layer.schema) as writer,
            ):
                writer.write_table(rows)
        files.write_text(self._path(block, "done"), self.fingerprint)

    def rows(self, layer: Table, blocks: Iterable[Box]) -> Iterator[pa.Table]:
        for block in blocks:
            yield pa.ipc.open_stream(self._path(block, layer.name).read_bytes()).read_all()

    def _path(self, block: Box, kind: str) -> Path:
        return self.folder / f"{block.y}-{block.x}.{kind}"
