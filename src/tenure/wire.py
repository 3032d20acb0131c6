"""The messages between an engine and its runners: MessagePack, each after four bytes of length."""

from typing import Any, Generic, TypeVar

import msgspec
from msgspec import Struct

from tenure.errors import TenureError
from tenure.model.attempt import Ending, Note, Verdict
from tenure.model.text import one_line, shown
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
_SHORT_ARRAY = range(0x91, 0xA0)
"""The first byte of every message."""


class Garbled(TenureError):
    """Something else has written to the stream, so the rest of it cannot be trusted."""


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
        try:
            while len(buffer) >= (end := 4 + int.from_bytes(buffer[:4])):
                messages.append(self._decode(buffer[4:end]))
                del buffer[:end]
        except (ValueError, RecursionError, msgspec.DecodeError) as error:
            raise Garbled(f"A message is damaged: {one_line(error)}") from None
        # Read as a length, stray bytes would have this wait for a message that never ends.
        if len(buffer) > 4 and buffer[4] not in _SHORT_ARRAY:
            raise Garbled(f"{shown(bytes(buffer[:40]))} is not the start of a message")
        return messages
