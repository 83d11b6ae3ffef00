"""Running an interrupted download again fetches only what is missing."""

import signal

import pytest
from object_store import BLOCK, MIB, noise, range_start

from harness import STALL, wait_until

DATA = noise(3 * BLOCK)
PART, LOG, LOCK = ".out.azconn-part", ".out.azconn-resume", ".out.azconn-lock"


def interrupt(store, *flags, by=signal.SIGKILL):
    """Stops a download that has its first two blocks, and gives the healthy proxy for the rerun."""
    store.write("a", DATA)
    store.intercept(lambda request: STALL if (range_start(request) or 0) >= 2 * BLOCK else None)
    process = store.get("a", "out", *flags, how="start")
    wait_until(lambda: store.logged_bytes("out") >= 2 * BLOCK)
    assert process.stop(by).status != 0
    return store.intercept()


def assert_complete(store, data=DATA):
    assert store.files() == ["out"]
    assert (store.directory / "out").read_bytes() == data


@pytest.mark.parametrize("by", [signal.SIGKILL, signal.SIGINT], ids=["kill", "interrupt"])
def test_a_rerun_fetches_only_the_rest(store, by):
    proxy = interrupt(store, by=by)
    assert set(store.files()) - {LOCK} == {PART, LOG} and (by == signal.SIGKILL or LOCK not in store.files())
    header = (store.directory / LOG).read_text().splitlines()[0]
    assert header == f"azconn-resume 1 {store.properties('a').etag} {len(DATA)} {store.container}/a"
    store.get("a", "out")
    assert_complete(store)
    assert min(filter(None, map(range_start, proxy.requests))) >= 2 * BLOCK


def test_a_changed_object_is_fetched_afresh(store):
    interrupt(store)
    store.write("a", new := noise(BLOCK + 7, 1))
    store.get("a", "out")
    assert_complete(store, new)


def test_another_limit_starts_afresh(lake):
    interrupt(lake)
    lake.get("a", "out", "--limit", MIB)
    assert_complete(lake, DATA[:MIB])


DAMAGE = {
    "flipped byte": (PART, lambda old: old[:MIB] + bytes([old[MIB] ^ 1]) + old[MIB + 1 :]),
    "unsynced data": (PART, lambda old: bytes(len(old))),
    "short data": (PART, lambda old: old[:MIB]),
    "long data": (PART, lambda old: old + bytes(len(DATA))),
    "torn log": (LOG, lambda old: old[:-9]),
    "junk log": (LOG, lambda _: noise(500)),
    "impossible ranges": (LOG, lambda old: old + b"9 3 0\n0 99999999999999999999 0\n0 12582912 0\n"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_resume_files_cost_only_time(lake, damage):
    interrupt(lake)
    name, edit = DAMAGE[damage]
    lake.file(name, edit((lake.directory / name).read_bytes()))
    lake.get("a", "out")
    assert_complete(lake)


def test_the_old_file_survives_a_kill(lake):
    old = lake.file("out", b"old")
    interrupt(lake, "--overwrite")
    assert old.read_bytes() == b"old"
    lake.get("a", "out", "--overwrite")
    assert_complete(lake)


def test_resume_files_do_not_make_someone_elses_file_ours(lake):
    interrupt(lake)
    theirs = lake.file("out", bytes(len(DATA)))
    assert "already exists" in lake.get("a", "out", "--delete", how="fails").stderr
    assert theirs.read_bytes() == bytes(len(DATA)) and lake.names() == ["a"]


@pytest.mark.parametrize("deleted", [False, True], ids=["before the delete", "after the delete"])
def test_a_rerun_completes_a_get_that_was_killed_at_its_delete(store, deleted):
    store.write("a", DATA)
    held = []

    def hold_the_delete(request):
        if request.method == "DELETE":
            held.append(deleted and request.forward())
            return STALL

    proxy = store.intercept(hold_the_delete)
    process = store.get("a", "out", "--delete", how="start")
    wait_until(lambda: held)
    process.kill()
    proxy.handler = None
    store.get("a", "out", "--delete")
    assert_complete(store)
    assert store.names() == []


def test_a_rerun_that_forgets_to_overwrite_keeps_the_progress(lake):
    lake.file("out", b"old")
    interrupt(lake, "--overwrite")
    assert "--overwrite" in lake.get("a", "out", how="fails").stderr
    assert lake.logged_bytes("out") >= 2 * BLOCK
