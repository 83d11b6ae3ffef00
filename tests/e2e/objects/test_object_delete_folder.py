"""`blob delete -r`."""

from email.utils import formatdate
from time import time

from object_store import once, step

from harness import PTY, azure_error, wait_until


def fill(store, *names):
    for name in names:
        store.write(name, b"x")


def is_listing(request):
    return request.query.get("comp") == "list"


def test_a_prefix_is_a_folder_and_globs_choose_in_it(store):
    names = ["logs-old/a.tmp", "logs/a.log", "logs/a.tmp", "logs/d/é b.tmp", "logs/keep/c.tmp"]
    fill(store, *names)
    flags = ["-r", "--include", "*.tmp", "--exclude", "keep/"]

    planned = store.blob("delete", "logs", *flags, "--dry-run")
    assert [line["name"] for line in planned.lines] == ["a.tmp", "d/é b.tmp"]
    assert "--yes" in store.blob("delete", "logs", *flags, how="fails").stderr
    assert store.names() == names

    assert store.blob("delete", "logs", *flags, "--yes").summary["deleted"] == 2
    assert store.names() == ["logs-old/a.tmp", "logs/a.log", "logs/keep/c.tmp"]


def test_odd_names_are_deleted_and_lead_nowhere_else(blobs):
    fill(blobs, "x", "logs/dot.", "logs/a%2Fb +?#", "logs//b", "logs/empty/")
    blobs.write("logs/marker/", b"")
    assert blobs.blob("delete", "logs/", "-r", "--yes").summary["deleted"] == 4
    assert blobs.names() == ["x"]


def test_a_terminal_is_asked(blobs):
    fill(blobs, "logs/a")
    for answer, left in [("n", ["logs/a"]), ("y", [])]:
        process = blobs.blob("delete", "logs", "-r", how="start", stdin=PTY, stderr=PTY)
        wait_until(lambda process=process: "Really delete every object" in process.stderr)
        process.send(answer + "\n")
        process.wait()
        assert blobs.names() == left


def test_deletes_go_in_batches(blobs):
    blobs.job(*(step("put-object", name=f"logs/{index}", text="x") for index in range(260)))
    proxy = blobs.intercept()
    assert blobs.blob("delete", "logs", "-r", "--yes").summary["deleted"] == 260
    assert (proxy.count(comp="batch"), proxy.count("DELETE"), blobs.names()) == (2, 0, [])


def test_what_changed_after_the_listing_stays(store):
    fill(store, "logs/a", "logs/b", "logs/c")

    def change_after(request):
        listing = request.forward()
        store.write("logs/b", b"newer")
        fill(store, "logs/new")
        return listing

    store.intercept(once(is_listing, change_after))
    result = store.blob("delete", "logs", "-r", "--yes")
    assert (result.summary["deleted"], result.summary["skipped"]) == (2, 1) and "logs/b" in result.stderr
    assert store.names() == ["logs/b", "logs/new"]


def test_age_is_by_the_services_clock(store):
    fill(store, "logs/a")
    flags = ["-r", "--yes", "--older-than", "1h"]
    assert store.blob("delete", "logs", *flags).summary["deleted"] == 0

    def two_hours_on(request):
        listing = request.forward()
        listing.headers["date"] = formatdate(time() + 7200, usegmt=True)
        return listing

    store.intercept(once(is_listing, two_hours_on))
    assert store.blob("delete", "logs", *flags).summary["deleted"] == 1
    assert store.names() == []


def test_a_refused_batch_and_a_leased_object_do_not_stop_the_rest(blobs):
    fill(blobs, "logs/a", "logs/b", "logs/c")
    lease = blobs.client("logs/b").acquire_lease()
    blobs.intercept(lambda request: azure_error(400, "InvalidInput") if request.method == "POST" else None)
    result = blobs.blob("delete", "logs", "-r", "--yes", how="fails")
    lease.release()
    assert (result.status, result.summary["deleted"], result.summary["failed"]) == (1, 2, 1)
    assert "logs/b" in result.stderr and blobs.names() == ["logs/b"]


def test_the_directories_below_go_too(lake):
    fill(lake, "logs/a/b/c", "logs/a/d", "other/e")
    lake.blob("delete", "logs", "-r", "--yes")
    paths = lake.server.filesystem(lake.container).get_paths()
    assert sorted(path.name for path in paths) == ["logs", "other", "other/e"]


def test_a_step_must_name_its_folder(store):
    fill(store, "a", "d/b")
    unnamed, everything = store.job(step("delete-folder"), step("delete-folder", prefix=""))
    assert unnamed["error"]["cause"] == "invalid"
    assert everything["pruned"] == 2 and store.names() == []
