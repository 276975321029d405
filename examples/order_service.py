"""A shop whose orders are charged, packed and shipped, however often its workers are killed.

    pip install fastapi uvicorn
    uvicorn order_service:app --app-dir examples --workers 2
    curl -X PUT localhost:8000/orders/A1 --json '{"item": "kettle", "cents": 2500}'

Kill the service with `kill -9` while the order is being packed, and start it again. The order
ships, and ledger.jsonl shows that it was charged once.

    curl localhost:8000/progress/job-1
"""

import asyncio
import json
import logging
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI, HTTPException, Request
from pydantic import BaseModel

import callboard
import callboard.aio

PACKING_S = float(os.environ.get("PACKING_S", 10))
log = logging.getLogger("orders")


class Order(BaseModel):
    item: str
    cents: int


async def call_provider(action: str, order_id: str, **details: object) -> str:
    """Stands for the API of a bank or a carrier, and writes down every call that it gets.

    A step that is killed halfway runs again. Its key is the same each time, so a real provider
    would act on the first call and give the second the same answer.
    """
    key = callboard.current_step().idempotency_key
    line = {"action": action, "order": order_id, "key": key, "pid": os.getpid(), **details}
    with open("ledger.jsonl", "a") as ledger:  # noqa: ASYNC230
        ledger.write(json.dumps(line) + "\n")
    await asyncio.sleep(0.1)
    return f"{action}-{order_id}"


async def charge(order_id: str, cents: int) -> str:
    return await call_provider("charge", order_id, cents=cents)


async def ship(order_id: str, item: str, receipt: str) -> str:
    return await call_provider("ship", order_id, item=item, receipt=receipt)


@callboard.workflow
async def fulfil(flow: callboard.Flow, order_id: str, order: Order) -> str:
    # After a restart this runs again from the top. The log lines repeat, and the steps do not.
    receipt = await flow.step(charge, order_id, order.cents, retries=3)
    log.info("Charged", extra={"order": order_id})
    await flow.sleep(PACKING_S)
    tracking = await flow.step(ship, order_id, order.item, receipt, retries=3)
    log.info("Shipped", extra={"order": order_id})
    return tracking


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    """Each worker opens the store, and takes up the orders that were under way."""
    async with callboard.aio.open_runtime(".callboard", workflows=[fulfil]) as rt:
        app.state.rt, app.state.shop = rt, await rt.session("shop")
        yield


app = FastAPI(lifespan=lifespan)


@app.put("/orders/{order_id}", status_code=202)
async def place_order(order_id: str, order: Order, request: Request) -> dict[str, str]:
    """The order is on disk before the reply. Sending it again joins the same workflow."""
    try:
        job = await request.app.state.shop.start(fulfil, order_id, order, key=order_id)
    except callboard.KeyConflictError:
        raise HTTPException(409, f"Order {order_id} was placed with other details.") from None
    return {"progress": f"/progress/{job.id}"}


@app.get("/progress/{job_id}")
async def show_progress(job_id: str, request: Request) -> dict[str, str | None]:
    try:
        job = await request.app.state.rt.job(job_id)
    except (callboard.NotFoundError, callboard.InvalidInputError):
        raise HTTPException(404, "There is no such order.") from None
    status = (await job.info()).status
    return {"status": status, "tracking": await job.result() if status == "succeeded" else None}
