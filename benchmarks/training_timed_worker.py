"""`mtlkt`, printing when each Kafka batch began and ended, its model, and the event loop's longest stall meanwhile."""

import asyncio
import json
import time

from streams import cli
from streams.kafka.engine import KafkaEngine


def main():
    process, stalls, tickers = KafkaEngine.process, [0.0], []

    async def tick():
        while True:
            began = time.time()
            await asyncio.sleep(0.002)
            stalls.append(time.time() - began)

    async def timed(engine, arrivals):
        tickers[:] = tickers or [asyncio.ensure_future(tick())]
        began = time.time()
        await process(engine, arrivals)
        print(json.dumps([began, time.time(), engine.tracker.model.name, max(stalls)]), flush=True)
        stalls[:] = [0.0]

    KafkaEngine.process = timed
    cli.main()


if __name__ == "__main__":
    main()
