"""Delete the files of deleted jobs, and uploads that no job came for."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from polykaryon.errors import UnavailableError
from polykaryon.gateway.jobs import Jobs
from polykaryon.gateway.uploads import Uploads
from polykaryon.rpc.status import log_unexpected
from polykaryon.store.folders import Folder, reachable

_DELETED_EVERY_S, _UPLOADS_EVERY_S = 5, 3600


class Janitor:
    def __init__(self, jobs: Jobs, uploads: Uploads, results: Folder) -> None:
        self._jobs, self._uploads, self._results = jobs, uploads, results

    def remove_files(self, job_id: str, upload_id: str | None) -> None:
        with reachable():
            self._results.remove(job_id)
        if upload_id:
            self._uploads.remove(upload_id, self._jobs.use_upload)

    def work(self, stopping: threading.Event) -> None:
        """A deletion is done twice: a block in flight, or a gateway's death, can undo the first."""
        uploads_due = 0.0
        while not stopping.wait(_DELETED_EVERY_S):
            with _forgiving():
                for job_id, upload_id in self._jobs.deleted():
                    with _forgiving():
                        self.remove_files(job_id, upload_id)
                        self._jobs.forget(job_id)
                if time.monotonic() > uploads_due:
                    for upload_id in self._uploads.abandoned():
                        with _forgiving():
                            self._uploads.remove(upload_id, self._jobs.use_upload)
                    uploads_due = time.monotonic() + _UPLOADS_EVERY_S


@contextmanager
def _forgiving() -> Iterator[None]:
    """What fails is left for the next round, and holds up nothing else."""
    try:
        yield
    except UnavailableError:
        pass
    except Exception as error:
        log_unexpected(error)
