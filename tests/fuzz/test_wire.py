"""The stream between an engine and a runner may be cut anywhere, and a handler may scribble on it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fuzz.inputs import REFUSED, fuzz, read
from tenure import wire
from tenure.model.attempt import Ending, Verdict
from tenure.store.protocol import Done

NUMBERS = st.integers(0, 2**63 - 1)
TEXT = st.none() | st.text(max_size=8)
MESSAGES = st.builds(wire.Ready, TEXT) | st.builds(
    wire.Report,
    st.lists(st.builds(Done, NUMBERS, NUMBERS, TEXT), max_size=2),
    st.lists(st.builds(Ending, NUMBERS, NUMBERS, st.sampled_from(Verdict), error=TEXT), max_size=2),
)
# An array, a map and a text that each claim billions of items, and nesting with no end.
BOASTS = st.sampled_from([b"\xdd\xff\xff\xff\xff", b"\xdf\xff\xff\xff\xff", b"\xdb\xff\xff\xff\xff"])
GARBAGE = st.binary(max_size=8) | BOASTS | st.just(b"\x91" * 100_000)


@fuzz
@given(st.lists(MESSAGES, max_size=4), st.integers(1, 40))
def test_messages_arrive_whole_however_the_stream_is_cut(messages, size):
    stream, reader = b"".join(map(wire.frame, messages)), wire.Reader(wire.ToEngine)
    pieces = [stream[start : start + size] for start in range(0, len(stream), size)]
    assert [message for piece in pieces for message in reader.feed(piece)] == messages


@fuzz
@given(MESSAGES, st.integers(0, 60), st.integers(0, 2), GARBAGE)
def test_a_damaged_message_is_read_as_some_message_or_refused(message, at, cut, garbage):
    body = wire.frame(message)[4:]
    at %= len(body) + 1
    body = body[:at] + garbage + body[at + cut :]
    messages = read(wire.Reader(wire.ToEngine).feed, len(body).to_bytes(4) + body)
    assert messages is REFUSED or [type(one) for one in messages] in ([wire.Ready], [wire.Report])


@pytest.mark.parametrize("garbage", [b"hello, world\n", b"\xff" * 8, b"\0" * 8])
def test_garbage_is_refused_without_waiting_for_the_length_that_it_seems_to_give(garbage):
    assert read(wire.Reader(wire.ToEngine).feed, garbage) is REFUSED


@pytest.mark.backends("sqlite")
def test_a_runner_that_garbles_its_link_is_replaced_and_its_job_recovered(project):
    tasks = project.module(
        """
        import os

        @app.task
        def scribble() -> int:
            if current().attempt == 1:
                link = current().runner._transport.get_extra_info("socket").fileno()
                os.write(link, b"meant for a log file\\n")
            return current().attempt
        """
    )
    worker = project.worker()
    job = tasks.scribble.enqueue()
    assert job.result(timeout=60) == 2
    assert job.get().recoveries == 1
    assert "wrote to its link" in worker.output
