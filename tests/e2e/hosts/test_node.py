"""What the npm package does as a host: sockets, leases, files and the end of a connection."""

import os
import random
import stat
from pathlib import Path

import pytest

from harness import STALL, azure_error, wait_until

# Lets the test look at the process, and lets timers run, until it writes a line.
PAUSE = """
const pause = (mark = "paused") => new Promise((resolve) => {
  show(mark);
  process.stdin.resume().once("data", () => resolve(process.stdin.pause()));
});
"""


def descriptors(process):
    """What each of them is open on."""
    return [os.path.realpath(link) for link in Path(f"/proc/{process.popen.pid}/fd").iterdir()]


def sockets(process):
    return sum("socket:" in target for target in descriptors(process))


def paused(process):
    assert process.read_line() == '"paused"', process.stderr
    return process


def test_a_drain_uses_no_more_sockets_than_requests_in_flight(node, fake, intercept, name):
    fake.queues.create_queue(name)
    proxy = intercept(fake)
    script = """
        const c = open({ concurrency: 8 });
        c.putMessages(args[0], Array.from({ length: 600 }, () => ({ text: "order" })), {});
        show(c.drainQueue(args[0], { file: "archive.jsonl" }, {}).deleted);
        await pause();
    """
    process = node(proxy, PAUSE + script).start(name)
    assert process.read_line() == "600"
    assert sockets(paused(process)) <= 8
    assert len({request.client_port for request in proxy.requests}) <= 16


@pytest.mark.parametrize("moment", ["before the reply", "within the reply"])
def test_a_request_that_is_given_up_closes_its_socket(node, azurite, intercept, queue, moment):
    stall = {"before the reply": lambda _: STALL, "within the reply": lambda r: r.forward().stalled(10)}
    script = """
        const c = open({ timeout: 1, maxRetries: 1 });
        show(thrownBy(() => c.peekMessages(args[0], {})).cause);
        await pause();
    """
    process = node(intercept(azurite, stall[moment]), PAUSE + script).start(queue)
    assert process.read_line() == '"timed-out"'
    assert sockets(paused(process)) == 0


def test_disconnected_connections_keep_no_descriptors(node, azurite, queue, container, tmp_path):
    azurite.container(container).upload_blob("object", b"x" * 100_000)
    script = """
        const kept = [];
        for (let round = 0; round < 5; round++) {
          const c = open({ container: args[1] });
          c.countMessages(args[0]);
          kept.push(c, c.startDrain(args[0], { file: `${round}.jsonl` }, { follow: true }));
          kept.at(-1).advance(50);
          kept.push(c.openDownload({ name: "object" }), c.startGet({ name: "object", file: `${round}.bin` }));
          c.disconnect();
        }
        await pause();
    """
    process = paused(node(azurite, PAUSE + script).start(queue, container))
    assert sockets(process) == 0
    assert [target for target in descriptors(process) if target.startswith(str(tmp_path))] == []


def test_a_reader_outlives_the_last_reference_to_its_connection(node, azurite, queue):
    azurite.queue(queue).send_message("hello")
    script = """
        const reader = open().openQueue(args[0], {});
        for (let round = 0; round < 3; round++) await new Promise((resolve) => setTimeout(resolve, 20, gc()));
        show(reader.next(1, 60_000).messages.map(({ text }) => text));
    """
    assert node(azurite, script).run(queue).lines == [["hello"]]


HOLD_A_MESSAGE = """
    const reader = open().openQueue(args[0], { visibility: 6 });
    const [message] = reader.next(1, 60_000).messages;
    await pause();
"""


def test_leases_are_renewed_between_calls(node, azurite, intercept, queue):
    azurite.queue(queue).send_message("slow work")
    proxy = intercept(azurite)
    # It never closes the reader, whose timer must not keep the process alive.
    process = paused(node(proxy, PAUSE + HOLD_A_MESSAGE + "reader.ack([message.id]);").start(queue))

    wait_until(lambda: proxy.count("PUT") >= 4, timeout=30)
    assert azurite.queue(queue).receive_message() is None
    process.send("\n")

    assert process.wait().status == 0, process.stderr
    assert azurite.queue(queue).get_queue_properties().approximate_message_count == 0


def test_a_renewal_refused_between_calls_is_a_problem_of_the_next_batch(node, azurite, intercept, queue):
    azurite.queue(queue).send_message("slow work")
    refusal = azure_error(403, "AuthorizationPermissionMismatch")
    proxy = intercept(azurite, lambda request: refusal if request.method == "PUT" else None)
    process = paused(node(proxy, PAUSE + HOLD_A_MESSAGE + "show(reader.next(1, 0).problems);").start(queue))

    wait_until(lambda: any(request.status for request in proxy.matching("PUT")), timeout=30)
    process.send("\n")

    assert 403 in [problem.get("status") for problem in process.wait().lines[-1]]


@pytest.mark.parametrize("mode", [0o600, 0o400, 0o755], ids=oct)
def test_an_overwritten_file_keeps_its_mode(node, azurite, intercept, container, tmp_path, mode):
    content = random.Random(1).randbytes(5 << 20)
    azurite.container(container).upload_blob("object", content)
    file = tmp_path / "private"
    file.write_text("old")
    file.chmod(mode)
    modes_on_the_way = set()

    def look(request):
        for part in tmp_path.glob("*-part"):
            if part.stat().st_size:
                modes_on_the_way.add(stat.S_IMODE(part.stat().st_mode))

    script = """
        const c = open({ container: args[0], concurrency: 1 });
        c.getObject({ name: "object", file: "private", overwrite: true });
    """
    node(intercept(azurite, look), script).run(container)

    assert (stat.S_IMODE(file.stat().st_mode), file.read_bytes()) == (mode, content)
    assert modes_on_the_way == {mode | 0o600}


def test_a_file_that_cannot_grow_is_an_error_and_the_connection_lives(node, azurite, queue, container):
    azurite.container(container).upload_blob("object", b"x" * 100_000)
    azurite.queue(queue).send_message("x" * 10_000)
    script = """
        const c = open({ container: args[1] });
        show(thrownBy(() => c.getObject({ name: "object", file: "copy", delete: true })).cause);
        show(thrownBy(() => c.drainQueue(args[0], { file: "archive.jsonl" }, {})).cause);
        show([c.statObject({ name: "object" }).size, c.countMessages(args[0])]);
    """
    limited = node(azurite, script).under("prlimit", "--fsize=4096")
    assert limited.run(queue, container).lines == ["disk", "disk", [100_000, 1]]


@pytest.mark.parametrize(
    ("ending", "status"),
    [("", 0), ("process.exit(3);", 3), ("throw new Error();", 1), ("c[Symbol.dispose]();", 0)],
)
def test_objects_are_cleaned_up_without_a_disconnect_if_that_was_asked(
    node, azurite, container, ending, status
):
    script = """
        open({ container: args[0] }).putObject({ name: "kept" }, { text: "a" });
        const c = open({ container: args[0], deleteObjectsWhenFinished: true });
        c.putObject({ name: "temporary" }, { text: "b" });
    """
    assert node(azurite, script + ending).run(container, check=False).status == status
    assert list(azurite.container(container).list_blob_names()) == ["kept"]


def test_a_clean_up_that_fails_at_exit_says_so(node, azurite, intercept, container):
    proxy = intercept(azurite)
    script = """
        const c = open({ container: args[0], deleteObjectsWhenFinished: true });
        c.putObject({ name: "left" }, { text: "b" });
        await pause();
    """
    process = paused(node(proxy, PAUSE + script).start(container))
    proxy.handler = lambda request: azure_error(403, "AuthorizationPermissionMismatch")
    process.send("\n")
    assert process.wait().stderr.startswith("azconn: ")


def test_a_certificate_is_checked_against_nodes_roots(node, azurite_tls):
    script = 'show(thrownBy(() => open({ maxRetries: 0 }).listQueues())?.message ?? "listed");'
    runner = node(azurite_tls, script).with_env(SSL_CERT_FILE=None)
    assert "NODE_EXTRA_CA_CERTS" in runner.run().lines[0]
    assert runner.with_env(NODE_EXTRA_CA_CERTS=azurite_tls.ca).run().lines == ["listed"]


def test_a_refused_connection_is_known_to_have_sent_nothing(node, intercept):
    stopped = intercept(None)
    stopped.close()
    script = (
        'show(thrownBy(() => open({ maxRetries: 0 }).putMessage("orders", { text: "a" }, { retry: false })));'
    )
    (error,) = node(stopped, script).run().lines
    assert error["cause"] == "unavailable" and "connection refused" in error["message"]


def test_a_folder_goes_up_and_comes_down_with_its_times(node, azurite, container, tmp_path):
    (tmp_path / "up/below").mkdir(parents=True)
    for name in ("a.txt", "below/b.txt", "left-out.log"):
        (tmp_path / "up" / name).write_text(name)
        os.utime(tmp_path / "up" / name, ns=(0, 1_700_000_000_123_456_789))
    script = """
        const c = open({ container: args[0] });
        show(c.putFolder({ directory: "up", include: ["*.txt"] }).transferred);
        for (const _ of "12") show(c.getFolder({ directory: "down", sync: true }).transferred);
    """
    assert node(azurite, script).run(container).lines == [2, 2, 0]
    assert (tmp_path / "down/below/b.txt").read_text() == "below/b.txt"
    assert int((tmp_path / "down/a.txt").stat().st_mtime) == 1_700_000_000


def test_names_that_node_would_misread_are_refused_or_skipped(node, azurite, container, tmp_path):
    (tmp_path / "up").mkdir()
    (tmp_path / "up/b").write_text("another file")
    (tmp_path / os.fsdecode(b"up/caf\xe9")).write_text("latin-1")
    script = r"""
        const c = open({ container: args[0] });
        show(isStorageError(thrownBy(() => c.putObject({ name: "wrong", file: "up\\b" }, {}))));
        show(c.putFolder({ directory: "up" }).skipped);
    """
    assert node(azurite, script).run(container).lines == [True, 1]
    assert list(azurite.container(container).list_blob_names()) == ["b"]
