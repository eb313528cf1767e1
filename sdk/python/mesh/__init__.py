"""Run Python calls, jobs and services on a mesh fleet."""

from .client import Client
from .errors import (
    BadInput,
    CallFailed,
    ExecutorBroken,
    JobFailed,
    MeshError,
    NotInstalled,
    RemoteTraceback,
    Timeout,
    Unavailable,
)
from .executor import Executor
from .jobs import Job, OpenJob
from .records import JobInfo, Member, Result, ServiceInfo, Status
from .services import ServiceHandle, service

__version__ = "0.1.0"

__all__ = [
    "BadInput",
    "CallFailed",
    "Client",
    "Executor",
    "ExecutorBroken",
    "Job",
    "JobFailed",
    "JobInfo",
    "Member",
    "MeshError",
    "NotInstalled",
    "OpenJob",
    "RemoteTraceback",
    "Result",
    "ServiceHandle",
    "ServiceInfo",
    "Status",
    "Timeout",
    "Unavailable",
    "service",
]
