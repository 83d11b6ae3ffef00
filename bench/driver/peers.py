"""The peers' command lines."""

import re
import shutil
import subprocess
import sys
import tomllib
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from .bench import OUT, ROOT, Bench
from .model import Command, Output, expect
from .server import ACCOUNT, KEY
from .work.objects import OBJECT, checksummed
from .work.queues import QUEUE

RCLONE = shutil.which("rclone") or OUT / "rclone/bin/rclone"
AZCOPY = (
    shutil.which("azcopy")
    or OUT / "azcopy/node_modules/@azure-tools/azcopy-linux/dist/bin/azcopy_linux_amd64"
)
AZCOPY_OFFLINE = "--check-version=false"
AZCOPY_QUIET = {"AZCOPY_DISABLE_SYSLOG": "true"}
SAS = "sv=2023-11-03&ss=bq&srt=sco&sp=rwdlacup&se=2099-01-01T00%3A00%3A00Z&sig=" + "A" * 43 + "%3D"


def _rust(label: str, job: str, url: str, file: Path) -> dict[str, Command]:
    """Which of Tokio's runtimes is faster depends on the work, so both race."""
    return {
        f"{label}, {threads.replace('-', ' ')}": Command(
            [OUT / "release/peers", threads, job, url, file], {"AZURE_STORAGE_KEY": KEY}
        )
        for threads in ("one-thread", "all-threads")
    }


def rust_sdk(bench: Bench, job: str, file: Path) -> dict[str, Command]:
    return _rust("Rust SDK", job, f"{bench.server.endpoint('queue')}/{QUEUE}?{SAS}", file)


def object_store(bench: Bench, job: str, file: Path) -> dict[str, Command]:
    return _rust("object_store", job, f"{bench.server.endpoint('blob')}/{OBJECT}", file)


def python_sdk(bench: Bench, *args: str | Path) -> Command:
    return Command([sys.executable, ROOT / "bench/peers/python_sdk.py", *args], bench.server.environment())


def rclone(bench: Bench, direction: str, file: Path, *flags: str, verb: str = "copyto") -> Command:
    remote = f":azureblob:{OBJECT}"
    ends = (file, remote) if direction == "up" else (remote, file)
    environment = {
        "RCLONE_CONFIG": "/dev/null",
        "RCLONE_AZUREBLOB_ACCOUNT": ACCOUNT,
        "RCLONE_AZUREBLOB_KEY": KEY,
        "RCLONE_AZUREBLOB_ENDPOINT": bench.server.endpoint("blob"),
    }
    # The warm-up lets the server learn the MD5 of each block.
    return Command([RCLONE, verb, *ends, *flags], environment, warm_up=direction == "up")


RCLONE_FEWEST_REQUESTS = ("--no-check-dest", "--azureblob-no-check-container")


def verifying_rclone(bench: Bench, direction: str, file: Path, size: int) -> Command:
    if direction == "up":
        # Each block still carries an MD5, as azconn's carry a CRC. This drops a second pass over the file.
        flags = ("--azureblob-disable-checksum", "--ignore-checksum", *RCLONE_FEWEST_REQUESTS)
        return replace(rclone(bench, direction, file, *flags), proof=checksummed(size))

    def logged_a_match(output: Output) -> None:
        expect("rclone checked the MD5", bool(re.search(r"md5 = \w+ OK", output.stderr.read_text())), True)

    # With several streams it skips the check.
    return replace(rclone(bench, direction, file, "--multi-thread-streams=0", "-vv"), proof=logged_a_match)


def azcopy(bench: Bench, direction: str, file: Path, *flags: str, verb: str = "copy") -> Command:
    url = f"{bench.server.endpoint('blob')}/{OBJECT}?{SAS}"
    ends = (file, url, "--from-to=LocalBlob") if direction == "up" else (url, file, "--from-to=BlobLocal")

    def until_its_last_act(output: Output, began: float) -> float:
        """It looks for its own end only every two seconds, and that wait is not held against it."""
        return max(output.server["last_request_ms"] / 1000, file.stat().st_ctime) - began

    folder = str(bench.memory / "azcopy")
    environment = AZCOPY_QUIET | {"AZCOPY_LOG_LOCATION": folder, "AZCOPY_JOB_PLAN_LOCATION": folder}
    return Command([AZCOPY, verb, *ends, AZCOPY_OFFLINE, *flags], environment, seconds=until_its_last_act)


def verifying_azcopy(bench: Bench, direction: str, file: Path) -> Command:
    check = "--put-md5" if direction == "up" else "--check-md5=FailIfDifferentOrMissing"

    def left_an_md5(_: Output) -> None:
        expect("the blob has an MD5", bench.server.control("inspect", path=OBJECT)["md5"], True)

    return replace(azcopy(bench, direction, file, check, "--log-level=NONE"), proof=left_an_md5)


def versions() -> dict[str, str]:
    def printed(*argv: str | Path) -> str:
        environment = AZCOPY_QUIET | {"HOME": str(OUT / "home")}
        text = subprocess.run(argv, env=environment, capture_output=True, text=True, check=True).stdout
        return str(re.findall(r"\d+\.\d+\.\d+", text)[0])

    crates = tomllib.loads((ROOT / "bench/Cargo.lock").read_text())["package"]
    return (
        {c["name"]: c["version"] for c in crates if c["name"] in ("azure_storage_queue", "object_store")}
        | {name: version(name) for name in ("azure-storage-blob", "azure-storage-queue")}
        | {"rclone": printed(RCLONE, "--version"), "azcopy": printed(AZCOPY, "--version", AZCOPY_OFFLINE)}
    )
