"""A web service that counts primes in the background. Run it with `uvicorn main:api`."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from math import isqrt
from typing import Annotated

from fastapi import Body, Depends, FastAPI, HTTPException, Path, Request, Response
from pydantic import BaseModel

from tenure import App, JobNotFound, JobSnapshot, State, Worker, current
from tenure.web import dashboard

BLOCK = 100_000

app = App(os.environ.get("TENURE_DATABASE_URL", "sqlite:///jobs.db"))


@app.task(timeout="10m")
def count_primes(below: int) -> int:
    count = 0
    for start in range(2, below, BLOCK):
        current().check()  # an embedded worker cannot stop a thread, so the handler must look
        end = min(start + BLOCK, below)
        sieve = bytearray([1]) * (end - start)
        for factor in range(2, isqrt(end) + 1):
            first = max(factor * factor - start, -start % factor)
            sieve[first::factor] = bytes(len(sieve[first::factor]))
        count += sum(sieve)
        current().progress(end, below, f"{count:,} so far")
    return count


@asynccontextmanager
async def lifespan(_: FastAPI) -> AsyncIterator[None]:
    async with Worker(app, concurrency=2):
        yield


api = FastAPI(title="Primes", lifespan=lifespan)
api.mount("/tenure", dashboard(app))  # closed until TENURE_ADMIN_TOKEN or TENURE_READ_TOKEN is set


class Count(BaseModel):
    state: State
    percent: int
    message: str | None
    primes: int | None


async def find(id: Annotated[int, Path(ge=1, lt=2**63)]) -> JobSnapshot:
    with suppress(JobNotFound):
        job = await app.jobs.aget(id)
        if job.task == count_primes.name:  # an id from a URL could be that of any job
            return job
    raise HTTPException(404, f"There is no count {id}.")


@api.post("/counts", status_code=202)
async def start(
    below: Annotated[int, Body(embed=True, ge=2, le=10**9)], request: Request, response: Response
) -> dict[str, int]:
    job = await count_primes.aenqueue(below)
    response.headers["location"] = str(request.url_for("progress", id=job.id))
    return {"id": job.id}


@api.get("/counts/{id}")
async def progress(job: Annotated[JobSnapshot, Depends(find)]) -> Count:
    done, message = (job.progress.done, job.progress.message) if job.progress else (0, None)
    percent = 100 if job.state is State.SUCCEEDED else int(100 * done / job.arguments["below"])
    return Count(state=job.state, percent=percent, message=message, primes=job.result)


@api.delete("/counts/{id}", status_code=204)
async def cancel(job: Annotated[JobSnapshot, Depends(find)]) -> None:
    await app.jobs.acancel(job.id)
