"""A tree is a dict from relative names to contents, on a disk or below the prefix `p`."""

import os
from collections import namedtuple

from object_store import MIB, noise

AWKWARD = {
    "plain.txt": b"plain",
    "empty": b"",
    ".hidden": b"hidden",
    "year=2024/a b+c&d.csv": b"a,b\n",
    "100% #1?.txt": b"punctuation",
    "already%20escaped/%2e%2e": b"percent",
    "日本語/é😀.json": b"{}",
    'it\'s <quoted> "twice"; 12:30 [*]': b"quotes",
    "a/b/c/d/e/f/deep": b"deep",
    "a/b.txt": b"beside a folder",
    "n" * 255: b"the longest name",
    "sizes/one request": noise(256 << 10),
    "sizes/two requests": noise((256 << 10) + 1),
    "sizes/blocks": noise(5 * MIB),
}
TIME = 1_600_000_000_123_456_789
TIME_TEXT = "2020-09-13T12:26:40.123456789Z"


def plant(directory, tree, time=TIME):
    directory.mkdir(exist_ok=True)
    for name, data in tree.items():
        path = directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        os.utime(path, ns=(time, time))


def on_disk(directory):
    """Regular files, hidden ones included."""
    paths = [directory / folder / name for folder, _, names in os.walk(directory) for name in names]
    files = [path for path in paths if path.is_file() and not path.is_symlink()]
    return {str(path.relative_to(directory)): path.read_bytes() for path in files}


def upload(store, tree, **options):
    for name, data in tree.items():
        store.write(f"p/{name}", data, **options)


def stored(store):
    return {name[2:]: store.read(name) for name in store.names() if name.startswith("p/")}


def counts(result):
    """The summary's counts of files that are not zero."""
    names = ("transferred", "unchanged", "skipped", "failed", "pruned")
    return {name: result.summary[name] for name in names if result.summary[name]}


Direction = namedtuple("Direction", "run fill_source fill_target source target")


def direction(verb, store, local):
    """The same calls for a put and a get."""

    def run(*flags, **options):
        return store.blob(verb, "p", local, *flags, **options)

    def fill_store(tree):
        upload(store, tree, metadata={"mtime": TIME_TEXT})

    disk, service = (
        (lambda tree: plant(local, tree), lambda: on_disk(local)),
        (fill_store, lambda: stored(store)),
    )
    source, target = (disk, service) if verb == "put" else (service, disk)
    return Direction(run, source[0], target[0], source[1], target[1])
