"""Two writers at one file lose nothing, on hosts that have no file locks."""

import fcntl
import random
import resource
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import pytest

from harness import json_lines, wait_until

PAIRS = [
    ("node", "node"),
    ("python", "python"),
    ("node", "python"),
    ("node", "command"),
    ("python", "command"),
]
PAIR_NAMES = ["-".join(pair) for pair in PAIRS]


class Meeting:
    """Holds each writer's `nth` request until the other has got as far or has ended, so they overlap."""

    def __init__(self, nth):
        self._nth, self._barrier = nth, threading.Barrier(2, timeout=120)

    def place(self, proxy):
        def wait_for_the_other(request):
            if proxy.requests.index(request) + 1 == self._nth:
                with suppress(threading.BrokenBarrierError):
                    self._barrier.wait()

        proxy.handler = wait_for_the_other
        return proxy

    def results(self, processes):
        def finish(process):
            try:
                return process.wait()
            finally:
                self._barrier.abort()

        with ThreadPoolExecutor() as pool:
            return list(pool.map(finish, processes))


@pytest.fixture
def drain(azconn, node, python):
    """`drain(host, server)` is a runner that drains the queue given as its argument."""
    # In many short runs, since each start mends the file's end, which the other may be writing.
    in_node = """
        const c = open();
        while (c.drainQueue(args[0], { file: "shared.jsonl" }, { max: 8 }).received);
    """
    in_python = """
        c = open()
        while c.drain_queue(args[0], Record(file="shared.jsonl"), Record(max=8)).received: pass
    """
    command = replace(azconn, command=(*azconn.command, "queue", "drain", "--out", "shared.jsonl"))
    return lambda host, server: {
        "node": node(server, in_node),
        "python": python(server, in_python),
        "command": command.on(server),
    }[host]


def fill(azconn, server, name, bodies):
    queue = server.queues.create_queue(name)
    azconn.on(server).run("queue", "put", name, "--lines", "-", input="\n".join(bodies))
    return queue


@pytest.mark.parametrize("hosts", PAIRS, ids=PAIR_NAMES)
def test_two_drains_into_one_file(hosts, azconn, drain, fake, intercept, name, tmp_path):
    # Batches of these take many writes each. Azurite would need minutes for them.
    bodies = [f"{number} {'x' * 20_000}" for number in range(800)]
    queues = [fill(azconn, fake, f"{name}-{side}", bodies[side::2]) for side in (0, 1)]
    meeting = Meeting(nth=1)

    drains = [
        drain(host, meeting.place(intercept(fake))).start(queue.queue_name)
        for host, queue in zip(hosts, queues, strict=True)
    ]

    results = meeting.results(drains)
    saved = {line["text"] for line in json_lines(tmp_path / "shared.jsonl")}
    assert len(set(bodies) - saved) == 0, [result.stderr for result in results]
    assert [result.status for result in results] == [0, 0], [result.stderr for result in results]
    assert [queue.get_queue_properties().approximate_message_count for queue in queues] == [0, 0]


@pytest.mark.parametrize("hosts", PAIRS, ids=PAIR_NAMES)
def test_a_drain_that_cannot_write_spares_what_another_saved(hosts, azconn, drain, azurite, intercept, name):
    bodies = [f"{number} {'x' * 1000}" for number in range(10)]
    unsaved = fill(azconn, azurite, f"{name}-0", ["no room"])
    fill(azconn, azurite, f"{name}-1", bodies)
    other_has_ended = threading.Event()
    proxy = intercept(azurite, lambda request: other_has_ended.wait(200) and None)
    failing = drain(hosts[0], proxy).start(f"{name}-0")
    wait_until(lambda: proxy.requests, timeout=200)
    resource.prlimit(failing.popen.pid, resource.RLIMIT_FSIZE, (4096, 4096))

    drain(hosts[1], azurite).run(f"{name}-1")
    other_has_ended.set()

    assert failing.wait().status == 1
    assert sorted(line["text"] for line in json_lines(azconn.cwd / "shared.jsonl")) == bodies
    assert unsaved.get_queue_properties().approximate_message_count == 1


@pytest.mark.parametrize("hosts", PAIRS, ids=PAIR_NAMES)
def test_two_downloads_to_one_file(hosts, azconn, node, python, azurite, intercept, container, tmp_path):
    contents = {name: random.Random(name).randbytes(9 << 20) for name in ("first", "second")}
    for name, content in contents.items():
        azurite.container(container).upload_blob(name, content)
    in_node = 'open().getObject({ container: args[0], name: args[1], file: "shared", delete: true });'
    in_python = 'open().get_object(Record(container=args[0], name=args[1], file="shared", delete=True))'
    start = {
        "node": lambda server, name: node(server, in_node).start(container, name),
        "python": lambda server, name: python(server, in_python).start(container, name),
        "command": lambda server, name: azconn.on(server).start(
            "blob", "get", f"{container}/{name}", "shared", "--delete"
        ),
    }
    meeting = Meeting(nth=2)

    gets = [
        start[host](meeting.place(intercept(azurite)), name)
        for host, name in zip(hosts, contents, strict=True)
    ]

    results = dict(zip(contents, meeting.results(gets), strict=True))
    file = tmp_path / "shared"
    held = [name for name, content in contents.items() if file.exists() and file.read_bytes() == content]
    assert held or not file.exists(), "the file is a mixture"
    assert sorted([*held, *azurite.container(container).list_blob_names()]) == sorted(contents)
    assert [name for name, result in results.items() if result.status == 0] == held
    assert held, [result.stderr for result in results.values()]


def test_a_drain_holds_no_lock_on_its_archive(azconn, azurite, queue, tmp_path):
    """On an SMB share a lock is mandatory, and would shut out the drain's own writes."""
    azurite.queue(queue).send_message("hello")
    worker = azconn.on(azurite).start("queue", "drain", queue, "--follow", "--out", "archive.jsonl")
    wait_until(lambda: azurite.queue(queue).get_queue_properties().approximate_message_count == 0)

    with (tmp_path / "archive.jsonl").open() as archive:
        fcntl.flock(archive, fcntl.LOCK_EX | fcntl.LOCK_NB)

    assert worker.stop().status == 0
