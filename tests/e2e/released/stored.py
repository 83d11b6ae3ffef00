"""What the samples of each release hold. `record.py` makes them, and the tests expect it back."""

from base64 import b64encode
from dataclasses import dataclass


@dataclass(frozen=True)
class Sample:
    """Messages, and the flags that they are drained with."""

    flags: tuple[str, ...]
    texts: list[str]
    """As the queue stores them."""


def encoded(*bodies):
    return [b64encode(body).decode() for body in bodies]


# The last of each has line breaks and quotes, which make it hard to see where a torn record began.
AWKWARD = 'two\r\n"lines",\n"é 😀"'
PLAIN = ["first", "", " =1+1", '{"id":17,"notes":[1,2]}', AWKWARD]
BODIES = {
    "plain": Sample((), PLAIN),
    "base64": Sample(("--base64",), ["aGk", *encoded(b"nul\0", AWKWARD.encode())]),
    "utf16": Sample(("--base64", "--charset", "utf-16le"), encoded(f"\ufeff{AWKWARD}".encode("utf-16le"))),
    "binary": Sample(("--binary",), encoded(b"", bytes(range(256)))),
    "columns": Sample(("--columns", "text,dequeue_count,id"), PLAIN),
    "text-only": Sample(("--columns", "text"), PLAIN),
}

ARCHIVES = {
    f"{name}.{format}": Sample((*sample.flags, "--format", format), sample.texts)
    for name, sample in BODIES.items()
    for format in ("jsonl", "csv")
}
# Release 0.1.0 took no notice of a file's name.
ARCHIVES["json-by-default.csv"] = BODIES["plain"]
ARCHIVES["not-compressed.jsonl.gz"] = BODIES["plain"]
ARCHIVES["csv-by-flag.log"] = ARCHIVES["plain.csv"]

TORN = ["plain.jsonl", "binary.jsonl", "columns.jsonl", "plain.csv", "binary.csv", "columns.csv"]
"""Each has a copy in torn/ whose last record ends halfway, as after a crash."""

FOLDERS = {name: BODIES[name] for name in ("plain", "base64", "binary")}

CONTAINER, OBJECT = "released", "reports/day 1.txt"
CONTENT = (b"0123456789" * 10 + b"\n") * 4000
"""Of the object whose download was killed after two ranges."""
