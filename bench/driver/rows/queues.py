"""Queues in bulk."""

from dataclasses import replace
from pathlib import Path

from .. import peers
from ..bench import Bench
from ..model import AZCONN, CONTROL, KIB, Entry, Link, Race, Target, race
from ..targets import bounded_memory, cpu_at_most, faster, refused_under, same_memory_as, share_of_limit
from ..work.queues import (
    JSON_LIKE,
    OTHER_QUEUE,
    QUEUE,
    Messages,
    archiving,
    csv_rows,
    end_to_end,
    files_in,
    json_lines,
    moving,
    receiving,
    sending,
    write_archive,
)
from .registry import row

SDK = "Rust SDK"
TEN_MS = Link(delay_ms=10)
AZURE_LIMIT = 2000


def _drain(
    bench: Bench, messages: Messages, *flags: str, tls: bool = False, link: Link | None = None
) -> Entry:
    out = bench.memory / "out"
    work = receiving(bench, messages, csv_rows(out) if "csv" in flags else json_lines(out), out)
    return Entry(work, bench.azconn("queue", "drain", QUEUE, "--out", out, *flags, tls=tls), link or Link())


def _alone(entry: Entry, *targets: Target, runs: int = 3) -> Race:
    return Race({AZCONN: entry}, (*targets, bounded_memory), runs)


def _drain_race(bench: Bench, count: int, out: Path, *targets: Target, link: Link | None = None) -> Race:
    work = receiving(bench, Messages(bench.scaled(count)), json_lines(out), out)
    commands = {AZCONN: bench.azconn("queue", "drain", QUEUE, "--out", out)} | peers.rust_sdk(
        bench, "drain", out
    )
    return race(work, commands, *targets, bounded_memory, link=link)


def _send(bench: Bench, messages: Messages, *flags: str, pipe: bool = False) -> Entry:
    lines = bench.memory / "lines"
    command = bench.azconn(
        "queue", "put", QUEUE, "--lines", "-" if pipe else lines, *flags, stdin=lines if pipe else None
    )
    return Entry(sending(bench, messages, lines), command)


def _send_race(bench: Bench, count: int, *targets: Target, link: Link | None = None) -> Race:
    own = _send(bench, Messages(bench.scaled(count)))
    commands = {AZCONN: own.command} | peers.rust_sdk(bench, "send", bench.memory / "lines")
    return race(own.work, commands, *targets, link=link)


# Beside the Azure SDK for Rust.


@row
def drain(bench: Bench) -> Race:
    """Drain 100,000 × 1 KiB to a file on tmpfs."""
    plain = _drain_race(bench, 100_000, bench.memory / "out", faster(2, SDK), cpu_at_most(0.5, SDK))
    peer = f"{SDK}, all threads"
    return replace(plain, entries={**plain.entries, peer + CONTROL: plain.entries[peer]})


@row
def drain_disk(bench: Bench) -> Race:
    """Drain 100,000 × 1 KiB to a file on disk."""
    return _drain_race(bench, 100_000, bench.disk / "out", faster(2, SDK), cpu_at_most(0.5, SDK))


@row
def drain_10ms(bench: Bench) -> Race:
    """Drain 20,000 × 1 KiB, 10 ms round trip."""
    return _drain_race(bench, 20_000, bench.memory / "out", faster(2, SDK), link=TEN_MS)


@row
def send(bench: Bench) -> Race:
    """Send 50,000 × 1 KiB with put --lines."""
    return _send_race(bench, 50_000)


@row
def send_10ms(bench: Bench) -> Race:
    """Send 20,000 × 1 KiB, 10 ms round trip."""
    return _send_race(bench, 20_000, faster(2, SDK), link=TEN_MS)


# azconn alone.


@row
def drain_throttled(bench: Bench) -> Race:
    """Drain 20,000 × 1 KiB, 10 ms round trip, throttled at 2,000 a second."""
    entry = _drain(bench, Messages(bench.scaled(20_000)), link=replace(TEN_MS, throttle=AZURE_LIMIT))
    return _alone(entry, share_of_limit(0.95, AZURE_LIMIT), refused_under(0.02), runs=2)


@row
def drain_million(bench: Bench) -> Race:
    """Drain 1,000,000 × 1 KiB."""
    tenth = f"{AZCONN} on a tenth"
    entries = {
        AZCONN: _drain(bench, Messages(bench.scaled(1_000_000))),
        tenth: _drain(bench, Messages(bench.scaled(100_000))),
    }
    return Race(entries, (bounded_memory, same_memory_as(tenth)), runs=1)


@row
def drain_64k(bench: Bench) -> Race:
    """Drain 10,000 × 64 KiB."""
    return _alone(_drain(bench, Messages(bench.scaled(10_000), 64 * KIB)), runs=1)


@row
def drain_64k_10ms(bench: Bench) -> Race:
    """Drain 10,000 × 64 KiB, 10 ms round trip."""
    return _alone(_drain(bench, Messages(bench.scaled(10_000), 64 * KIB), link=TEN_MS), runs=1)


@row
def drain_tls(bench: Bench) -> Race:
    """Drain 50,000 × 1 KiB over TLS."""
    return _alone(_drain(bench, Messages(bench.scaled(50_000)), tls=True))


@row
def drain_quotes(bench: Bench) -> Race:
    """Drain 50,000 × 1 KiB of JSON text, whose quotes need escaping."""
    return _alone(_drain(bench, Messages(bench.scaled(50_000), filler=JSON_LIKE)))


@row
def drain_csv(bench: Bench) -> Race:
    """Drain 50,000 × 1 KiB as CSV."""
    return _alone(_drain(bench, Messages(bench.scaled(50_000)), "--format", "csv"))


@row
def drain_base64(bench: Bench) -> Race:
    """Drain 50,000 × 1 KiB, decoding base64."""
    return _alone(_drain(bench, Messages(bench.scaled(50_000), base64=True), "--base64"))


@row
def drain_stdout(bench: Bench) -> Race:
    """Drain 50,000 × 1 KiB to standard output, redirected to a file."""
    work = receiving(bench, Messages(bench.scaled(50_000)), json_lines())
    return _alone(Entry(work, bench.azconn("queue", "drain", QUEUE, "--out", "-")))


@row
def drain_pipe(bench: Bench) -> Race:
    """Drain 50,000 × 1 KiB into a pipe."""
    work = receiving(bench, Messages(bench.scaled(50_000)), json_lines())
    return _alone(
        Entry(work, bench.azconn("queue", "drain", QUEUE, "--out", "-", "--allow-loss", pipe_stdout=True))
    )


def _to_dir(bench: Bench, count: int, folder: Path) -> Race:
    work = receiving(bench, Messages(bench.scaled(count)), files_in(folder), folder)
    return _alone(Entry(work, bench.azconn("queue", "drain", QUEUE, "--to-dir", folder)))


@row
def drain_dir(bench: Bench) -> Race:
    """Drain 10,000 × 1 KiB to a folder on tmpfs."""
    return _to_dir(bench, 10_000, bench.memory / "folder")


@row
def drain_dir_disk(bench: Bench) -> Race:
    """Drain 2,000 × 1 KiB to a folder on disk."""
    return _to_dir(bench, 2_000, bench.disk / "folder")


@row
def drain_exec(bench: Bench) -> Race:
    """Drain 500 × 1 KiB to a command, one at a time."""
    out = bench.memory / "out"
    work = receiving(bench, Messages(bench.scaled(500)), end_to_end(out), out)
    return _alone(Entry(work, bench.azconn("queue", "drain", QUEUE, "--exec", f"exec cat >>{out}")))


@row
def get_all(bench: Bench) -> Race:
    """Read 100,000 × 1 KiB with get --all."""
    work = receiving(bench, Messages(bench.scaled(100_000)), json_lines(), deletes=False)
    return race(work, {AZCONN: bench.azconn("queue", "get", QUEUE, "--all")})


@row
def send_base64(bench: Bench) -> Race:
    """Send 20,000 × 1 KiB from a pipe, encoding base64."""
    return Race({AZCONN: _send(bench, Messages(bench.scaled(20_000), base64=True), "--base64", pipe=True)})


@row
def send_64k(bench: Bench) -> Race:
    """Send 3,000 × 64 KiB."""
    return Race({AZCONN: _send(bench, Messages(bench.scaled(3_000), 64 * KIB))})


@row
def move(bench: Bench) -> Race:
    """Move 20,000 × 1 KiB to another queue."""
    work = moving(bench, Messages(bench.scaled(20_000)))
    return _alone(Entry(work, bench.azconn("queue", "move", QUEUE, OTHER_QUEUE)))


# Archives, beside azconn's own work on plain files.


@row
def drain_blobs(bench: Bench) -> Race:
    """Drain 100,000 × 1 KiB to blobs."""
    messages, to_file = Messages(bench.scaled(100_000)), "to a file"
    command = ("queue", "drain", QUEUE, "--to-blobs", "bench/archive")
    entries = {
        AZCONN: Entry(archiving(bench, messages), bench.azconn(*command)),
        to_file: _drain(bench, messages),
    }
    return Race(entries, (faster(0.8, to_file), bounded_memory))


@row
def restore(bench: Bench) -> Race:
    """Restore 50,000 × 1 KiB from JSON lines."""
    messages, archive, from_lines = Messages(bench.scaled(50_000)), bench.memory / "archive", "put --lines"
    write_archive(messages, archive)
    lines = _send(bench, messages)
    entries = {AZCONN: Entry(lines.work, bench.azconn("queue", "restore", QUEUE, archive)), from_lines: lines}
    return Race(entries, (faster(0.8, from_lines), bounded_memory))
