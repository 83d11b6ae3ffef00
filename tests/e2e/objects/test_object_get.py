"""A get reads one version, checks every range, and gives a file its name only when it is whole."""

import os
import stat
import threading

import pytest
from object_store import BLOCK, MIB, noise, once, range_start, step

from harness import RESET, STALL, Response, azure_error, wait_until

DATA = noise(BLOCK + MIB)


def test_ranges_are_pinned_and_checked(store):
    store.write("a", DATA)
    proxy = store.intercept()
    store.get("a", "out")
    later = [request.headers for request in proxy.requests if range_start(request)]
    checksum = "md5" if store.service == "blob" else "crc64"
    assert len(later) >= 2 and {request.service for request in proxy.requests} == {"blob"}
    assert {headers["if-match"] for headers in later} == {store.properties("a").etag}
    assert {headers[f"x-ms-range-get-content-{checksum}"] for headers in later} == {"true"}


def test_ranges_go_concurrently(store):
    store.write("a", noise(3 * BLOCK))
    proxy = store.intercept(lambda request: STALL if range_start(request) else None)
    store.get("a", "out", how="start")
    wait_until(lambda: sum(bool(range_start(request)) for request in proxy.requests) >= 3)
    assert "out" not in store.files()


FAULTS = {
    "corrupted": lambda reply: reply.corrupted(-1),
    "truncated": lambda reply: reply.truncated(1000),
    "reset": lambda _: RESET,
    "busy": lambda _: azure_error(503, "ServerBusy"),
    "portal": lambda _: Response(200, b"<html>Sign in</html>", {"content-type": "text/html"}),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_range_that_fails_is_fetched_again(store, fault):
    store.write("a", DATA)
    spoiled = set()

    def spoil_each_range_once(request):
        reply = request.forward()
        if reply.status != 206 or range_start(request) in spoiled:
            return reply
        spoiled.add(range_start(request))
        return FAULTS[fault](reply)

    store.intercept(spoil_each_range_once)
    store.get("a", "out")
    assert (store.directory / "out").read_bytes() == DATA and len(spoiled) >= 3
    spoiled.clear()
    assert store.get("a", "-").stdout == DATA


def test_lasting_corruption_reaches_neither_the_file_nor_the_output(store):
    store.write("a", DATA)
    old = store.file("out", b"old")
    store.intercept(lambda request: request.forward().corrupted() if range_start(request) else None)
    to_file = store.get("a", old, "--overwrite", "--delete", how="start")
    assert DATA.startswith(store.get("a", "-", how="fails").stdout)
    result = to_file.wait()
    assert result.status == 1 and "checksum" in result.stderr
    assert (old.read_bytes(), store.names()) == (b"old", ["a"])


def test_data_without_a_checksum_is_refused(store):
    def strip(request):
        reply = request.forward()
        for name in ("content-md5", "x-ms-content-crc64"):
            reply.headers.pop(name, None)
        return reply

    store.write("a", b"data")
    store.intercept(strip)
    assert "no checksum" in store.get("a", "out", how="fails").stderr
    assert store.files() == []


@pytest.mark.parametrize("status", [416, 206])
def test_both_answers_for_an_empty_object_give_an_empty_file(store, status):
    store.write("a", b"")
    reply = azure_error(416, "InvalidRange", {"content-range": "bytes */0"})
    if status == 206:
        reply = Response(206, b"", {"content-range": "bytes 0--1/0", "etag": store.properties("a").etag})
    proxy = store.intercept(lambda request: reply if request.method == "GET" else None)
    store.get("a", "out")
    assert proxy.requests[0].status == status
    assert (store.files(), (store.directory / "out").read_bytes()) == (["out"], b"")


@pytest.mark.parametrize("new", [noise(len(DATA), 1), b"short"], ids=["same size", "shorter"])
def test_an_object_that_changes_midway_is_reported_and_the_old_file_kept(store, new):
    store.write("a", DATA)
    old = store.file("out", b"old")
    store.intercept(once(range_start, lambda _: store.write("a", new)))
    assert "changed" in store.get("a", old, "--overwrite", "--concurrency", 1, how="fails").stderr
    assert (store.files(), old.read_bytes()) == (["out"], b"old")


def test_an_existing_file_is_replaced_only_when_asked(store):
    store.write("a", b"new")
    old = store.file("out", b"the old one")
    assert "--overwrite" in store.get("a", old, how="fails").stderr
    assert "NotFound" in store.get("absent", old, "--overwrite", how="fails").stderr
    assert (store.files(), old.read_bytes()) == (["out"], b"the old one")
    store.get("a", old, "--overwrite")
    assert (store.files(), old.read_bytes()) == (["out"], b"new")


def test_a_file_that_appears_midway_is_kept(blobs):
    blobs.write("a", DATA)
    blobs.intercept(once(range_start, lambda _: blobs.file("out", b"rival") and None))
    assert "already exists" in blobs.get("a", "out", "--delete", how="fails").stderr
    assert (blobs.files(), (blobs.directory / "out").read_bytes()) == (["out"], b"rival")
    assert blobs.names() == ["a"]


def test_a_full_disk_keeps_the_old_file_and_the_object(blobs):
    blobs.write("a", DATA)
    old = blobs.file("out", b"old")
    blobs.cli = blobs.cli.under("prlimit", f"--fsize={MIB}")
    assert "disk is full" in blobs.get("a", old, "--overwrite", "--delete", how="fails").stderr
    assert (old.read_bytes(), blobs.names()) == (b"old", ["a"])


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_a_new_file_follows_the_umask(blobs):
    blobs.write("a", b"x")
    blobs.cli = blobs.cli.under("sh", "-c", 'umask 027; exec "$@"', "sh")
    blobs.get("a", "out")
    assert mode(blobs.directory / "out") == 0o640


@pytest.mark.parametrize("kept", [0o600, 0o755, 0o400], ids=oct)
def test_an_overwritten_file_keeps_its_mode_and_its_part_is_no_more_open(blobs, kept):
    blobs.write("a", DATA)
    old, modes = blobs.file("out", b"old"), []
    old.chmod(kept)
    blobs.intercept(once(range_start, lambda _: modes.append(mode(blobs.directory / ".out.azconn-part"))))
    blobs.get("a", old, "--overwrite")
    assert (mode(old), modes) == (kept, [kept | 0o600])


def test_overwriting_a_symbolic_link_replaces_its_target(blobs):
    blobs.write("a", b"new")
    target, link = blobs.file("target", b"old"), blobs.directory / "link"
    link.symlink_to(target)
    blobs.get("a", link, "--overwrite")
    assert link.is_symlink() and target.read_bytes() == b"new"


def test_a_named_pipe_is_written_to_and_not_replaced(blobs):
    blobs.write("a", DATA)
    os.mkfifo(pipe := blobs.directory / "pipe")
    process = blobs.get("a", pipe, how="start")
    assert pipe.read_bytes() == DATA
    assert process.wait().status == 0 and pipe.is_fifo()


@pytest.mark.parametrize("name", ["é 😀.bin", "n" * 255, ".hidden"], ids=["unicode", "longest", "hidden"])
def test_odd_file_names_work(blobs, name):
    blobs.write("a", b"x")
    blobs.get("a", name)
    assert blobs.files() == [name]


def test_a_bad_destination_is_explained(blobs):
    blobs.write("a", b"x")
    assert "create the directory" in blobs.get("a", "absent/out", how="fails").stderr
    paths = [str(blobs.directory), f"{blobs.directory}/absent/"]
    steps = [step("get-object", name="a", file=path, overwrite=True) for path in paths]
    for answer in blobs.job(*steps, flags=["--dir", blobs.directory]):
        assert "is a directory" in answer["error"]["message"]
    assert blobs.files() == []


def test_a_second_download_at_one_name_is_refused_and_harms_nothing(store):
    store.write("a", DATA)
    store.write("b", b"other")
    go_on = threading.Event()
    proxy = store.intercept(lambda request: go_on.wait(60) and None if range_start(request) else None)
    first = store.get("a", "out", how="start")
    wait_until(lambda: any(map(range_start, proxy.requests)))
    assert "locked by another" in store.get("b", "out", "--overwrite", how="fails").stderr
    go_on.set()
    assert first.wait().status == 0
    assert store.files() == ["out"] and (store.directory / "out").read_bytes() == DATA


def test_racing_downloads_leave_one_whole_file(lake):
    versions = [noise(MIB, seed) for seed in range(6)]
    for index, data in enumerate(versions):
        lake.write(str(index), data)
    racers = [lake.get(index, "out", "--delete", how="start") for index in range(len(versions))]
    [winner] = [index for index, racer in enumerate(racers) if racer.wait().status == 0]
    assert lake.files() == ["out"] and (lake.directory / "out").read_bytes() == versions[winner]
    assert lake.names() == [str(index) for index in range(len(versions)) if index != winner]


def test_a_download_whose_part_was_replaced_neither_publishes_it_nor_deletes(lake):
    """As when someone clears away hidden files and starts another download to the same name."""
    lake.write("a", DATA)

    def replace_the_part(_):
        (lake.directory / ".out.azconn-part").unlink()
        lake.file(".out.azconn-part", b"the start of another download")

    lake.intercept(once(range_start, replace_the_part))
    result = lake.get("a", "out", "--delete", check=False)
    assert (result.status, lake.names()) == (1, ["a"]) and "out" not in lake.files()


@pytest.mark.parametrize("rival", ["a", "b"], ids=["same object", "another object"])
def test_two_downloads_with_no_lock_between_them_publish_and_delete_only_what_is_whole(lake, rival):
    """Removing the lock file lets the second one in, as a host or a mount without locks would."""
    versions = {"a": DATA, "b": noise(len(DATA), 1)}
    for name, data in versions.items():
        lake.write(name, data)
    go_on = threading.Event()

    def damage_after_the_rival_is_done(request):
        if range_start(request):
            go_on.wait(60)
            return request.forward().corrupted()

    proxy = lake.intercept(damage_after_the_rival_is_done)
    first = lake.get("a", "out", "--overwrite", "--delete", how="start")
    wait_until(lambda: any(map(range_start, proxy.requests)))
    (lake.directory / ".out.azconn-lock").unlink()
    lake.intercept()
    lake.get(rival, "out", "--overwrite")
    go_on.set()
    assert first.wait().status == 1 and lake.names() == ["a", "b"]
    assert lake.files() == ["out"] and (lake.directory / "out").read_bytes() == versions[rival]
