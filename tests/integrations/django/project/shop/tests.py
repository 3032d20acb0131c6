import contextlib
import io
import os

from asgiref.sync import async_to_sync
from django.contrib.auth.models import Permission, User
from django.core.exceptions import SynchronousOnlyOperation
from django.core.management import CommandError, call_command
from django.db import connection, connections, transaction
from django.test import AsyncClient, Client, SimpleTestCase, TestCase, TransactionTestCase

from shop.models import Order
from shop.tasks import place, place_once, place_two
from tenure import ConfigurationError, State
from tenure.contrib.django import app
from tenure.contrib.django.testing import harness
from tenure.testing import isolated

os.environ["TENURE_READ_TOKEN"] = "a token to read with"


def items():
    return [job.arguments["item"] for job in reversed(app.jobs.list())]


@contextlib.contextmanager
def rolled_back():
    with transaction.atomic():
        yield
        transaction.set_rollback(True)


class Anywhere:
    """Each of these begins with no jobs, whatever the one before has left."""

    def test_an_enqueue_joins_atomic_and_its_savepoints(self):
        with rolled_back():
            place.enqueue("gone")
        with transaction.atomic():
            place.enqueue("tea")
            with rolled_back():
                place.enqueue("gone too")
        place.enqueue("日本 50%s")
        assert items() == ["tea", "日本 50%s"]

    def test_async_calls_and_a_named_connection_join_it_too(self):
        with rolled_back():
            async_to_sync(place.aenqueue)("gone")
            async_to_sync(place.using(connection=connection).aenqueue)("gone")
            async_to_sync(app.schedules.aput)("daily", place.prepare("gone"), every="1d")
            place.using(connection=connections["default"]).enqueue("gone")
        assert items() == app.schedules.list() == []

    def test_complete_commits_with_the_handlers_writes(self):
        kept, lost = place_once.enqueue("kept", False), place_once.enqueue("lost", True)
        assert harness().drain() == 2
        assert (kept.result(0), lost.get().state) == ("kept", State.FAILED)
        assert [order.item for order in Order.objects.all()] == ["kept"]


class WithNoDatabase(SimpleTestCase):
    def test_a_test_that_may_not_query_may_not_enqueue(self):
        with self.assertRaisesMessage(AssertionError, "not allowed in SimpleTestCase"):
            place.enqueue("tea")
        with self.assertRaisesMessage(AssertionError, "not allowed"), app.outside_transaction():
            place.enqueue("tea")
        with isolated(app):
            place.enqueue("tea")


class InTestCase(Anywhere, TestCase):
    def test_a_handler_sees_the_tests_rows(self):
        Order.objects.create(item="first")
        job = place.enqueue("second")
        assert [one.id for one in harness().enqueued(place)] == [job.id]
        harness().drain(raise_errors=True)
        assert job.result(0) == 2

    def test_async_code_and_its_sync_steps_see_the_tests_rows_too(self):
        Order.objects.create(item="first")
        job = place_two.enqueue()
        harness().drain(raise_errors=True)
        assert job.result(0) == Order.objects.count() == 3

    async def test_an_async_test_runs_both_kinds_of_handler_in_its_transaction(self):
        await Order.objects.acreate(item="first")
        await place.aenqueue("second")
        job = await place_two.aenqueue()
        await harness().adrain(raise_errors=True)
        assert await job.aresult(0) == await Order.objects.acount() == 4

    async def test_a_plain_enqueue_on_an_event_loop_is_refused_as_it_would_miss_the_transaction(self):
        with self.assertRaisesMessage(SynchronousOnlyOperation, "aenqueue"):
            place.enqueue("tea")

    def test_an_isolated_app_has_a_clock_to_move(self):
        with isolated(app) as jobs:
            place_two.using(delay="1d").enqueue()
            jobs.advance("1d")
            assert (jobs.drain(raise_errors=True), Order.objects.count()) == (1, 2)
        assert items() == []

    def test_a_tick_says_that_it_cannot_see_into_the_test(self):
        with self.assertRaisesMessage(ConfigurationError, "harness().drain()"):
            app.tick()

    def test_call_command_prints_and_raises_as_commands_do(self):
        place.enqueue("tea")
        call_command("tenure", "jobs", "list", "--json", stdout=(output := io.StringIO()))
        assert "shop.tasks.place" in output.getvalue()
        with self.assertRaisesMessage(CommandError, "status 1"):
            call_command("tenure", "jobs", "show", "99999")

    def test_the_model_for_permissions_needs_no_table(self):
        call_command("dumpdata", "--all", stdout=(output := io.StringIO()))
        assert "view_job" in output.getvalue()
        call_command("makemigrations", "--check", "--dry-run", verbosity=0)


class Transactions(Anywhere, TransactionTestCase):
    def test_a_job_is_invisible_until_the_commit(self):
        in_memory = connection.vendor == "sqlite" and connection.is_in_memory_db()
        with transaction.atomic():
            job = place.enqueue("tea")
            assert items() == (["tea"] if in_memory else [])  # in memory, there is only the one connection
        (harness().drain if in_memory else app.tick)()
        assert job.result(0) == 1

    def test_an_enqueue_joins_a_transaction_that_is_managed_by_hand(self):
        transaction.set_autocommit(False)
        place.enqueue("gone")
        transaction.rollback()
        transaction.set_autocommit(True)
        assert items() == []


class DashboardUnderWsgi(TestCase):
    client_class = Client

    def ask(self, method, path, **options):
        return getattr(self.client, method)(f"/staff/jobs/{path}", **options)

    def sign_in(self, *codenames):
        self.client = self.client_class(enforce_csrf_checks=True)
        user = User.objects.create(username="clerk")
        permissions = Permission.objects.filter(content_type__app_label="tenure", codename__in=codenames)
        user.user_permissions.set(permissions)
        self.client.force_login(user)

    def cancel(self, job, site="same-origin"):
        return self.ask(
            "post",
            f"api/jobs/{job.id}/cancel",
            headers={"sec-fetch-site": site},
            content_type="application/json",
        ).status_code

    def test_a_stranger_is_sent_to_djangos_login(self):
        assert self.ask("get", "")["location"] == "/accounts/login/?next=/staff/jobs/"
        assert self.ask("get", "api/jobs").status_code == 401
        token = {"authorization": f"Bearer {os.environ['TENURE_READ_TOKEN']}"}
        assert self.ask("get", "api/jobs", headers=token).status_code == 200

    def test_a_user_without_the_permission_is_refused(self):
        self.sign_in()
        assert self.ask("get", "").status_code == self.ask("get", "api/jobs").status_code == 403

    def test_a_viewer_reads_and_cannot_change(self):
        job = place.enqueue("green tea")
        self.sign_in("view_job")
        self.assertContains(self.ask("get", ""), 'href="/staff/jobs/jobs')
        self.assertContains(self.ask("get", f"jobs/{job.id}"), "green tea")
        self.assertNotContains(self.ask("get", "api/jobs?state=failed"), "green tea")
        assert self.cancel(job) == 403

    def test_a_change_is_made_under_the_users_name_and_only_from_this_site(self):
        job = place.enqueue("tea")
        self.sign_in("view_job", "change_job")
        assert (self.cancel(job, "cross-site"), job.get().state) == (403, State.QUEUED)
        assert (self.cancel(job), job.get().state) == (200, State.CANCELLED)
        assert [deed.actor for deed in job.get().audit] == ["clerk"]


class DashboardUnderAsgi(DashboardUnderWsgi):
    client_class = AsyncClient

    def ask(self, method, path, **options):
        async def ask():
            return await getattr(self.client, method)(f"/staff/jobs/{path}", **options)

        return async_to_sync(ask)()
