"""Run Python calls, jobs and services on a mesh fleet."""

from .errors import BadInput, MeshError, NotInstalled, RemoteTraceback, Timeout, Unavailable

__version__ = "0.1.0"

__all__ = [
    "BadInput",
    "MeshError",
    "NotInstalled",
    "RemoteTraceback",
    "Timeout",
    "Unavailable",
]
