"""-r: whole trees, globs, failures and what is printed."""

import signal
from hashlib import md5

import pytest
from azure.storage.blob import ContentSettings
from object_store import MIB, is_publish, noise, once, step
from trees import AWKWARD, TIME, TIME_TEXT, counts, direction, on_disk, plant, stored, upload

from harness import PTY, STALL, wait_until


def test_a_tree_arrives_whole_and_leaves_nothing_else(way):
    way.fill_source(AWKWARD)
    result = way.run("-r")
    assert way.target() == AWKWARD
    assert counts(result) == {"transferred": len(AWKWARD)}
    assert result.summary["bytes"] == sum(map(len, AWKWARD.values()))
    assert result.stdout == b""


def test_a_put_stores_each_files_time_and_type(store, local):
    plant(local, {"index.html": b"<p>", "large": noise(5 * MIB)})
    store.put("p", local, "-r", "--metadata", "owner=ann")
    for name in ("p/index.html", "p/large"):
        metadata = store.properties(name).metadata
        assert (metadata["mtime"], metadata["owner"]) == (TIME_TEXT, "ann")
    assert store.properties("p/index.html").content_settings.content_type == "text/html"


def test_a_get_restores_the_stored_time_or_else_that_of_the_last_write(blobs, local):
    upload(blobs, {"small": b"x", "large": noise(MIB), "empty": b""}, metadata={"mtime": TIME_TEXT})
    upload(blobs, {"zoned": b"x"}, metadata={"Mtime": "2020-09-13T14:26:40.123456789+02:00"})
    upload(blobs, {"garbled": b"x"}, metadata={"mtime": "yesterday"})
    blobs.get("p", local, "-r")
    assert {(local / name).stat().st_mtime_ns for name in ("small", "large", "empty", "zoned")} == {TIME}
    assert (local / "garbled").stat().st_mtime == blobs.properties("p/garbled").last_modified.timestamp()
    assert counts(blobs.get("p", local, "--sync")) == {"unchanged": 5}


@pytest.mark.parametrize("prefix", ["logs", "logs/"])
def test_a_prefix_is_a_folder(store, local, prefix):
    for name in ("logs/a", "logs-old/b", "logs.txt"):
        store.write(name, b"x")
    store.get(prefix, local, "-r")
    assert on_disk(local) == {"a": b"x"}
    (local / "a").rename(local / "c")
    store.put(prefix, local, "--sync", "--prune")
    assert store.names() == ["logs-old/b", "logs.txt", "logs/c"]


def test_a_whole_container_can_be_the_folder(store, local, tmp_path):
    plant(local, {"a/b": b"x"})
    store.cli.run("blob", "put", store.container, local, "-r")
    store.cli.run("blob", "get", store.container, tmp_path / "new/below", "-r")
    assert (store.names(), on_disk(tmp_path / "new")) == (["a/b"], {"below/a/b": b"x"})


def test_globs_choose_at_any_depth_unless_they_have_a_slash(way):
    chosen = ["a.log", "x/y/b.log", "docs/c.md"]
    others = ["a.txt", "x/docs/c.md", "x/cache/d.log", "debug.log"]
    way.fill_source(dict.fromkeys(chosen + others, b"x"))
    way.run(
        "-r", "--include", "*.log", "--include", "docs/*.md", "--exclude", "cache", "--exclude", "debug.*"
    )
    assert sorted(way.target()) == sorted(chosen)


def test_nothing_is_overwritten_unless_asked_and_the_rest_goes_on(way):
    new = {"small": b"new", "large": noise(5 * MIB), "other": b"x"}
    way.fill_source(new)
    way.fill_target({"small": b"old", "large": b"old"})
    result = way.run("-r", how="fails")
    assert (result.status, counts(result)) == (1, {"transferred": 1, "failed": 2})
    assert way.target() == {"small": b"old", "large": b"old", "other": b"x"}
    assert all(word in result.stderr for word in ('/small"', '/large"', "--overwrite"))
    way.run("-r", "--overwrite")
    assert way.target() == new


def test_a_file_that_appears_during_a_get_is_not_overwritten(blobs, local):
    upload(blobs, {"a": b"theirs"})
    blobs.intercept(once(lambda request: request.path.endswith("/a"), lambda _: plant(local, {"a": b"mine"})))
    assert "already exists" in blobs.get("p", local, "-r", how="fails").stderr
    assert on_disk(local) == {"a": b"mine"}


def test_a_replaced_file_keeps_its_mode(blobs, local):
    upload(blobs, {"key": b"new"})
    plant(local, {"key": b"older"})
    (local / "key").chmod(0o600)
    blobs.get("p", local, "--sync")
    assert (on_disk(local), (local / "key").stat().st_mode & 0o777) == ({"key": b"new"}, 0o600)


def test_each_of_very_many_failures_is_named(lake, local):
    names = [f"{number}." for number in range(2500)]
    plant(local, dict.fromkeys([*names, "good"], b""))
    result = lake.put("p", local, "-r", how="fails")
    assert counts(result) == {"transferred": 1, "failed": 2500}
    assert result.stderr.count("ends in a dot") == 2500


def test_a_file_that_keeps_failing_its_checksum_is_absent(lake, local):
    upload(lake, {"bad": b"content", "good": b"content"})
    lake.intercept(lambda request: request.forward().corrupted() if request.path.endswith("/bad") else None)
    result = lake.get("p", local, "-r", "--max-retries", 1, how="fails")
    assert on_disk(local) == {"good": b"content"}
    assert "/bad" in result.stderr and "checksum" in result.stderr


def test_a_stored_md5_is_checked(lake, local):
    wrong = ContentSettings(content_md5=bytearray(md5(b"other").digest()))
    lake.server.container(lake.container).upload_blob("p/a", b"content", content_settings=wrong)
    assert "--ignore-md5" in lake.get("p", local, "-r", how="fails").stderr
    assert on_disk(local) == {}
    lake.get("p", local, "-r", "--ignore-md5")
    assert on_disk(local) == {"a": b"content"}


def test_a_small_file_takes_one_checksummed_request(lake, local, tmp_path):
    tree = {"empty": b"", **{f"d/{number}": noise(1000 * number) for number in range(1, 20)}}
    plant(local, tree)
    proxy = lake.intercept()
    lake.cli.run("blob", "put", f"{lake.container}/p", local, "-r")
    assert [("x-ms-content-crc64" in request.headers) for request in proxy.requests] == [True] * len(tree)
    proxy.requests.clear()
    lake.get("p", tmp_path / "copy", "-r")
    assert (len(proxy.requests), on_disk(tmp_path / "copy")) == (1 + len(tree), tree)


@pytest.mark.parametrize("listed", [b"", b"small"], ids=["empty", "small"])
def test_an_object_that_grew_after_the_listing_arrives_whole(blobs, local, listed):
    upload(blobs, {"a": listed})
    grown = {"a": noise(MIB)}

    def list_and_grow(request):
        listing = request.forward()
        upload(blobs, grown)
        return listing

    blobs.intercept(once(lambda request: request.query.get("comp") == "list", list_and_grow))
    blobs.get("p", local, "-r")
    assert on_disk(local) == grown


def test_every_page_of_a_listing_counts(lake, local):
    tree = {f"d{number % 3}/{number}": b"x" for number in range(11)}
    upload(lake, tree)
    lake.server.configure(page_size=2, empty_pages=True)
    lake.get("p", local, "-r")
    assert on_disk(local) == tree
    assert counts(lake.put("p", local, "--sync", "--prune")) == {"unchanged": 11}


def test_a_missing_container_is_not_tried_for_every_file(azurite, azconn, local, name):
    plant(local, {str(number): b"" for number in range(200)})
    result = azconn.on(azurite).fails("blob", "put", f"{name}/p", local, "-r")
    assert result.stderr.count("ContainerNotFound") == 1


def test_concurrency_bounds_a_whole_folder(blobs, local):
    plant(local, {f"{number}": noise(300_000 if number % 2 else 10) for number in range(20)})
    under_way, seen = set(), []

    def count(request):
        under_way.add(request.path)
        seen.append(len(under_way))
        reply = request.forward()
        under_way.remove(request.path)
        return reply

    blobs.intercept(count)
    blobs.put("p", local, "-r", "--concurrency", 2)
    assert (len(seen), max(seen)) == (20, 2)


def test_a_terminal_gets_one_progress_display_and_a_sentence(blobs, local):
    plant(local, {"a": b"x" * 100, "b": b"x" * 100})
    blobs.intercept(lambda request: STALL if request.path.endswith("/b") else None)
    process = blobs.put("p", local, "-r", how="start", stderr=PTY)
    wait_until(lambda: "1/2 files, 100 B/200 B" in process.stderr)
    assert "/s" in process.stderr and "left" in process.stderr
    result = process.stop(signal.SIGINT)
    assert result.status == 130 and "put 1 files: 100 B" in result.stderr and "--sync" in result.stderr


@pytest.mark.parametrize(
    "arguments",
    [
        ("put", "--prune"),
        ("put", "-r", "--prune"),
        ("put", "-r", "--checksum"),
        ("put", "--dry-run"),
        ("put", "--include", "*"),
        ("put", "-r", "--exclude", "[a"),
        ("put", "-r", "--metadata", "mtime=now"),
        ("get", "-r", "--delete"),
        ("get", "--sync", "--limit", "1"),
    ],
    ids=" ".join,
)
def test_an_option_that_cannot_be_obeyed_is_refused(blobs, local, arguments):
    plant(local, {"a": b"x"})
    proxy = blobs.intercept()
    verb, *flags = arguments
    said = blobs.blob(verb, "p", local, *flags, how="fails").stderr
    assert "unexpected argument" not in said and not proxy.requests


def test_a_folder_without_r_is_refused_with_the_remedy(blobs, local):
    plant(local, {"a": b"x"})
    assert "add -r" in blobs.put("p", local, how="fails").stderr


def test_a_job_puts_and_gets_a_folder(store, local, tmp_path):
    plant(local, {"a": b"1", "b/c": b"22", "d.tmp": b""})
    copy = tmp_path / "copy"
    planned, put, got, again, outside = store.job(
        step("put-folder", prefix="p", directory=str(local), include=["a"], dry_run=True),
        step("put-folder", prefix="p", directory=str(local), exclude=["*.tmp"]),
        step("get-folder", prefix="p", directory=str(copy)),
        step("get-folder", prefix="p", directory=str(copy)),
        step("get-folder", prefix="p", directory=str(tmp_path.parent / "elsewhere")),
        flags=("--dir", tmp_path),
    )
    assert planned["planned"] == [{"action": "put", "name": "a", "size": 1}]
    assert [(answer["ok"], answer["transferred"], answer["bytes"]) for answer in (put, got)] == [
        (True, 2, 3)
    ] * 2
    assert stored(store) == on_disk(copy) == {"a": b"1", "b/c": b"22"}
    assert (again["error"]["subjects"], again["error"]["done"]["failed"]) == (["a", "b/c"], 2)
    assert outside["error"]["cause"] == "denied-by-host"


def test_a_job_follows_a_folder_in_steps_and_can_cancel_it(blobs, local, tmp_path):
    plant(local, {"a": b"1", "b": b"22"})
    blobs.intercept(lambda request: STALL if is_publish(request) and request.path.endswith("/b") else None)
    job = blobs.start_job("--dir", tmp_path)
    assert job(step("start-put-folder", prefix="p", directory=str(local)))["ok"]
    progress = job.advance_until(lambda progress: progress["summary"]["transferred"] == 1)
    assert (progress["total_files"], progress["total_bytes"], progress["done"]) == (2, 3, False)
    assert job(step("cancel"))["ok"]
    assert job(step("advance"))["error"]["cause"] == "closed"
    assert stored(blobs) == {"a": b"1"}


@pytest.mark.parametrize("verb", ["put", "get"])
def test_a_sync_after_a_kill_does_only_the_rest(blobs, local, verb):
    way, tree = direction(verb, blobs, local), {f"d/{number}": noise(100, number) for number in range(10)}
    way.fill_source(tree)
    proxy = blobs.intercept(lambda request: STALL if request.path.endswith(("/3", "/7")) else None)
    process = way.run("--sync", how="start")
    wait_until(lambda: len(stored(blobs) if verb == "put" else list(local.glob("d/[0-9]"))) == 8)
    process.kill()
    proxy.handler = None
    assert counts(way.run("--sync")) == {"transferred": 2, "unchanged": 8}
    assert way.target() == tree
