"""Put the gateway's parts together, and run it."""

import logging
import threading

from polykaryon.errors import UnavailableError
from polykaryon.gateway.access import Access
from polykaryon.gateway.api import JobService
from polykaryon.gateway.database import Database
from polykaryon.gateway.dispatcher import Dispatcher
from polykaryon.gateway.janitor import Janitor
from polykaryon.gateway.jobs import Jobs
from polykaryon.gateway.scorer import Scorer, Stages
from polykaryon.gateway.uploads import Uploads
from polykaryon.rpc.config import Config
from polykaryon.rpc.server import Server
from polykaryon.store.folders import folder_at
from polykaryon_api.v1.jobs_pb2_grpc import add_JobServiceServicer_to_server

log = logging.getLogger(__name__)


def serve(config: Config, listen: str, stopping: threading.Event) -> None:
    """Raises ConfigError."""
    settings = config.gateway
    database = Database(settings.database)
    access, jobs = Access(config, listen, database), Jobs(database, settings.max_queued)
    uploads = Uploads(config.uploads, settings.max_upload_gb)
    janitor = Janitor(jobs, uploads, folder_at(config.results))
    config.require_tls(listen)
    stages = Stages(config)
    server = Server(config, "polykaryon_api.v1.JobService", access.guard)
    add_JobServiceServicer_to_server(
        JobService(config, jobs, uploads, access, janitor, stages, stopping), server.grpc
    )
    server.listen(listen, None)
    if settings.certificate_listen:
        server.listen(settings.certificate_listen, settings.callers_ca)
    dispatcher = Dispatcher(database, Scorer(config, uploads, stages), stopping)
    while True:
        try:
            database.migrate()
            break
        except UnavailableError as error:
            log.warning("waiting for the database: %s", error.__cause__)
            if stopping.wait(2):
                return
    threading.Thread(target=janitor.work, args=(stopping,)).start()
    for _ in range(settings.concurrent_jobs):
        threading.Thread(target=dispatcher.work).start()
    server.serve(stopping)
