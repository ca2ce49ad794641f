"""A gateway's address, and the credentials to call it with."""

import tomllib
from dataclasses import dataclass, field
from pathlib import Path

import grpc

from polykaryon_client.errors import ClientError

_FILES = ("ca", "certificate", "key", "token_file")
_LOOPBACK = ("127.0.0.1", "localhost", "[::1]")
_OPTIONS = [
    ("grpc.lb_policy_name", "round_robin"),
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 2000),
    # Pings find a connection that has silently gone, which a watch would otherwise wait on for ever.
    ("grpc.keepalive_time_ms", 20_000),
    ("grpc.http2.max_pings_without_data", 0),
]


@dataclass(frozen=True)
class Profile:
    address: str
    ca: Path | None = None
    """The authority of the gateway's certificate. Without one, loopback is called in the clear."""
    token: str | None = field(default=None, repr=False)
    certificate: Path | None = None
    key: Path | None = None
    shared_roots: tuple[Path, ...] = ()
    """Folders that the gateway sees at the same path. A slide anywhere else is uploaded."""

    @classmethod
    def load(cls, path: Path | str) -> "Profile":
        """Read a TOML file, whose relative paths start from its own folder. Raises ClientError."""
        folder = Path(path).absolute().parent
        try:
            keys = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
            roots = keys.pop("shared_roots", [])
            if not (isinstance(roots, list) and all(isinstance(root, str) and root for root in roots)):
                raise ValueError("shared_roots must be a list of folders")
            for key, value in keys.items():
                if key not in ("address", *_FILES):
                    raise ValueError(f"{key} is not one of address, {', '.join(_FILES)} and shared_roots")
                if not (isinstance(value, str) and value.strip()):
                    raise ValueError(f"{key} must be text, and not empty")
            if "address" not in keys:
                raise ValueError("address is missing")
            files = {key: folder / Path(keys[key]).expanduser() for key in _FILES if key in keys}
            token = (
                files.pop("token_file").read_text(encoding="utf-8-sig").strip()
                if "token_file" in files
                else None
            )
        except OSError as error:
            raise ClientError(f"{error.filename}: {error.strerror}") from error
        except ValueError as error:
            raise ClientError(f"{path}: {error}") from error
        shared = tuple(folder / Path(root).expanduser() for root in roots)
        return cls(keys["address"].strip(), token=token, shared_roots=shared, **files)

    def connect(self) -> grpc.aio.Channel:
        """Raises ClientError."""
        if self.token and not (self.token.isascii() and self.token.isprintable()):
            raise ClientError("the token must be one line of ASCII")
        if bool(self.certificate) != bool(self.key):
            raise ClientError("certificate and key go together")
        on_loopback = self.address.rpartition(":")[0] in _LOOPBACK
        options = [*_OPTIONS, ("grpc.enable_http_proxy", int(not on_loopback))]
        if on_loopback and not self.ca:
            return grpc.aio.insecure_channel(self.address, options)
        try:
            pems = [path.read_bytes() if path else None for path in (self.ca, self.key, self.certificate)]
        except OSError as error:
            raise ClientError(f"{error.filename}: {error.strerror}") from error
        return grpc.aio.secure_channel(self.address, grpc.ssl_channel_credentials(*pems), options)

    def shared_path(self, slide: Path) -> Path | None:
        """Return the path by which the gateway can read a slide, if it can."""
        real = slide.resolve()
        return real if any(real.is_relative_to(root.resolve()) for root in self.shared_roots) else None
