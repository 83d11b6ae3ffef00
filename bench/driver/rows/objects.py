"""Objects in bulk."""

from dataclasses import replace
from pathlib import Path

from .. import peers
from ..bench import Bench
from ..model import AZCONN, CONTROL, GIB, Command, Entry, Link, Race, race
from ..targets import bounded_memory, faster, faster_or_unslowed
from ..work.objects import (
    CONTAINER,
    OBJECT,
    checksummed,
    downloading,
    listing,
    putting_and_cleaning_up,
    uploading,
)
from .registry import row

FAR = Link(delay_ms=30, bytes_per_second=50_000_000)
ADLS = ("--service", "adls")


def _verified(command: Command, size: int) -> Command:
    return replace(command, proof=checksummed(size))


def _transfer(
    bench: Bench, direction: str, file: Path, size: int, *flags: str, tls: bool = False, md5: bool = False
) -> Entry:
    if direction == "up":
        verb, work = "put", uploading(bench, file, size)
    else:
        verb, work = "get", downloading(bench, file, size, md5)
    return Entry(work, _verified(bench.azconn("blob", verb, OBJECT, file, *flags, tls=tls), size))


def _ignoring_md5(bench: Bench, direction: str, file: Path, size: int) -> dict[str, Command]:
    """Checking a blob's stored MD5 takes one core longer than all the rest of a download."""
    if direction == "up":
        return {}
    return {f"{AZCONN}, --ignore-md5": _transfer(bench, direction, file, size, "--ignore-md5").command}


def _beside_tuned_peers(bench: Bench, direction: str) -> Race:
    file, size = bench.memory / "file", bench.scaled(GIB)
    own = _transfer(bench, direction, file, size, md5=True)
    commands = {AZCONN: own.command} | _ignoring_md5(bench, direction, file, size)
    commands |= peers.object_store(bench, direction, file)
    commands["object_store, all threads" + CONTROL] = commands["object_store, all threads"]
    commands["rclone"] = peers.verifying_rclone(bench, direction, file, size)
    commands["azcopy"] = peers.verifying_azcopy(bench, direction, file)
    return race(
        own.work, commands, faster(2, "rclone", "azcopy"), faster(0.7, "object_store"), bounded_memory
    )


def _on_disk(bench: Bench, direction: str) -> Race:
    """Of the peers, only our `object_store` program syncs its copy as azconn does."""
    file = bench.disk / "file"
    own = _transfer(bench, direction, file, bench.scaled(GIB))
    return race(own.work, {AZCONN: own.command} | peers.object_store(bench, direction, file), bounded_memory)


def _beside_default_peers(bench: Bench, direction: str) -> Race:
    file, undelayed = bench.memory / "file", f"{AZCONN}, no delay"
    own = _transfer(bench, direction, file, bench.scaled(GIB), md5=True)
    library = peers.object_store(bench, f"default-{direction}", file)["object_store, all threads"]
    ours = {AZCONN: own.command} | _ignoring_md5(bench, direction, file, bench.scaled(GIB))
    others = {
        # Its download is one stream, which takes the link's 21 seconds every time.
        "object_store": replace(library, most_runs=1) if direction == "down" else library,
        "rclone": peers.rclone(bench, direction, file),
        "azcopy": peers.azcopy(bench, direction, file),
    }
    target = faster_or_unslowed(2, tuple(others), 0.9, undelayed)
    far = race(own.work, ours | others, target, bounded_memory, link=FAR)
    return replace(far, entries={**far.entries, undelayed: own})


def _alone(entry: Entry, runs: int = 3) -> Race:
    return Race({AZCONN: entry}, [bounded_memory], runs)


def _gibibyte(bench: Bench, direction: str, *flags: str, tls: bool = False) -> Race:
    return _alone(_transfer(bench, direction, bench.memory / "file", bench.scaled(GIB), *flags, tls=tls))


def _huge_upload(bench: Bench, *flags: str) -> Race:
    file, size = bench.disk / "file", bench.scaled(10 * GIB)
    command = _verified(bench.azconn("blob", "put", OBJECT, file, *flags), size)
    return _alone(Entry(uploading(bench, file, size, sparse=True), command), runs=1)


def _huge_download(bench: Bench, *flags: str) -> Race:
    return _alone(_transfer(bench, "down", bench.disk / "file", bench.scaled(10 * GIB), *flags), runs=1)


# Beside the peers.


@row
def up(bench: Bench) -> Race:
    """1 GiB up from tmpfs."""
    return _beside_tuned_peers(bench, "up")


@row
def down(bench: Bench) -> Race:
    """1 GiB down to tmpfs."""
    return _beside_tuned_peers(bench, "down")


@row
def up_disk(bench: Bench) -> Race:
    """1 GiB up from a cached file on disk."""
    return _on_disk(bench, "up")


@row
def down_disk(bench: Bench) -> Race:
    """1 GiB down to disk, synced."""
    return _on_disk(bench, "down")


@row
def up_30ms(bench: Bench) -> Race:
    """1 GiB up, 30 ms round trip and 50 MB/s a connection."""
    return _beside_default_peers(bench, "up")


@row
def down_30ms(bench: Bench) -> Race:
    """1 GiB down, 30 ms round trip and 50 MB/s a connection."""
    return _beside_default_peers(bench, "down")


# azconn alone.


@row
def up_adls(bench: Bench) -> Race:
    """1 GiB up to ADLS."""
    return _gibibyte(bench, "up", *ADLS)


@row
def down_adls(bench: Bench) -> Race:
    """1 GiB down from ADLS."""
    return _gibibyte(bench, "down", *ADLS)


@row
def up_tls(bench: Bench) -> Race:
    """1 GiB up over TLS."""
    return _gibibyte(bench, "up", tls=True)


@row
def down_tls(bench: Bench) -> Race:
    """1 GiB down over TLS."""
    return _gibibyte(bench, "down", tls=True)


@row
def up_pipe(bench: Bench) -> Race:
    """1 GiB up from a pipe."""
    file, size = bench.memory / "file", bench.scaled(GIB)
    command = _verified(bench.azconn("blob", "put", OBJECT, "-", stdin=file), size)
    return _alone(Entry(uploading(bench, file, size), command))


@row
def down_pipe(bench: Bench) -> Race:
    """1 GiB down into a pipe."""
    size = bench.scaled(GIB)
    command = _verified(bench.azconn("blob", "get", OBJECT, "-", pipe_stdout=True), size)
    return _alone(Entry(downloading(bench, None, size), command))


@row
def up_10g(bench: Bench) -> Race:
    """10 GiB up from a sparse file."""
    return _huge_upload(bench)


@row
def up_10g_adls(bench: Bench) -> Race:
    """10 GiB up to ADLS from a sparse file."""
    return _huge_upload(bench, *ADLS)


@row
def down_10g(bench: Bench) -> Race:
    """10 GiB down to disk."""
    return _huge_download(bench)


@row
def down_10g_adls(bench: Bench) -> Race:
    """10 GiB down from ADLS to disk."""
    return _huge_download(bench, *ADLS)


@row
def list_million(bench: Bench) -> Race:
    """List 1,000,000 objects."""
    return race(
        listing(bench, bench.scaled(1_000_000)), {AZCONN: bench.azconn("blob", "list", CONTAINER)}, runs=1
    )


@row
def run_small_puts(bench: Bench) -> Race:
    """Put 10,000 × 1 KiB and clean them up, through azconn run."""
    job = bench.memory / "job"
    return race(putting_and_cleaning_up(job, bench.scaled(10_000)), {AZCONN: bench.azconn("run", job)})
