"""What a workflow has recorded. A record is added once and never changed; only a retry forgets it."""

from collections import defaultdict, deque
from collections.abc import Iterable
from typing import Literal

import msgspec
from msgspec import Raw, Struct

from tenure.model.job import State

PREFIX = "flow:"

Kind = Literal["step", "sleep", "signal", "children", "spawn"]
Part = Literal["begun", "tried", "child", "done", "sent"]

_NULL = Raw(b"null")


class Mark(Struct, omit_defaults=True):
    """One record of a named step: that it has begun, a failed try, a child's outcome, or its own.

    A signal that was sent is kept in the same way. Its name is the step that it is for, if it says.
    """

    name: str
    kind: Kind
    part: Part
    order: int
    """Steps count up as they are first reached, and signals as they are sent."""
    at: float
    index: int = 0
    """The number of the try, child or signal."""
    token: int = 0
    """Of the attempt that recorded it."""
    began_at: float | None = None
    value: Raw = _NULL
    error: str | None = None
    traceback: str | None = None
    until: float | None = None
    signal: str | None = None
    took: str | None = None
    """The entry of the signal that a wait has used up."""
    jobs: list[int] = []
    task: str | None = None
    state: State | None = None
    reason: str | None = None

    @property
    def entry(self) -> str:
        return entry_name(self.part, self.name, self.index)


def entry_name(part: Part, name: str, index: int = 0) -> str:
    return f"{PREFIX}{part}:{index}:{name}"


read_mark = msgspec.json.Decoder(Mark).decode


class Step(Struct):
    """All the records of one name."""

    begun: Mark | None = None
    done: Mark | None = None
    tries: list[Mark] = []
    children: dict[int, Mark] = {}

    @property
    def first(self) -> Mark | None:
        return self.begun or (self.tries[0] if self.tries else self.done)

    def marks(self) -> list[Mark]:
        return [mark for mark in (self.begun, *self.tries, *self.children.values(), self.done) if mark]


class History:
    def __init__(self, texts: Iterable[str | None] = ()) -> None:
        self.steps: defaultdict[str, Step] = defaultdict(Step)
        self.signals: list[Mark] = []
        self.taken: set[str | None] = set()
        self._unread: defaultdict[tuple[str | None, str], deque[Mark]] = defaultdict(deque)
        """By signal, and the step that they are for."""
        self.last_order = 0
        for mark in sorted(map(read_mark, filter(None, texts)), key=lambda mark: (mark.order, mark.index)):
            self.add(mark)

    def add(self, mark: Mark) -> None:
        if mark.part == "sent":
            self.signals.append(mark)
            self._unread[mark.signal, mark.name].append(mark)
            return
        step = self.steps[mark.name]
        self.last_order = max(self.last_order, mark.order)
        if mark.part == "begun":
            step.begun = mark
        elif mark.part == "tried":
            step.tries.append(mark)
        elif mark.part == "child":
            step.children[mark.index] = mark
        else:
            step.done = mark
            self.taken.add(mark.took)

    def take_signal(self, step: str, signal: str, until: float | None) -> Mark | None:
        """The one meant for this step, whose sender was told that it was in time; or else a timely other."""
        for unread in self._unread[signal, step], self._unread[signal, ""]:
            while unread and unread[0].entry in self.taken:
                unread.popleft()
            if unread and (unread[0].name or until is None or unread[0].at <= until):
                return unread.popleft()
        return None

    def failures(self) -> list[str]:
        """The entries that a plain retry forgets. A timeout that the workflow went on from stays."""
        marks = [mark for step in self.steps.values() for mark in step.marks()]
        forgotten = [m for m in marks if m.kind == "step" and m.error and not self._succeeded(m.name)]
        forgotten += [m for m in marks if m.part == "child" and m.state is not State.SUCCEEDED]
        for step in self.steps.values():
            if (
                step.done
                and step.done.kind == "signal"
                and step.done.error
                and step.done.order == self.last_order
            ):
                forgotten += step.marks()
        return [mark.entry for mark in forgotten]

    def since(self, name: str) -> list[Mark]:
        """The records of a step and of all later ones, with the signals that are theirs."""
        first = self.steps[name].first
        marks = [m for step in self.steps.values() for m in step.marks() if first and m.order >= first.order]
        used, names = {mark.took for mark in marks}, {mark.name for mark in marks}
        return marks + [signal for signal in self.signals if signal.entry in used or signal.name in names]

    def _succeeded(self, name: str) -> bool:
        done = self.steps[name].done
        return done is not None and done.error is None
