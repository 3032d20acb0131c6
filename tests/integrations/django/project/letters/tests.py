"""What `django.tasks` promises of a backend that has every optional feature."""

from datetime import timedelta

from django.db import transaction
from django.tasks import TaskResultStatus, default_task_backend, signals
from django.tasks.exceptions import (
    InvalidTask,
    InvalidTaskBackend,
    TaskResultDoesNotExist,
    TaskResultMismatch,
)
from django.test import TestCase, override_settings
from django.utils import timezone
from shop.models import Order
from shop.tasks import place

from letters.tasks import Returned, bounce, count, elsewhere, write
from tenure import JobCancelled
from tenure.contrib.django import app
from tenure.contrib.django.backend import TenureBackend
from tenure.contrib.django.testing import harness


class Backend(TestCase):
    def test_a_result_follows_its_task(self):
        result = write.enqueue(text="hello")
        assert (result.status, result.attempts, result.started_at) == (TaskResultStatus.READY, 0, None)
        harness().drain(raise_errors=True)
        assert not result.is_finished
        result.refresh()
        assert (result.return_value, result.attempts, result.errors) == (["hello", 1], 1, [])
        assert result.enqueued_at <= result.started_at == result.last_attempted_at <= result.finished_at
        assert write.get_result(result.id) == result

    async def test_an_async_task_gives_what_json_would(self):
        result = await count.aenqueue(1, 2, start=4)
        await harness().adrain(raise_errors=True)
        found = await count.aget_result(result.id)
        assert (found.return_value, found.args, found.task) == ({"1": 7}, [1, 2], count)

    def test_priority_orders_tasks_and_run_after_holds_one_back(self):
        later = write.using(run_after=timezone.now() + timedelta(hours=1), queue_name="post")
        held = later.enqueue("later")
        write.using(priority=-100).enqueue("low")
        write.using(priority=100).enqueue("high")
        harness().drain()
        assert [order.item for order in Order.objects.order_by("id")] == ["high", "low"]
        found = default_task_backend.get_result(held.id)
        assert (found.status, found.task) == (TaskResultStatus.READY, later)

    @override_settings(USE_TZ=False)
    def test_times_are_local_without_time_zones(self):
        result = write.using(run_after=timezone.now() + timedelta(minutes=5)).enqueue("later")
        result.refresh()
        assert harness().drain() == 0
        assert abs(timezone.now() - result.enqueued_at) < timedelta(minutes=5)

    def test_each_failure_is_kept_with_its_class_and_signals_are_sent(self):
        heard = []

        def hear(sender, task_result, **_):
            heard.append((sender, task_result.status))

        for signal in signals.task_enqueued, signals.task_started, signals.task_finished:
            signal.connect(hear)
        result = bounce.enqueue()
        harness().drain()
        result.refresh()
        assert [error.exception_class for error in result.errors] == [Returned, Returned]
        assert "no such street" in result.errors[0].traceback
        assert heard == [(TenureBackend, status) for status in ("READY", "RUNNING", "RUNNING", "FAILED")]

    def test_a_task_of_another_backend_can_be_sent_here_and_runs_once(self):
        result = elsewhere.using(backend="default").enqueue()
        harness().drain()
        result.refresh()
        assert (result.status, result.errors[0].exception_class) == ("FAILED", ZeroDivisionError)

    def test_a_cancelled_job_has_failed(self):
        result = write.enqueue("never")
        app.jobs.cancel(result.id)
        result.refresh()
        assert (result.status, result.errors[0].exception_class) == ("FAILED", JobCancelled)

    def test_a_task_is_gone_with_its_transaction_and_so_is_its_result(self):
        with transaction.atomic():
            gone = write.enqueue("gone")
            transaction.set_rollback(True)
        for unknown in gone.id, "not an id", str(place.enqueue("tea").id):
            self.assertRaises(TaskResultDoesNotExist, default_task_backend.get_result, unknown)  # noqa: PT027
        self.assertRaises(TaskResultMismatch, bounce.get_result, write.enqueue("kept").id)  # noqa: PT027

    def test_what_cannot_work_is_refused_at_once(self):
        with self.assertRaisesMessage(InvalidTask, "not valid"):
            write.using(queue_name="unlisted")
        with self.assertRaisesMessage(TypeError, "Unsupported type"):
            write.enqueue(timezone.now())
        with self.assertRaisesMessage(InvalidTaskBackend, "Did you mean 'retries'?"):
            TenureBackend("default", {"OPTIONS": {"retry": 1}})
