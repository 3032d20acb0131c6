"""`current().once`: an effect is noted before it is tried, so that it is never tried twice."""

from msgspec import Struct

from tenure.errors import EffectUnknown, LeaseLost
from tenure.rules.transaction import Transaction
from tenure.store.protocol import Lease

EFFECT = "effect"
KEPT_FOR = 30 * 86400.0


class Effect(Struct, omit_defaults=True):
    lease: Lease
    call: str
    """Tells the caller that began it from others in the same attempt."""
    value: str | None = None
    error: str | None = None


def begin(tx: Transaction, key: str, mine: Effect) -> Effect:
    """The effect as it now stands: done, begun by this caller, or in progress in another."""
    tx.load([mine.lease[0]], [(EFFECT, key)])
    effect = tx.value((EFFECT, key), Effect)
    if not tx.exists((EFFECT, key)):
        job = tx.held(*mine.lease)
        if job is None:
            raise LeaseLost(mine.lease[0])
        tx.save(job, quietly=True)
        tx.put((EFFECT, key), mine)
        return mine
    if effect is None:
        raise EffectUnknown(key, "its record is damaged")
    if effect.error is not None:
        raise EffectUnknown(key, f"in job {effect.lease[0]} it raised {effect.error}")
    abandoned = effect.value is None and tx.held(*effect.lease) is None
    # Its caller may have finished it, and then ended, since the record was read.
    if abandoned and Transaction(tx.store).value((EFFECT, key), Effect) == effect:
        raise EffectUnknown(key, f"job {effect.lease[0]} began it, and that attempt ended with no word of it")
    return effect


def end(tx: Transaction, key: str, mine: Effect, *, happened: bool) -> None:
    """A value is kept for a while. A doubt is kept until someone forgets the key."""
    effect = tx.value((EFFECT, key), Effect)
    if effect and effect.call == mine.call:
        tx.put((EFFECT, key), mine if happened else None, None if mine.value is None else tx.now + KEPT_FOR)


def forget(tx: Transaction, key: str) -> bool:
    tx.put((EFFECT, key), None)
    return tx.exists((EFFECT, key))
