"""The OPC UA peer of `benchmarks.ingest`: a stock asyncua subscription that only stores values.

Its arguments are a URL and node names. It answers each line of input with the number of values so far.
"""

import asyncio
import sys

from asyncua import Client


class Store:
    def __init__(self):
        self.values = []

    def datachange_notification(self, _node, value, _data):
        self.values.append(value)


async def main(url, *names):
    store = Store()
    async with Client(url, timeout=30, watchdog_intervall=30) as client:
        space = await client.get_namespace_index("urn:plant")
        subscription = await client.create_subscription(500, store)
        nodes = [client.get_node(f"ns={space};s={name}") for name in names]
        await subscription.subscribe_data_change(nodes, queuesize=10_000, sampling_interval=0)
        while await asyncio.to_thread(sys.stdin.readline):
            print(len(store.values), flush=True)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
