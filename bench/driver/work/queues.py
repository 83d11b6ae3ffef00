"""Work on queues."""

import csv
import json
import shutil
import zlib
from base64 import b64encode
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from ..bench import Bench
from ..model import KIB, Output, Work, expect

QUEUE = "bench"
OTHER_QUEUE = "bench-other"
PROSE = "the quick brown fox, having jumped over 13 lazy dogs, went home. "
#: Has quotes for JSON and CSV to escape.
JSON_LIKE = '{"sku":"A-1042","count":3,"note":"leave at the door"},'
FIELDS = {
    "id",
    "text",
    "insertion_time",
    "expiration_time",
    "next_visible_time",
    "dequeue_count",
    "pop_receipt",
}
DIGITS = 12

#: Gives the bodies that a run delivered.
Reader = Callable[[Output], Iterable[str]]


@dataclass(frozen=True)
class Messages:
    """Each body is its number, then the filler."""

    count: int
    size: int = KIB
    filler: str = PROSE
    base64: bool = False

    @property
    def tail(self) -> str:
        return (self.filler * (self.size // len(self.filler) + 1))[: self.size - DIGITS]

    def bodies(self) -> Iterator[str]:
        tail = self.tail
        return (f"{number:0{DIGITS}}{tail}" for number in range(self.count))

    def fill(self, bench: Bench) -> None:
        bench.server.control(
            "messages", self.tail.encode(), queue=QUEUE, count=self.count, base64=self.base64
        )

    def expect_each_once(self, bodies: Iterable[str]) -> None:
        tail, numbers = self.tail, []
        for body in bodies:
            expect("a body", body[DIGITS:], tail)
            numbers.append(int(body[:DIGITS]))
        expect("messages delivered", len(numbers), self.count)
        expect("their numbers", sorted(numbers), list(range(self.count)))

    def crc32_sum(self) -> int:
        texts = (b64encode(body.encode()) if self.base64 else body.encode() for body in self.bodies())
        return sum(map(zlib.crc32, texts))


def json_lines(file: Path | None = None, fields: set[str] = FIELDS) -> Reader:
    """From the file, or else from standard output."""

    def read(output: Output) -> Iterator[str]:
        with (file or output.stdout).open() as lines:
            for line in map(json.loads, lines):
                expect("fields missing from a line", fields - line.keys(), set())
                yield line["text"]

    return read


def csv_rows(file: Path) -> Reader:
    def read(_: Output) -> Iterator[str]:
        with file.open(newline="", encoding="utf-8-sig") as rows:
            yield from (row["text"] for row in csv.DictReader(rows))

    return read


def files_in(folder: Path) -> Reader:
    return lambda _: (file.read_text() for file in folder.glob("*.txt"))


def end_to_end(file: Path, size: int = KIB) -> Reader:
    def read(_: Output) -> Iterator[str]:
        with file.open() as bodies:
            yield from iter(lambda: bodies.read(size), "")

    return read


def _expect_queue(bench: Bench, name: str, **expected: int) -> None:
    state = bench.server.control("queue", name=name)
    expect(f"queue {name}", {key: state[key] for key in expected}, expected)


def receiving(
    bench: Bench, messages: Messages, read: Reader, into: Path | None = None, deletes: bool = True
) -> Work:
    def prepare() -> None:
        if into and into.is_dir():
            shutil.rmtree(into)
        elif into:
            into.unlink(missing_ok=True)
        messages.fill(bench)

    def check(output: Output) -> None:
        _expect_queue(bench, QUEUE, left=0 if deletes else messages.count)
        messages.expect_each_once(read(output))

    return Work(messages.count, "messages", prepare, check)


def sending(bench: Bench, messages: Messages, source: Path) -> Work:
    """Writes the bodies to `source`, one a line."""
    with source.open("w") as lines:
        lines.writelines(f"{body}\n" for body in messages.bodies())
    crc32_sum = messages.crc32_sum()

    def check(_: Output) -> None:
        _expect_queue(bench, QUEUE, left=messages.count, crc32_sum=crc32_sum)

    return Work(messages.count, "messages", lambda: None, check)


def archiving(bench: Bench, messages: Messages) -> Work:
    """The server keeps no large blob, so this checks that they took enough bytes, all with a checksum."""

    def check(output: Output) -> None:
        _expect_queue(bench, QUEUE, left=0)
        expect(
            "enough bytes stored", output.server["checksummed_bytes"] > messages.count * messages.size, True
        )

    return Work(messages.count, "messages", lambda: messages.fill(bench), check)


def write_archive(messages: Messages, archive: Path) -> None:
    """As a drain would have."""
    time = "2027-01-01T00:00:00Z"
    rest = dict.fromkeys(("insertion_time", "expiration_time", "next_visible_time"), time)
    rest |= {"pop_receipt": "AgAAAAMAAAAAAAAAx0Kz9Xz73AE=", "encoding": "plain"}
    with archive.open("w") as lines:
        for number, body in enumerate(messages.bodies()):
            lines.write(json.dumps({"id": f"{number:036}", "text": body, "dequeue_count": 1} | rest) + "\n")


def moving(bench: Bench, messages: Messages) -> Work:
    def check(_: Output) -> None:
        _expect_queue(bench, QUEUE, left=0)
        _expect_queue(bench, OTHER_QUEUE, left=messages.count, crc32_sum=messages.crc32_sum())

    return Work(messages.count, "messages", lambda: messages.fill(bench), check)
