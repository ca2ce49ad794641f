"""The Python SDK for a Polykaryon gateway."""

from polykaryon_api.v1.jobs_pb2 import Identifiers, Job, JobState, Order
from polykaryon_api.v1.results_pb2 import Cutoff, RiskGroup
from polykaryon_client.asynchronous import AsyncClient
from polykaryon_client.blocking import Client
from polykaryon_client.errors import ClientError, GatewayError
from polykaryon_client.profile import Profile

__all__ = [
    "AsyncClient",
    "Client",
    "ClientError",
    "Cutoff",
    "GatewayError",
    "Identifiers",
    "Job",
    "JobState",
    "Order",
    "Profile",
    "RiskGroup",
]
