"""Slides that callers send, kept in a folder that the gateways, stages and workers share."""

import hashlib
import os
import re
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import BaseModel

from polykaryon.errors import LimitError, NotFoundError, RequestError, StateError, UnavailableError
from polykaryon.store import files
from polykaryon_api.v1.jobs_pb2 import Upload, WriteUploadRequest

KEPT_S = 24 * 3600
_HEX = "[0-9a-f]{64}"
_FACTS, _PART, _WHOLE = "upload.json", "part", "slide"


class _Facts(BaseModel, frozen=True):
    caller: str
    file_name: str
    size_bytes: int
    sha256: str


class Uploads:
    """An upload belongs to its caller. For anyone else, methods raise NotFoundError."""

    def __init__(self, folder: Path, max_gb: float) -> None:
        self._folder, self._max_gb = folder, max_gb

    def start(self, caller: str, file_name: str, size_bytes: int, sha256: str) -> Upload:
        """Raises RequestError or LimitError."""
        if (
            not re.fullmatch(r"[^/\\\0]+", file_name)
            or file_name in (".", "..")
            or len(file_name.encode()) > 255
        ):
            raise RequestError("file_name must be a file's name of up to 255 bytes, without any folder")
        if not re.fullmatch(_HEX, sha256):
            raise RequestError("sha256 must be 64 lower-case hexadecimal digits")
        if size_bytes <= 0:
            raise RequestError("the file is empty: size_bytes must be above 0")
        if size_bytes > self._max_gb * 1e9:
            raise LimitError(
                f"the file has {size_bytes / 1e9:.3g} GB, and an upload may have {self._max_gb:g} GB"
            )
        facts = _Facts(caller=caller, file_name=file_name, size_bytes=size_bytes, sha256=sha256)
        upload_id = hashlib.sha256(facts.model_dump_json().encode()).hexdigest()
        self._folder.mkdir(parents=True, exist_ok=True)
        upload = self._status(upload_id, facts)
        if size_bytes - upload.received_bytes > shutil.disk_usage(self._folder).free:
            raise LimitError("the gateway's disk has no room for this file")
        files.write_text(self._folder / upload_id / _FACTS, facts.model_dump_json())
        return upload

    def write(self, caller: str, upload_id: str, parts: Iterable[WriteUploadRequest]) -> Upload:
        """Keep whatever arrives, even if the stream then breaks. Raises RequestError or StateError."""
        facts, part = self._facts(caller, upload_id), self._folder / upload_id / _PART
        with self.held(upload_id):
            if self._status(upload_id, facts).complete:
                return self._status(upload_id, facts)
            with part.open("a+b") as file:
                for message in parts:
                    if (message.upload_id, message.offset) != (upload_id, file.tell()):
                        raise StateError(f"the upload goes on at offset {file.tell()}, not {message.offset}")
                    if file.tell() + len(message.data) > facts.size_bytes:
                        file.truncate(0)
                        raise RequestError(f"more was sent than the {facts.size_bytes} bytes stated")
                    file.write(message.data)
                if file.tell() == facts.size_bytes:
                    file.seek(0)
                    if hashlib.file_digest(file, "sha256").hexdigest() != facts.sha256:
                        file.truncate(0)
                        raise RequestError("the bytes sent do not have the stated sha256")
                    os.fsync(file.fileno())
                    (whole := self._whole(upload_id, facts)).parent.mkdir(exist_ok=True)
                    part.rename(whole)
        return self._status(upload_id, facts)

    def slide(self, caller: str, upload_id: str) -> Path:
        """Raises StateError if the upload is incomplete."""
        if not (path := self._whole(upload_id, self._facts(caller, upload_id))).exists():
            raise StateError("the upload is incomplete")
        return path

    @contextmanager
    def held(self, upload_id: str) -> Iterator[None]:
        """Keep others from writing or deleting an upload that exists. Raises UnavailableError."""
        try:
            with FileLock(self._folder / upload_id / "lock", timeout=2, poll_interval=0.01):
                yield
        except Timeout as error:
            raise UnavailableError("another call is writing this upload") from error

    def remove(self, upload_id: str, in_use: Callable[[str], bool]) -> None:
        with self.held(upload_id):
            if not in_use(upload_id):
                files.remove(self._folder / upload_id)

    def abandoned(self) -> Iterator[str]:
        """Yield the uploads that nothing has been added to for a day."""
        for folder in self._folder.glob("*"):
            with suppress(FileNotFoundError):
                times = (path.stat().st_mtime for path in folder.rglob("*") if path.name != "lock")
                if re.fullmatch(_HEX, folder.name) and time.time() - max(times, default=0) > KEPT_S:
                    yield folder.name

    def _facts(self, caller: str, upload_id: str) -> _Facts:
        if re.fullmatch(_HEX, upload_id):
            with suppress(FileNotFoundError):
                facts = _Facts.model_validate_json((self._folder / upload_id / _FACTS).read_bytes())
                if facts.caller == caller:
                    return facts
        raise NotFoundError("there is no upload with this id")

    def _whole(self, upload_id: str, facts: _Facts) -> Path:
        return self._folder / upload_id / _WHOLE / facts.file_name

    def _status(self, upload_id: str, facts: _Facts) -> Upload:
        with suppress(FileNotFoundError):
            return Upload(id=upload_id, received_bytes=(self._folder / upload_id / _PART).stat().st_size)
        complete = self._whole(upload_id, facts).exists()
        return Upload(id=upload_id, received_bytes=facts.size_bytes * complete, complete=complete)
