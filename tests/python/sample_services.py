"""The classes that the tests deploy. Members get this file's text from the deploy."""

import asyncio
import dataclasses
import hashlib
import os
import signal
import sys
import threading

import mesh


class Overdrawn(Exception):
    def __init__(self, short):
        super().__init__(f"{short} short")
        self.short = short


@dataclasses.dataclass
class Entry:
    amount: int
    note: str


@mesh.service
class Account:
    def __init__(self, total=0):
        self.total = total
        self.entries = []

    def add(self, amount, note: str = ""):
        """Pays in."""
        if self.total + amount < 0:
            raise Overdrawn(-self.total - amount)
        self.total += amount
        self.entries.append(Entry(amount, note))
        return self.total

    def last(self):
        return self.entries[-1]

    def echo(self, *args, **kwargs):
        return [args, kwargs]

    async def later(self, value):
        await asyncio.sleep(0)
        return value

    def digest_and_reverse(self, data):
        self.total += 1
        return hashlib.sha256(data).hexdigest(), data[::-1]

    def zeros(self, count):
        return bytes(count)

    def where(self):
        return os.environ["MESH_MEMBER"]

    def say(self, text):
        print(text)

    def take_lock(self):
        self.lock = threading.Lock()

    def drop_lock(self):
        del self.lock

    def new_lock(self):
        return threading.Lock()

    def leave(self):
        sys.exit(3)

    def crash(self):
        os.kill(os.getpid(), signal.SIGKILL)

    def wait_for(self, path):
        while not os.path.exists(path):
            threading.Event().wait(0.01)
        return "late"


@mesh.service
class Locked:
    def __init__(self):
        self.guard = threading.Lock()


@mesh.service(on="m2", env={"GREETING": "hello"})
class Greeter:
    def __init__(self):
        self.guard = threading.Lock()
        self.count = 0

    def __getstate__(self):
        return {"count": self.count}

    def __setstate__(self, state):
        self.__init__()
        self.count = state["count"]

    def greet(self):
        with self.guard:
            self.count += 1
        return os.environ["GREETING"], self.count
