"""azconn and rclone agree about a tree, whichever of them moved it."""

import os
import random

import pytest

TREE = {
    "plain.txt": b"plain",
    "empty": b"",
    ".hidden": b"hidden",
    " space before and after ": b"spaces",
    "year=2024/a b+c&d.csv": b"a,b\n",
    "100% #1?.txt": b"punctuation",
    "already%20escaped/%2e%2e": b"percent",
    "日本語/é😀.json": b"{}",
    'it\'s <quoted> "twice"; 12:30 [*]': b"quotes",
    "a/b/c/d/e/f/deep": b"deep",
    "Case": b"upper",
    "case": b"lower",
    "blocks.bin": random.Random(1).randbytes(9 << 20),
}


@pytest.fixture
def source(tmp_path):
    for number, (name, data) in enumerate(TREE.items()):
        path = tmp_path / "source" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        os.utime(path, ns=(0, 1_600_000_000_123_456_789 + number * 1_000_000_007))
    return tmp_path / "source"


def contents_and_times(directory):
    files = [path for path in directory.rglob("*") if path.is_file()]
    return {path.relative_to(directory): (path.read_bytes(), path.stat().st_mtime_ns) for path in files}


def differences(rclone, tmp_path, source, target):
    """What `rclone sync` would copy, delete or give another time."""
    log = tmp_path / "rclone.log"
    log.unlink(missing_ok=True)
    rclone("sync", source, target, "--dry-run", "-vv", "--log-file", log)
    lines = log.read_text().splitlines()
    assert sum("Unchanged skipping" in line for line in lines) == len(TREE), "\n".join(lines)
    return [line for line in lines if "as --dry-run is set" in line and "directory" not in line]


def test_rclone_gets_what_azconn_put(azconn, azurite, container, rclone, source, tmp_path):
    azconn.on(azurite).run("blob", "put", f"{container}/tree", source, "-r")
    rclone("copy", f"store:{container}/tree", tmp_path / "copy")
    assert contents_and_times(tmp_path / "copy") == contents_and_times(source)
    assert differences(rclone, tmp_path, source, f"store:{container}/tree") == []


def test_azconn_gets_what_rclone_put(azconn, azurite, container, rclone, source, tmp_path):
    cli, copy = azconn.on(azurite), tmp_path / "copy"
    rclone("copy", source, f"store:{container}/tree")
    cli.run("blob", "get", f"{container}/tree", copy, "-r")
    assert contents_and_times(copy) == contents_and_times(source)
    assert differences(rclone, tmp_path, f"store:{container}/tree", copy) == []
    for flags in ([], ["--checksum"]):
        summary = cli.run("blob", "put", f"{container}/tree", source, "--sync", "--prune", *flags).summary
        assert (summary["unchanged"], summary["transferred"], summary["pruned"]) == (len(TREE), 0, 0)
