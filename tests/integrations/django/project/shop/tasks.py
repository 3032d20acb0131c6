from asgiref.sync import sync_to_async
from django.db import connection, transaction
from django.utils.functional import SimpleLazyObject

import tenure
from shop.models import Order
from tenure.contrib.django import app

first_order = SimpleLazyObject(Order.objects.get)  # looking for tasks must not evaluate this


@tenure.task
def place(item: str) -> int:
    Order.objects.create(item=item)
    return Order.objects.count()


@app.task(retries=0)
def place_once(item: str, fail_inside: bool) -> str:
    with transaction.atomic():
        Order.objects.create(item=item)
        tenure.current().complete(item)
        if fail_inside:
            raise RuntimeError("inside")
    raise RuntimeError("after the commit")


@app.task
def backend_pid() -> int:
    with connection.cursor() as cursor:
        cursor.execute("select pg_backend_pid()")
        return cursor.fetchone()[0]


@app.task
async def backend_pid_async() -> int:
    return await sync_to_async(backend_pid.declaration.function)()


@app.workflow
async def backend_pid_in_a_step(flow) -> int:
    return await flow.step("ask", backend_pid.declaration.function)


@app.workflow
def backend_pid_in_an_async_step(flow) -> int:
    return flow.step("ask", backend_pid_async.declaration.function)


@app.workflow
async def place_two(flow) -> int:
    await Order.objects.acreate(item="async")
    return await flow.step("sync", place, "sync")
