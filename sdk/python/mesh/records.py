"""What a Client reads from the fleet. Each record's `raw` has every field of the JSON."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal, TypeVar

JobState = Literal["held", "pending", "running", "done", "failed", "cancelled", "deadline"]
ServiceState = Literal["pending", "starting", "running", "moving", "failed", "stopping", "stopped"]
MemberState = Literal["joining", "up", "cordoned", "draining", "lost"]

_R = TypeVar("_R", bound="_Record")


@dataclass(frozen=True, kw_only=True)
class _Record:
    raw: Mapping[str, Any] = field(repr=False, compare=False)

    @classmethod
    def _of(cls: type[_R], raw: Mapping[str, Any], **given: Any) -> _R:
        values: dict[str, Any] = {each.name: raw.get(each.name) for each in fields(cls)}
        return cls(**(values | given | {"raw": raw}))


def _exact(raw: Mapping[str, Any], name: str) -> bytes:
    """JSON has bytes that are not UTF-8 a second time, in hexadecimal."""
    if f"{name}_hex" in raw:
        return bytes.fromhex(raw[f"{name}_hex"])
    return str(raw.get(name, "")).encode()


@dataclass(frozen=True, kw_only=True)
class JobInfo(_Record):
    """A job at one moment. `items` and `queued` are None for an endless job."""

    id: int
    name: str
    state: JobState
    reason: str
    waiting: str
    items: int | None
    done: int
    failed: int
    leased: int
    queued: int | None
    rate: float
    eta_s: float | None

    @property
    def ended(self) -> bool:
        return self.state not in ("held", "pending", "running")


@dataclass(frozen=True, kw_only=True)
class Result(_Record):
    """How one item has ended.

    `result` is a command's exit code or a program's integer. `output` is a program's bytes, and
    from `Job.stream` also a command's stdout.
    """

    item: int
    value: str | dict[str, str] | None
    status: Literal["ok", "failed"]
    result: int | None
    member: str | None
    attempts: int
    why: str
    output: bytes

    @property
    def ok(self) -> bool:
        return self.status == "ok"

    @classmethod
    def _of_line(cls, raw: Mapping[str, Any]) -> "Result":
        value = raw.get("value")
        if isinstance(exact := raw.get("value_hex"), str):
            value = os.fsdecode(bytes.fromhex(exact))
        elif exact is not None:
            value = {name: os.fsdecode(bytes.fromhex(cell)) for name, cell in exact.items()}
        return cls._of(raw, value=value, output=_exact(raw, "stdout") or _exact(raw, "bytes"))


@dataclass(frozen=True, kw_only=True)
class ServiceInfo(_Record):
    """A service at one moment. What is unknown or absent is None."""

    name: str
    state: ServiceState
    why: str | None
    member: str | None
    address: str | None
    moves: int
    gap_ms: float | None
    restarts: int
    view_bytes: int | None
    checkpoint_ms: int | None
    lost_state: str | None


@dataclass(frozen=True, kw_only=True)
class Member(_Record):
    """One member of the fleet, and what it lends."""

    name: str
    state: MemberState
    leader: bool
    voter: bool
    cpus: int
    mem_bytes: int
    gpus: int
    address: str


@dataclass(frozen=True, kw_only=True)
class Status(_Record):
    """The member that answers, and its leader if it has one."""

    fleet: str
    member: str
    leader: str | None
    role: str
    term: int
    commit: int
    warnings: list[str]
