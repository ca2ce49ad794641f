"""One slide's result folder."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from polykaryon.errors import StoreError
from polykaryon.store import files
from polykaryon.store.layers import Content, Document, Raster, Table
from polykaryon.store.rasters import StoredRaster, list_labels
from polykaryon.store.record import FORMAT_VERSION, RunRecord

_RECORD = "run.json"


class Result:
    """Reads and writes layers. One process writes at a time; its caller sees to that."""

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)

    @classmethod
    def create(cls, path: Path, record: RunRecord) -> "Result":
        """Make a result folder, which never exists without its record."""
        with files.replacing(path) as scratch:
            cls(scratch).save_record(record)
        return cls(path)

    def record(self) -> RunRecord:
        """Raises StoreError if this is no result, or one from a later release."""
        try:
            saved = json.loads((self.path / _RECORD).read_bytes())
            if saved["format_version"] > FORMAT_VERSION:
                raise StoreError(f"{self.path} was written by a later Polykaryon; upgrade to open it")
            return RunRecord.model_validate(saved)
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise StoreError(f"{self.path} is not a Polykaryon result") from error

    def save_record(self, record: RunRecord) -> None:
        files.write_text(self.path / _RECORD, record.model_dump_json(indent=2))

    def raster(self, layer: Raster) -> StoredRaster:
        return StoredRaster(self.path, layer)

    def table(self, layer: Table) -> pa.Table:
        with pq.ParquetFile(self.path / layer.path) as file:
            return file.read(use_threads=False)

    def parts(self, layer: Table) -> Iterator[pa.Table]:
        """Yield a table in the parts that it was written in, so that it is never all in memory."""
        with pq.ParquetFile(self.path / layer.path) as file:
            for group in range(file.num_row_groups):
                yield file.read_row_group(group, use_threads=False)

    def write_table(self, layer: Table, parts: Iterable[pa.Table]) -> None:
        with (
            files.replacing(self.path / layer.path) as scratch,
            pq.ParquetWriter(
                scratch, layer.schema, compression="zstd", use_dictionary=False, write_page_checksum=True
            ) as writer,
        ):
            for part in parts:
                if part.num_rows:
                    writer.write_table(part)

    def document(self, layer: Document[Content]) -> Content:
        return layer.content.model_validate_json((self.path / layer.path).read_bytes())

    def write_document(self, layer: Document[Content], content: Content) -> None:
        files.write_text(self.path / layer.path, content.model_dump_json(indent=2))

    def remove(self, layer_paths: Iterable[str]) -> None:
        """Delete layers. The paths come from a record, so none is trusted to stay inside."""
        for path in layer_paths:
            # The overview is the result's own root group.
            for part in [path] if path else ["zarr.json", "0"]:
                if self.path.resolve() in (self.path / part).resolve().parents:
                    files.remove(self.path / part)

    def tidy(self) -> None:
        """Delete what a killed run left half written, and list the masks that are there."""
        for path in list(self.path.rglob(f"*{files.PARTIAL}")):
            files.remove(path)
        list_labels(self.path)
