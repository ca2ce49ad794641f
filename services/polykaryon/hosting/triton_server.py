"""A real Triton without Docker, from NVIDIA's nvidia-pytriton wheel."""

import os
import platform
import shutil
import subprocess
import sys
import sysconfig
import venv
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

import platformdirs
from filelock import FileLock

from polykaryon.errors import ConfigError
from polykaryon.hosting.supervisor import Part
from polykaryon.rpc.config import Tls
from polykaryon.store import files

_PYTHON = "{}.{}".format(*sys.version_info)
_LIBPYTHON_FOLDER = Path(sysconfig.get_config_var("LIBDIR") or "")
_INSTEAD = "give the address of one with --triton"
_WHEEL = "nvidia-pytriton==0.7.0"


def triton_part(repository: Path, address: str, tls: Tls, run: Path, tell: Callable[[str], None]) -> Part:
    """Return the way to start Triton, installing it in the user's cache if need be. Raises ConfigError."""
    environment = _installed(tell)
    packages = environment / "lib" / f"python{_PYTHON}" / "site-packages"
    shipped, backends = packages / "pytriton" / "tritonserver", run / "backends"
    files.remove(backends)
    shutil.copytree(shipped / "backends" / "python", backends / "python")
    stub = shutil.copy(
        shipped / "python_backend_stubs" / _PYTHON / "triton_python_backend_stub", backends / "python"
    )
    Path(stub).chmod(0o755)
    (backends / "onnxruntime").mkdir()
    shutil.copy(Path(__file__).with_name("triton_backend.py"), backends / "onnxruntime" / "model.py")
    host, _, port = address.rpartition(":")
    options = {
        "model-repository": repository,
        "backend-directory": backends,
        "grpc-address": host,
        "grpc-port": port,
        "grpc-use-ssl-mutual": "true",
        "grpc-server-cert": tls.certificate,
        "grpc-server-key": tls.key,
        "grpc-root-cert": tls.ca,
        # These would listen on every address.
        "allow-http": "false",
        "allow-metrics": "false",
        "pinned-memory-pool-byte-size": 0,
        "exit-timeout-secs": 5,
        "model-load-thread-count": 2,
        "backend-config": f"python,shm-region-prefix-name={_memory_prefix(address)}",
    }
    command = [str(shipped / "bin" / "tritonserver"), "--disable-auto-complete-config"]
    variables = {
        # The backend finds its packages by the first python on PATH.
        "PATH": f"{environment / 'bin'}{os.pathsep}{os.environ.get('PATH', os.defpath)}",
        "LD_LIBRARY_PATH": f"{_LIBPYTHON_FOLDER}:{packages / 'nvidia_pytriton.libs'}",
        "OPENBLAS_NUM_THREADS": "1",
    }

    def clean() -> None:
        """A Triton that was killed leaves its shared memory behind."""
        for path in Path("/dev/shm").glob(f"{_memory_prefix(address)}*"):
            path.unlink(missing_ok=True)

    command += [f"--{name}={value}" for name, value in options.items()]
    return Part("triton", command, variables, background=True, needs_children=True, clean=clean)


def _memory_prefix(address: str) -> str:
    return f"polykaryon_triton_{address.rpartition(':')[2]}_"


def _installed(tell: Callable[[str], None]) -> Path:
    # Its backend silently gets empty tensors from numpy 2, and numpy 1 has no build for later Pythons.
    has_library = any(_LIBPYTHON_FOLDER.glob(f"libpython{_PYTHON}.so*"))
    if sys.platform != "linux" or sys.version_info >= (3, 13) or not has_library:
        raise ConfigError(
            f"setting Triton up needs Linux, and Python 3.11 or 3.12 with libpython; {_INSTEAD}"
        )
    engine = version("openvino")
    folder = (
        platformdirs.user_cache_path("polykaryon", ensure_exists=True)
        / f"triton-{platform.python_version()}-{engine}"
    )
    with FileLock(f"{folder}.lock"):
        if not (folder / "ready").exists():
            tell(f"Installing Triton into {folder} with pip, once.")
            venv.create(folder, clear=True, symlinks=True, with_pip=True)
            packages = ["--no-deps", _WHEEL, "numpy<2", f"openvino=={engine}", "packaging"]
            pip = subprocess.run(
                [folder / "bin" / "pip", "install", *packages], capture_output=True, text=True
            )
            if pip.returncode:
                raise ConfigError(f"Triton cannot be installed; {_INSTEAD}. pip: {pip.stderr.strip()[-300:]}")
            for program in folder.glob("lib/*/site-packages/pytriton/tritonserver/bin/*"):
                program.chmod(0o755)
            (folder / "ready").touch()
    return folder
