"""The messages between an engine and its runners: MessagePack, each after four bytes of length."""

from typing import Any, Generic, TypeVar

import msgspec
from msgspec import Struct

from tenure.model.attempt import Ending, Note, Verdict
from tenure.store.protocol import Claimed, Done, Entry, Lease

M = TypeVar("M")

StepKey = tuple[int, int, str]
"""A job's id, a token, and the name of an entry."""


class Message(Struct, array_like=True, tag=True):
    pass


class Start(Message):
    jobs: list[Claimed]


class Stop(Message):
    lease: Lease
    verdict: Verdict
    """How the attempt ends, once it has stopped."""


class Judge(Message):
    """This attempt timed out and its process was killed. Only a runner can work out its backoff."""

    job: Claimed


class Recorded(Message):
    answers: list[tuple[StepKey, bool]]
    """Whether each step was recorded. If not, the lease is lost."""


class WindDown(Message):
    """A tick's time is up: suspend each workflow before its next step."""


class Close(Message):
    """There are no jobs left here: leave the lifespan and exit."""


class Ready(Message):
    problem: str | None = None
    """Why the runner could not start, if it could not."""


class Limit(Struct, array_like=True):
    """An attempt is about to start, and may take this long."""

    lease: Lease
    seconds: float
    verdict: Verdict


class Report(Message):
    done: list[Done] = []
    endings: list[Ending] = []
    notes: list[Note] = []
    limits: list[Limit] = []
    steps: list[tuple[int, Entry]] = []
    """Each with its attempt's token."""


ToRunner = Start | Stop | Recorded | WindDown | Judge | Close
ToEngine = Ready | Report

_encode = msgspec.msgpack.Encoder().encode


def frame(message: Message) -> bytes:
    data = _encode(message)
    return len(data).to_bytes(4) + data


class Reader(Generic[M]):
    """Turns a stream, in pieces of any size, back into messages."""

    def __init__(self, kind: Any) -> None:
        self._decode = msgspec.msgpack.Decoder(kind).decode
        self._buffer = bytearray()

    def feed(self, data: bytes) -> list[M]:
        buffer = self._buffer
        buffer += data
        messages = []
        while len(buffer) >= (end := 4 + int.from_bytes(buffer[:4])):
            messages.append(self._decode(buffer[4:end]))
            del buffer[:end]
        return messages
