"""Whole folders."""

from dataclasses import replace

from .. import peers
from ..bench import Bench
from ..model import AZCONN, CONTROL, MIB, Command, Entry, Link, Output, Race, race
from ..targets import bounded_memory, faster, memory_under, time_at_most
from ..work.folders import Tree, small_files
from ..work.objects import OBJECT, checksummed
from .registry import row

#: Files in flight. Each peer also runs at its default.
SWEEP = (16, 32, 64, 128, 256, 512)
FAR = Link(delay_ms=10)


def _azconn(tree: Tree, direction: str, *flags: str) -> Command:
    verb = "put" if direction == "up" else "get"
    return tree.bench.azconn("blob", verb, OBJECT, tree.directory, *flags)


def _moving(tree: Tree, direction: str, md5: bool = False) -> Entry:
    work = tree.uploading() if direction == "up" else tree.downloading(md5)
    return Entry(work, replace(_azconn(tree, direction, "-r"), proof=checksummed(tree.size)))


def _rclone(tree: Tree, direction: str, verb: str, *flags: str) -> Command:
    return replace(peers.rclone(tree.bench, direction, tree.directory, *flags, verb=verb), warm_up=False)


def _azcopy(tree: Tree, direction: str, verb: str, *flags: str, concurrency: int | None = None) -> Command:
    def until_its_last_act(output: Output, began: float) -> float:
        """As for one file. A sync's comparing after its last request is not held against it either."""
        last_write = max(path.stat().st_ctime for path in tree.directory.rglob("*"))
        return max(output.server["last_request_ms"] / 1000, last_write) - began

    flags = ("--recursive", "--log-level=NONE", *flags)
    command = peers.azcopy(tree.bench, direction, tree.directory, *flags, verb=verb)
    setting = {"AZCOPY_CONCURRENCY_VALUE": str(concurrency)} if concurrency else {}
    return replace(command, env={**command.env, **setting}, seconds=until_its_last_act)


def _beside_peers(bench: Bench, direction: str, link: Link) -> Race:
    tree = Tree(bench, bench.memory / "tree", small_files(bench.scaled(10_000)))
    own = _moving(tree, direction, md5=True)
    # At their defaults the peers take many times as long, so one run shows enough.
    layout = ("--as-subdir=false",)
    commands = {
        AZCONN: own.command,
        "rclone, default": replace(_rclone(tree, direction, "copy"), most_runs=1),
        "azcopy, default": replace(_azcopy(tree, direction, "copy", *layout), most_runs=1),
    }
    rclone_flags: tuple[str, ...]
    if direction == "up":
        rclone_flags, azcopy_flags = ("--no-traverse", *peers.RCLONE_FEWEST_REQUESTS), ("--put-md5",)
    else:
        rclone_flags, azcopy_flags = (
            ("--fast-list", "--no-check-dest"),
            ("--check-md5=FailIfDifferentOrMissing",),
        )
    for count in SWEEP[2:] if link.delay_ms else SWEEP[:4]:
        commands[f"rclone, {count}"] = _rclone(tree, direction, "copy", *rclone_flags, f"--transfers={count}")
        commands[f"azcopy, {count}"] = _azcopy(
            tree, direction, "copy", *layout, *azcopy_flags, "--check-length=false", concurrency=count
        )
    commands["rclone, 128" + CONTROL] = commands["rclone, 128"]
    return race(own.work, commands, faster(2, "rclone", "azcopy"), bounded_memory, link=link)


def _nothing_to_do(bench: Bench, direction: str) -> Race:
    tree = Tree(bench, bench.memory / "tree", small_files(bench.scaled(10_000)))
    commands = {
        AZCONN: _azconn(tree, direction, "--sync", "--prune"),
        "rclone, default": _rclone(tree, direction, "sync"),
    }
    for count in (2, 8, 32):
        commands[f"rclone, --fast-list, {count}"] = _rclone(
            tree, direction, "sync", "--fast-list", f"--checkers={count}"
        )
    commands["rclone, --fast-list, 8" + CONTROL] = commands["rclone, --fast-list, 8"]
    # Going down, azcopy compares the object's last write, and so would fetch every file again.
    if direction == "up":
        commands["azcopy"] = _azcopy(tree, direction, "sync", "--delete-destination=true")
    return race(tree.in_sync(), commands, faster(2, "rclone", "azcopy"), bounded_memory)


def _mixed(bench: Bench, direction: str) -> Race:
    small = small_files(bench.scaled(10_000))
    large = {f"d{number * 25:05}/large.bin": bench.scaled(256 * MIB) for number in range(4)}
    parts = {AZCONN: small | large, f"{AZCONN}, small": small, f"{AZCONN}, large": large}
    entries = {
        name: replace(_moving(Tree(bench, bench.memory / str(index), sizes), direction), link=FAR)
        for index, (name, sizes) in enumerate(parts.items())
    }
    return Race(entries, [time_at_most(1, *list(parts)[1:]), bounded_memory])


def _many(bench: Bench, direction: str, count: int, memory_limit: int) -> Race:
    def syncing(count: int) -> Entry:
        tree = Tree(bench, bench.memory / f"{count}-files", small_files(bench.scaled(count), doublings=0))
        return replace(_moving(tree, direction), command=_azconn(tree, direction, "--sync", "--prune"))

    tenth = f"{AZCONN}, a tenth"
    entries = {AZCONN: syncing(count), tenth: syncing(count // 10)}
    return Race(entries, [memory_under(memory_limit), time_at_most(12, tenth)], runs=1)


@row
def folder_up(bench: Bench) -> Race:
    """10,000 files of 256 B to 64 KiB up from tmpfs."""
    return _beside_peers(bench, "up", Link())


@row
def folder_down(bench: Bench) -> Race:
    """10,000 files of 256 B to 64 KiB down to tmpfs."""
    return _beside_peers(bench, "down", Link())


@row
def folder_up_10ms(bench: Bench) -> Race:
    """10,000 small files up, 10 ms round trip."""
    return _beside_peers(bench, "up", FAR)


@row
def folder_down_10ms(bench: Bench) -> Race:
    """10,000 small files down, 10 ms round trip."""
    return _beside_peers(bench, "down", FAR)


@row
def folder_down_disk(bench: Bench) -> Race:
    """10,000 small files down to disk. azconn syncs each, and rclone does not."""
    tree = Tree(bench, bench.disk / "tree", small_files(bench.scaled(10_000)))
    own = _moving(tree, "down", md5=True)
    rclone = _rclone(tree, "down", "copy", "--fast-list", "--no-check-dest", "--transfers=32")
    return race(own.work, {AZCONN: own.command, "rclone, 32": rclone}, bounded_memory)


@row
def folder_sync_up(bench: Bench) -> Race:
    """A sync up of 10,000 files with nothing to do."""
    return _nothing_to_do(bench, "up")


@row
def folder_sync_down(bench: Bench) -> Race:
    """A sync down of 10,000 files with nothing to do."""
    return _nothing_to_do(bench, "down")


@row
def folder_mixed_up(bench: Bench) -> Race:
    """10,000 small files and 4 of 256 MiB up, 10 ms round trip."""
    return _mixed(bench, "up")


@row
def folder_mixed_down(bench: Bench) -> Race:
    """10,000 small files and 4 of 256 MiB down, 10 ms round trip."""
    return _mixed(bench, "down")


@row
def folder_100k_up(bench: Bench) -> Race:
    """A first sync up of 100,000 files of 256 B."""
    return _many(bench, "up", 100_000, 64 * MIB)


@row
def folder_100k_down(bench: Bench) -> Race:
    """A first sync down of 100,000 files of 256 B."""
    return _many(bench, "down", 100_000, 64 * MIB)


@row
def folder_million_up(bench: Bench) -> Race:
    """A first sync up of 1,000,000 files of 256 B."""
    return _many(bench, "up", 1_000_000, 128 * MIB)


@row
def folder_million_down(bench: Bench) -> Race:
    """A first sync down of 1,000,000 files of 256 B."""
    return _many(bench, "down", 1_000_000, 128 * MIB)
