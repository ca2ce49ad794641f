"""Where results are kept: a folder on a disk, or a prefix in an S3 bucket."""

import errno
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from zarr.abc.store import Store
from zarr.storage import FsspecStore, LocalStore

from polykaryon.errors import ConfigError, UnavailableError
from polykaryon.store import files

_S3 = "s3://"
_OUTAGES = {"botocore.ConnectionError", "botocore.HTTPClientError", "aiohttp.ClientError"}
# s3fs reports an overloaded server as EBUSY.
_FAULTS = {errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EIO, errno.ESTALE, errno.ENOTDIR, errno.EBUSY}
_NO_BUCKET = "bucket does not exist"
# A listing that another process has since outdated would hide its finished blocks.
_S3_OPTIONS = {"use_listings_cache": False}


class Folder(ABC):
    """Files by relative name. A reader sees the whole of a file that is being written, or none of it."""

    @abstractmethod
    def __truediv__(self, name: str) -> "Folder": ...

    @abstractmethod
    def open(self, name: str) -> BinaryIO: ...

    @abstractmethod
    def writing(self, name: str) -> AbstractContextManager[BinaryIO]: ...

    @abstractmethod
    def exists(self, name: str) -> bool: ...

    @abstractmethod
    def sizes(self) -> dict[str, int]:
        """Return every file below this folder, with its size in bytes."""

    @abstractmethod
    def remove(self, name: str) -> None:
        """Delete a file or a whole folder, if it is there."""

    @abstractmethod
    def zarr_store(self) -> Store: ...

    def read(self, name: str) -> bytes:
        with self.open(name) as file:
            return file.read()

    def write(self, name: str, content: bytes) -> None:
        with self.writing(name) as file:
            file.write(content)


@dataclass(frozen=True)
class DiskFolder(Folder):
    path: Path

    def __truediv__(self, name: str) -> Folder:
        return DiskFolder(self.path / name)

    def __str__(self) -> str:
        return str(self.path)

    def open(self, name: str) -> BinaryIO:
        return (self.path / name).open("rb")

    @contextmanager
    def writing(self, name: str) -> Iterator[BinaryIO]:
        with files.replacing(self.path / name) as scratch, scratch.open("wb") as file:
            yield file

    def exists(self, name: str) -> bool:
        return (self.path / name).exists()

    def sizes(self) -> dict[str, int]:
        found = (path for path in self.path.rglob("*") if path.is_file())
        return {path.relative_to(self.path).as_posix(): path.stat().st_size for path in found}

    def remove(self, name: str) -> None:
        files.remove(self.path / name)

    def zarr_store(self) -> Store:
        return LocalStore(self.path)


@dataclass(frozen=True)
class S3Folder(Folder):
    """The endpoint and the credentials come from the usual AWS variables and files."""

    prefix: str

    @property
    def _s3(self) -> Any:
        try:
            import s3fs
        except ImportError as error:
            raise ConfigError("results on S3 need the extra polykaryon[s3]") from error
        return s3fs.S3FileSystem(**_S3_OPTIONS)

    def __truediv__(self, name: str) -> Folder:
        return S3Folder(self._key(name))

    def __str__(self) -> str:
        return _S3 + self.prefix

    def open(self, name: str) -> BinaryIO:
        file: BinaryIO = self._s3.open(self._key(name), "rb", block_size=5 << 20)
        return file

    @contextmanager
    def writing(self, name: str) -> Iterator[BinaryIO]:
        file = self._s3.open(self._key(name), "wb", autocommit=False)
        try:
            yield file
            file.close()
        except BaseException:
            file.discard()
            raise
        file.commit()

    def exists(self, name: str) -> bool:
        return bool(self._s3.exists(self._key(name)))

    def sizes(self) -> dict[str, int]:
        # Some servers list a folder as if it were an object.
        found, start = self._s3.find(self.prefix, detail=True), f"{self.prefix}/"
        names = (key for key in found if key.startswith(start) and not key.endswith("/"))
        return {key.removeprefix(start): found[key]["size"] for key in names}

    def remove(self, name: str) -> None:
        with suppress(FileNotFoundError):
            self._s3.rm(self._key(name), recursive=True)

    def zarr_store(self) -> Store:
        return FsspecStore.from_url(str(self), _S3_OPTIONS)

    def _key(self, name: str) -> str:
        return f"{self.prefix}/{name}".rstrip("/")


def folder_at(location: Path | str) -> Folder:
    if isinstance(location, str) and location.lower().startswith(_S3):
        return S3Folder(location[len(_S3) :].strip("/"))
    return DiskFolder(Path(location))


@contextmanager
def reachable() -> Iterator[None]:
    """Raise UnavailableError for an error that is the store's, and says nothing of the work."""
    try:
        yield
    except Exception as error:
        # By name, since only the S3 extra installs these libraries.
        kinds = {f"{kind.__module__.partition('.')[0]}.{kind.__name__}" for kind in type(error).__mro__}
        if kinds & _OUTAGES:
            raise UnavailableError("the store cannot be reached") from error
        if (
            isinstance(error, PermissionError)
            or getattr(error, "errno", None) in _FAULTS
            or _NO_BUCKET in str(error)
        ):
            raise UnavailableError(
                f"the store cannot be used: {getattr(error, 'strerror', None) or error}"
            ) from error
        raise
