"""Whatever `cat` can read can be uploaded, and an error names its true cause."""

import os
from pathlib import Path

import pytest
from object_store import BLOCK, MIB, is_block, noise, once, problem, step

DATA = noise(2 * BLOCK + 5)


def append_to(path, data):
    with path.open("ab") as file:
        file.write(data)


def test_a_log_that_gains_a_line_is_stored_only_as_growing(store):
    log = store.file("log", DATA)
    store.intercept(lambda request: append_to(log, b"line\n") if is_block(request) else None)
    assert "--growing" in store.put("a", log, how="fails").stderr
    assert store.names() == []
    at_the_start = log.read_bytes()
    store.put("a", log, "--growing")
    assert store.read("a") == at_the_start != log.read_bytes()


@pytest.mark.parametrize("new", [b"", noise(len(DATA) + MIB, 1)], ids=["truncated", "and filled again"])
def test_a_growing_log_that_is_rotated_in_place_is_an_error(blobs, new):
    log = blobs.file("log", DATA)
    blobs.intercept(once(is_block, lambda _: blobs.file("log", new) and None))
    message = blobs.put("a", log, "--growing", how="fails").stderr
    assert "changed during the upload" in message and "--growing" not in message
    assert blobs.names() == []


def test_a_log_that_is_renamed_away_is_still_stored(blobs):
    log = blobs.file("log", DATA)
    blobs.intercept(once(is_block, lambda _: log.rename(log.with_name("log.1")) and None))
    blobs.put("a", log)
    assert blobs.read("a") == DATA


@pytest.mark.parametrize("flags", [[], ["--growing"]], ids=["plain", "growing"])
@pytest.mark.parametrize("path", ["/proc/version", "/proc/kallsyms", "/sys/devices/system/cpu/possible"])
def test_a_file_that_misstates_its_size_is_stored_whole(blobs, path, flags):
    if not os.access(path, os.R_OK):
        pytest.skip(f"this system has no readable {path}")
    expected = Path(path).read_bytes()
    assert len(expected) != os.stat(path).st_size
    assert blobs.put("a", path, *flags).summary["size"] == len(expected)
    assert blobs.read("a") == expected


def test_a_named_pipe_is_read_to_its_end(blobs):
    os.mkfifo(pipe := blobs.directory / "pipe")
    process = blobs.put("a", pipe, how="start")
    pipe.write_bytes(DATA)
    assert process.wait().status == 0 and blobs.read("a") == DATA


def test_a_sparse_read_only_file_behind_a_link_is_stored(blobs):
    image = blobs.file("image", b"start")
    os.truncate(image, BLOCK + 1)
    image.chmod(0o400)
    (blobs.directory / "link").symlink_to(image)
    blobs.put("a", "link")
    assert blobs.read("a") == b"start" + bytes(BLOCK - 4)


def test_a_missing_file_or_folder_is_not_taken_for_a_missing_object(blobs):
    blobs.write("a", b"x")
    absent = str(blobs.directory / "absent/file")
    steps = [step("get-object", name="a", file=absent), step("put-object", name="b", file=absent)]
    answers = blobs.job(*steps, flags=["--dir", blobs.directory])
    assert list(map(problem, answers)) == [("read", "disk"), ("write", "disk")]


@pytest.mark.parametrize("verb", ["get", "put"])
def test_a_url_is_not_taken_for_a_local_file(blobs, verb):
    blobs.write("a", b"x")
    url = f"{blobs.server.endpoints['blob']}/{blobs.container}/b?sv=1&sig=hush"
    message = blobs.blob(verb, "a", url, "--overwrite", how="fails").stderr
    [answer] = blobs.job(step(f"{verb}-object", name="a", file=url, overwrite=True))
    assert "URL" in message and problem(answer) == ("bad-option-value", "invalid")
    assert "hush" not in message + str(answer) and (blobs.files(), blobs.read("a")) == ([], b"x")
