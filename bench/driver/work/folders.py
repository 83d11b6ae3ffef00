"""Work on folders. Every file holds the start of the server's pattern."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from ..bench import Bench
from ..model import Output, Work, expect
from .objects import OBJECT

SECONDS, MTIME = 1_600_000_000, "2020-09-13T12:26:40.000000000Z"
FILES_PER_FOLDER = 100
#: Keeps each request to the server's control endpoint short.
LINES_PER_REQUEST = 10_000


def small_files(count: int, doublings: int = 8) -> dict[str, int]:
    """Names and sizes: 256 B, 512 B and so on, in equal numbers. Eight doublings reach 64 KiB."""
    return {
        f"d{number // FILES_PER_FOLDER:05}/file-{number:07}.bin": 256 << number % (doublings + 1)
        for number in range(count)
    }


@dataclass(frozen=True)
class Tree:
    """The local side is `directory`, and the prefix is `OBJECT`."""

    bench: Bench
    directory: Path
    sizes: dict[str, int]

    @property
    def size(self) -> int:
        return sum(self.sizes.values())

    def uploading(self) -> Work:
        self._write()

        def check(output: Output) -> None:
            expect("objects on the server", output.server["objects"], len(self.sizes))
            whole = {"objects": len(self.sizes), "bytes": self.size}
            expect("objects that are whole", self.bench.server.control("inspect-tree"), whole)

        return Work(len(self.sizes), "files", lambda: None, check)

    def downloading(self, md5: bool = False) -> Work:
        """Peers need a stored MD5 to verify against, and azconn then checks that too."""

        def prepare() -> None:
            shutil.rmtree(self.directory, ignore_errors=True)
            self._store(md5)

        def check(_: Output) -> None:
            expect("files", sum(len(names) for _, _, names in os.walk(self.directory)), len(self.sizes))
            for name, size in self.sizes.items():
                expect(f"{name} is whole", (self.directory / name).read_bytes() == self._content(size), True)

        return Work(len(self.sizes), "files", prepare, check)

    def in_sync(self) -> Work:
        self._write()

        def check(output: Output) -> None:
            expect("objects on the server", output.server["objects"], len(self.sizes))
            expect("it did little but list", output.server["requests"] < len(self.sizes) / 10 + 10, True)

        return Work(len(self.sizes), "files", lambda: self._store(md5=True), check)

    def _content(self, size: int) -> memoryview:
        pattern = self.bench.server.pattern
        return memoryview(pattern * (size // len(pattern) + 1))[:size]

    def _write(self) -> None:
        for folder in {name.rpartition("/")[0] for name in self.sizes}:
            (self.directory / folder).mkdir(parents=True, exist_ok=True)
        for name, size in self.sizes.items():
            (self.directory / name).write_bytes(self._content(size))
            os.utime(self.directory / name, (SECONDS, SECONDS))

    def _store(self, md5: bool) -> None:
        lines = [f"{size} {OBJECT}/{name}\n" for name, size in self.sizes.items()]
        for first in range(0, len(lines), LINES_PER_REQUEST):
            body = "".join(lines[first : first + LINES_PER_REQUEST]).encode()
            self.bench.server.control("tree", body, mtime=MTIME, md5=md5)
