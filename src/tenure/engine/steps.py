"""Recording workflows' steps: all that are waiting, in one write."""

from collections import defaultdict

from tenure import wire
from tenure.engine.ledger import Ledger
from tenure.engine.link import Link
from tenure.engine.runners import Runners
from tenure.store.protocol import Store

_MOST_BYTES = 8 * 1024 * 1024


def record_steps(store: Store, ledger: Ledger, runners: Runners) -> None:
    with ledger.lock:
        count = size = 0
        while count < len(ledger.steps) and size < _MOST_BYTES:
            size += len(ledger.steps[count][2].value or "")
            count += 1
        steps, ledger.steps = ledger.steps[:count], ledger.steps[count:]
    try:
        recorded = store.append([(token, entry) for _, token, entry in steps]) if steps else []
    except BaseException:
        with ledger.lock:
            ledger.steps[:0] = steps
        raise
    answers: dict[Link, list[tuple[wire.StepKey, bool]]] = defaultdict(list)
    for (link, token, entry), accepted in zip(steps, recorded, strict=True):
        answers[link].append(((entry.job, token, entry.name), accepted))
    for link, theirs in answers.items():
        runners.tell([link], wire.Recorded(theirs))
