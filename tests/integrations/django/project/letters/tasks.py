from django.tasks import task
from shop.models import Order


class Returned(Exception):
    pass


@task(takes_context=True)
def write(context, text):
    Order.objects.create(item=text)
    return text, context.attempt


@task(queue_name="post", priority=7)
async def count(*numbers, start=0):
    return {1: start + sum(numbers)}


@task(retries=1, backoff=0)
def bounce():
    raise Returned("no such street\nValueError: not this one")


@task(backend="at_once")
def elsewhere():
    return 1 / 0
