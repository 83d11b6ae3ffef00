"""The timeout measures lack of progress, and a terminal shows progress."""

import re
import threading

import pytest
from object_store import BLOCK, MIB, is_block, noise, once, problem, range_start, step
from slow_link import slow_link

from harness import PTY, STALL, wait_until


def test_a_stalled_request_is_repeated(store):
    data = noise(BLOCK + 1)
    proxy = store.intercept(stalled_block := once(is_block, lambda _: STALL))
    store.put("a", "-", "--timeout", 2, input=data)
    proxy.handler = stalled_range = once(range_start, lambda request: request.forward().stalled(1000))
    assert store.get("a", "-", "--timeout", 2).stdout == data
    assert stalled_block.hits and stalled_range.hits


def test_a_lasting_stall_is_a_timeout(blobs):
    blobs.intercept(lambda _: STALL)
    [answer] = blobs.job(step("get-object", name="a"), timeout=1, max_retries=0)
    assert problem(answer) == ("read", "timed-out")


@pytest.mark.parametrize("direction", ["put", "get"])
def test_a_slow_shared_link_does_not_time_out(lake, direction):
    """Each block takes about three times the timeout, and one that timed out would not be repeated."""
    data = noise(3 * BLOCK)
    lake.file("file", data) if direction == "put" else lake.write("a", data)
    with slow_link(lake.server, 2 * MIB) as link:
        lake.cli = lake.cli.on(link)
        lake.blob(direction, "a", "file", "--timeout", 2, "--max-retries", 0)
    assert lake.read("a") == data == (lake.directory / "file").read_bytes()


@pytest.mark.parametrize("direction", ["put", "get"])
def test_a_terminal_shows_a_bar_with_rate_and_time_left(lake, direction):
    data, go_on = noise(2 * BLOCK), threading.Event()
    lake.file("file", data) if direction == "put" else lake.write("a", data)

    def hold_the_second_half(request):
        if range_start(request) or request.body[:16] == data[BLOCK : BLOCK + 16]:
            go_on.wait(60)

    lake.intercept(hold_the_second_half)
    process = lake.blob(direction, "a", "file", how="start", stderr=PTY)
    wait_until(lambda: re.search(r"[\d.]+ [KM]iB/8\.00 MiB, [\d.]+ \w+/s, \w+ left", process.stderr))
    go_on.set()
    assert f"{lake.container}/a: 8.00 MiB in" in process.wait().stderr


def test_without_a_terminal_there_is_only_the_summary(lake):
    result = lake.put("a", lake.file("in", noise(2 * BLOCK)))
    assert (result.stdout, len(result.stderr.splitlines())) == (b"", 1)
    assert list(result.summary) == ["container", "name", "size", "etag", "seconds"]
