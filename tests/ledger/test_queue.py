"""How the write queue groups commands. The commit here only notes what it was given."""

import asyncio
from threading import Event

from ledger.errors import Unavailable
from ledger.write.queue import WriteQueue


def test_callers_that_began_apart_come_to_share_one_commit():
    batches, begun, all_waiting = [], Event(), Event()

    def commit(commands):
        begun.set()
        all_waiting.wait()
        batches.append(sorted(commands))
        return commands

    async def write(queue, name, times):
        for _ in range(times):
            assert await queue.submit([name]) == [name]
            await asyncio.sleep(0)  # As a client's next request takes a turn of the loop to arrive.

    async def main():
        queue = WriteQueue(commit)
        first = asyncio.create_task(write(queue, "a", 5))
        await asyncio.to_thread(begun.wait)
        others = [asyncio.create_task(write(queue, name, 3)) for name in "bc"]
        await asyncio.sleep(0)
        all_waiting.set()
        await asyncio.gather(first, *others)
        await queue.close()

    asyncio.run(main())
    assert batches == [["a"], *[["a", "b", "c"]] * 3, ["a"]]


def test_a_commit_that_fails_answers_each_of_its_commands_and_the_next_goes_on():
    fault = Unavailable("the disk is full")

    def commit(commands):
        if "doomed" in commands:
            raise fault
        return commands

    async def main():
        queue = WriteQueue(commit)
        answers = [*await asyncio.gather(queue.submit(["doomed"]), queue.submit(["a", "b"])), await queue.submit(["c"])]
        await queue.close()
        return answers

    assert asyncio.run(main()) == [[fault], [fault, fault], ["c"]]
