"""An archive loses no byte to a repair or to a second writer, on any kind of mount."""

import csv
import fcntl
import stat

import pytest
from queue_support import is_receive, names, saved

from harness import wait_until

JSON = b'{"id":"1","text":"old"}\n'
CSV = b'id,text,wire_base64\r\n"1","old",""\r\n'
COLUMNS = ("--columns", "id,text")


def texts(path):
    if path.suffix == ".jsonl":
        return saved(path)
    with path.open(newline="") as file:
        return sorted(row["text"] for row in csv.DictReader(file, strict=True))


@pytest.mark.parametrize(
    ("name", "whole", "tail"),
    [
        ("a.jsonl", JSON, b'{"id":"2","text":"the only copy"'),
        ("a.jsonl", JSON, bytes(5000)),
        ("a.jsonl", JSON, b'{"id":"2","te' + bytes(100_000)),
        ("a.jsonl", b"", b'{"id":"2","te'),
        ("a.csv", CSV, b'"note","checked"'),
        ("a.csv", CSV, b'"2","the only\r\ncopy'),
        ("a.csv", CSV, bytes(5000)),
    ],
    ids=["edited", "zeros", "torn and zeros", "first line", "csv note", "csv edited", "csv zeros"],
)
def test_what_is_cut_is_kept_in_a_file_that_the_warning_names(orders, tmp_path, name, whole, tail):
    (tmp_path / name).write_bytes(whole + tail)
    orders.put("new")
    warning = orders.run("drain", "--out", name, *COLUMNS, "--format", name[2:]).stderr
    side = f"{name}.cut-{len(whole)}"
    assert names(tmp_path) == [name, side] and side in warning
    assert (tmp_path / side).read_bytes() == tail
    assert (tmp_path / name).read_bytes().startswith(whole)
    assert texts(tmp_path / name) == (["new", "old"] if whole else ["new"])


@pytest.mark.parametrize(
    "content",
    [b'{"id":16,"notes":[]}\n{"id":17,"notes":[1,2', b"\x89PNG\r\n" + bytes(100)],
    ids=["json", "image"],
)
def test_the_end_of_a_foreign_file_is_not_repaired(orders, tmp_path, content):
    (tmp_path / "theirs").write_bytes(content)
    orders.put("a")
    orders.fails("drain", "--out", "theirs")
    assert ((tmp_path / "theirs").read_bytes(), names(tmp_path)) == (content, ["theirs"])


def test_a_stray_quote_in_an_edited_row_spoils_no_later_one(orders, tmp_path):
    (tmp_path / "a.csv").write_bytes(CSV + b'2,a 5" disk,\r\n')
    orders.put("new")
    orders.run("drain", "--out", "a.csv", *COLUMNS, "--format", "csv")
    assert texts(tmp_path / "a.csv") == ['a 5" disk', "new", "old"]


def test_a_second_cut_at_one_place_keeps_the_first(orders, tmp_path):
    tails = [b'{"id":"2","text":"first', b'{"id":"3","text":"other']
    for tail in tails:
        (tmp_path / "a.jsonl").write_bytes(JSON + tail)
        warning = orders.run("drain", "--out", "a.jsonl").stderr
    kept = {path.read_bytes(): path.name for path in tmp_path.glob("a.jsonl.cut-*")}
    assert sorted(kept) == tails and kept[tails[1]] in warning


def test_nothing_is_cut_if_it_cannot_be_kept(orders, tmp_path):
    content = JSON + b'{"id":"2","text":"' + b"x" * 60_000
    (tmp_path / "a.jsonl").write_bytes(content)
    orders.put("a")
    orders.under("prlimit", "--fsize=50000").fails("drain", "--out", "a.jsonl")
    assert ((tmp_path / "a.jsonl").read_bytes(), orders.visible()) == (content, ["a"])
    assert names(tmp_path) == ["a.jsonl"]


def test_what_is_cut_from_a_private_archive_stays_private(orders, tmp_path):
    (tmp_path / "a.jsonl").write_bytes(JSON + b'{"id":"2","text":"private')
    (tmp_path / "a.jsonl").chmod(0o600)
    orders.run("drain", "--out", "a.jsonl")
    assert [stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()] == [0o600, 0o600]


@pytest.mark.parametrize(("name", "tail"), [("a.jsonl", b'{"id":"2","te'), ("a.csv", b'"2","ha')])
def test_a_record_torn_by_another_writer_spoils_no_later_one(orders, tmp_path, name, tail):
    orders.put("a")
    process = orders.start("drain", "--out", name, *COLUMNS, "--format", name[2:], "--follow", "--max", 2)
    wait_until(lambda: orders.count() == 0)
    with (tmp_path / name).open("ab") as file:
        file.write(tail)
    orders.put("b")
    assert (process.wait().status, texts(tmp_path / name)) == (0, ["a", "b"])


def test_an_archive_that_is_emptied_under_a_drain_starts_again_with_its_header(orders, tmp_path):
    """As logrotate's copytruncate does."""
    orders.put("a")
    process = orders.start("drain", "--out", "a.csv", "--format", "csv", "--follow", "--max", 2)
    wait_until(lambda: orders.count() == 0)
    (tmp_path / "a.csv").write_bytes(b"")
    orders.put("b")
    assert (process.wait().status, texts(tmp_path / "a.csv")) == (0, ["b"])


@pytest.mark.parametrize(
    ("name", "old"), [("a.jsonl", JSON + b'{"id":"2","te'), ("a.csv", b"")], ids=["torn", "new"]
)
def test_drains_share_a_file_safely_where_locks_do_not_work(strict, odd_mount, tmp_path, name, old):
    sent = strict.fill(200, "x" * 5000)
    (tmp_path / name).write_bytes(old)
    waiting = set()

    def start_together(request):
        if is_receive(request):
            waiting.add(request.query["visibilitytimeout"])
            wait_until(lambda: len(waiting) >= 3)

    lockless = strict.under(*odd_mount("NO_LOCKS")).through(start_together)
    args = ("--out", name, "--format", name[2:], "--batch", 4)
    racers = [lockless.start("drain", *args, "--visibility", 100 + number) for number in range(3)]
    assert [racer.wait().status for racer in racers] == [0, 0, 0]
    assert (texts(tmp_path / name), strict.count()) == ([*sent, "old"] if old else sent, 0)
    assert names(tmp_path) == ([name, f"{name}.cut-{len(JSON)}"] if old else [name])


@pytest.mark.parametrize("destination", ["--out", "--to-dir"])
def test_a_mount_that_cannot_sync_a_directory_takes_a_drain(orders, odd_mount, destination):
    orders.put("a")
    assert (
        orders.under(*odd_mount("NO_DIRECTORY_SYNC")).run("drain", destination, "in").summary["deleted"] == 1
    )


def is_locked(path):
    with path.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def test_the_lock_is_on_a_file_that_holds_nothing(orders, tmp_path):
    """On SMB and Windows locks are mandatory: they bar reads and writes through every other descriptor."""
    orders.put("a")
    process = orders.start("drain", "--out", "a.jsonl", "--follow")
    wait_until(lambda: orders.count() == 0)
    assert [path.stat().st_size for path in tmp_path.iterdir() if is_locked(path)] == [0]
    assert (process.stop().status, names(tmp_path)) == (0, ["a.jsonl"])


def test_a_symbolic_link_does_not_get_past_the_lock(orders, tmp_path):
    orders.put("a")
    orders.start("drain", "--out", "a.jsonl", "--follow")
    wait_until(lambda: orders.count() == 0)
    (tmp_path / "latest").symlink_to("a.jsonl")
    assert "another" in orders.fails("drain", "--out", "latest").stderr
    assert "another" in orders.fails("drain", "--out", "a.jsonl").stderr


def test_a_killed_drain_does_not_hold_up_the_next(orders, tmp_path):
    orders.put("a")
    process = orders.start("drain", "--out", "a.jsonl", "--follow")
    wait_until(lambda: orders.count() == 0)
    process.kill()
    orders.put("b")
    orders.run("drain", "--out", "a.jsonl")
    assert (saved(tmp_path / "a.jsonl"), names(tmp_path)) == (["a", "b"], ["a.jsonl"])


def test_an_archive_may_lie_in_a_folder_that_takes_no_new_files(orders, tmp_path):
    """As in /var/log, where a service owns its file and not the folder."""
    folder = tmp_path / "log"
    folder.mkdir()
    (folder / "a.jsonl").write_bytes(JSON)
    folder.chmod(0o555)
    orders.put("new")
    orders.bound_by_modes().run("drain", "--out", "log/a.jsonl")
    assert saved(folder / "a.jsonl") == ["new", "old"]


def test_an_archive_may_have_the_longest_name(orders, tmp_path):
    archive = tmp_path / ("é" * 124 + "x.jsonl")
    archive.write_bytes(JSON + b'{"id":"2","te')
    orders.put("new")
    orders.run("drain", "--out", archive)
    assert saved(archive) == ["new", "old"]


def bytes_read(process):
    with open(f"/proc/{process.popen.pid}/io") as counts:
        return int(counts.readline().removeprefix("rchar:"))


@pytest.mark.parametrize(("name", "old"), [("a.jsonl", JSON), ("a.csv", CSV)], ids=["jsonl", "csv"])
def test_a_long_archive_is_not_read_through(orders, tmp_path, name, old):
    record = old.splitlines(keepends=True)[-1].replace(b"old", b"x" * 1000)
    read = []
    for records in (1, 64_000):
        (tmp_path / name).write_bytes(old + record * records)
        orders.put("new")
        process = orders.start("drain", "--out", name, *COLUMNS, "--format", name[2:], "--follow")
        wait_until(lambda: orders.count() == 0)
        read.append(bytes_read(process))
        process.stop()
    assert read[1] - read[0] < 16 << 20
