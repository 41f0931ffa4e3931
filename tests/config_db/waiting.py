import asyncio

DEADLINE_SECONDS = 30


async def soon(awaitable, seconds=DEADLINE_SECONDS):
    return await asyncio.wait_for(awaitable, seconds)


async def take(watch, count):
    return [await soon(anext(watch)) for _ in range(count)]


async def until(condition):
    """Wait for a function, plain or async, to give something true."""
    async with asyncio.timeout(DEADLINE_SECONDS):
        while not (await found if asyncio.iscoroutine(found := condition()) else found):
            await asyncio.sleep(0.01)
