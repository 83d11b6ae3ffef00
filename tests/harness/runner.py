"""Runs the azconn binary (target/release/azconn, or AZCONN_BIN) in a clean environment.

    cli = azconn.on(azurite)                    # the `azconn` fixture has no credentials; cwd is tmp_path
    result = cli.run("queue", "peek", queue)    # asserts status 0
    result.stdout, result.text, result.stderr, result.lines, result.summary
    cli.fails("queue", "peek", "nope").stderr   # asserts a clean failure; `run(check=False)` asserts nothing
    cli.with_env(AZURE_STORAGE_KEY="x", SSL_CERT_FILE=None).run(..., input="text", stdout=tmp_path / "out")

    process = cli.start("queue", "drain", queue, "--out", "a.jsonl", "--follow")
    process.send("line\\n"); process.read_line(); wait_until(lambda: "x" in process.stderr)
    result = process.stop(signal.SIGTERM)       # or .kill(), or .wait()

`stdin`, `stdout` and `stderr` are pipes by default. Each also takes a Path, an open descriptor, or PTY.
Streams on PTY share one terminal, whose output is in `stdout` if that is among them, or else in `stderr`.
"""

import json
import os
import pty
import signal
import subprocess
import termios
import threading
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Final, Literal, Self

from .server import Server
from .support import ROOT, wait_until

PTY: Final = "pty"
Stream = Path | int | Literal["pty"]

BINARY = Path(os.environ.get("AZCONN_BIN", ROOT / "target/release/azconn")).absolute()


def json_lines(source: bytes | Path) -> list[Any]:
    """Splits on LF alone, since JSON strings may hold other line separators."""
    data = source.read_bytes() if isinstance(source, Path) else source
    return [json.loads(line) for line in data.split(b"\n") if line]


@dataclass(frozen=True)
class Result:
    status: int
    """Negative if a signal ended the process."""
    stdout: bytes
    stderr: str

    @property
    def text(self) -> str:
        return self.stdout.decode()

    @property
    def lines(self) -> list[Any]:
        """Standard output as JSON lines."""
        return json_lines(self.stdout)

    @property
    def summary(self) -> Any:
        """The JSON on the last line of standard error."""
        return json.loads(self.stderr.rstrip().rpartition("\n")[2])


class Process:
    """A running command whose output is collected as it comes."""

    def __init__(self, command: list[str], env: dict[str, str], cwd: Path, **streams: Stream) -> None:
        self._output = {"stdout": bytearray(), "stderr": bytearray()}
        self._read_up_to = 0
        self._terminal = None
        with ExitStack() as ours:
            if PTY in streams.values():
                self._terminal, far_end = pty.openpty()
                termios.tcsetwinsize(far_end, (40, 160))
                ours.callback(os.close, far_end)

            def attach(name: str) -> Any:
                stream = streams.get(name, subprocess.PIPE)
                if isinstance(stream, Path):
                    return ours.enter_context(stream.open("rb" if name == "stdin" else "wb"))
                return far_end if stream == PTY else stream

            stdin, stdout, stderr = map(attach, ("stdin", "stdout", "stderr"))
            self.popen = subprocess.Popen(
                command,
                0,
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                env=env,
                cwd=cwd,
                start_new_session=True,
            )
        pipes = {"stdout": self.popen.stdout, "stderr": self.popen.stderr}
        sources = [(name, pipe.fileno()) for name, pipe in pipes.items() if pipe]
        if self._terminal is not None:
            sources.append(("stdout" if streams.get("stdout") == PTY else "stderr", self._terminal))
        self._readers = [threading.Thread(target=self._collect, args=s, daemon=True) for s in sources]
        for reader in self._readers:
            reader.start()

    @property
    def stdout(self) -> bytes:
        return bytes(self._output["stdout"])

    @property
    def stderr(self) -> str:
        return self._output["stderr"].decode(errors="replace")

    @property
    def running(self) -> bool:
        return self.popen.poll() is None

    def send(self, data: str | bytes) -> None:
        """Writes to standard input. Input that the command no longer wants is dropped."""
        descriptor = self.popen.stdin.fileno() if self.popen.stdin else self._terminal
        assert descriptor is not None, "standard input is neither a pipe nor a terminal"
        rest = memoryview(data.encode() if isinstance(data, str) else data)
        with suppress(BrokenPipeError):
            while rest:
                rest = rest[os.write(descriptor, rest) :]

    def read_line(self) -> str:
        """Waits for the next line of standard output."""
        output, start = self._output["stdout"], self._read_up_to
        wait_until(lambda: output.find(b"\n", start) >= 0 or not any(r.is_alive() for r in self._readers))
        end = output.find(b"\n", start)
        assert end >= 0, f"the output ended early:\n{self.stderr}"
        self._read_up_to = end + 1
        return output[start:end].decode()

    def wait(self, timeout: float = 240) -> Result:
        """Closes standard input and waits for the end."""
        if self.popen.stdin:
            self.popen.stdin.close()
        try:
            status = self.popen.wait(timeout)
        except subprocess.TimeoutExpired:
            raise TimeoutError(f"still running after {timeout} s:\n{self.kill().stderr}") from None
        for reader in self._readers:
            reader.join(timeout)
        return Result(status, self.stdout, self.stderr)

    def stop(self, signal_number: int = signal.SIGTERM) -> Result:
        """Signals the command alone, and waits with its standard input still open."""
        self.popen.send_signal(signal_number)
        wait_until(lambda: not self.running)
        return self.wait()

    def kill(self) -> Result:
        """SIGKILL, for the command and all that it started."""
        if self.running:
            os.killpg(self.popen.pid, signal.SIGKILL)
            for pid in self.session():
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
        return self.wait()

    def session(self) -> list[int]:
        """The live processes of the command's own session, whatever their group. Empty without /proc."""
        members = []
        for folder in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                state, _, _, session = (folder / "stat").read_bytes().rpartition(b")")[2].split()[:4]
                if int(session) == self.popen.pid and state != b"Z":
                    members.append(int(folder.name))
        return members

    def _collect(self, name: str, descriptor: int) -> None:
        # A terminal reports its end as an error.
        with suppress(OSError):
            while data := os.read(descriptor, 1 << 20):
                self._output[name] += data
        if descriptor == self._terminal:
            self._terminal = None
            os.close(descriptor)


@dataclass(frozen=True)
class Azconn:
    cwd: Path
    env: dict[str, str]
    command: tuple[str, ...] = (str(BINARY),)
    _started: list[Process] = field(default_factory=list)

    @classmethod
    def isolated(cls, cwd: Path) -> Self:
        """With no credentials, proxies or profiles."""
        env = {
            "PATH": os.environ["PATH"],
            "HOME": str(cwd),
            "TERM": "xterm",
            "AZCONN_CONFIG": str(cwd / "no-such-config.toml"),
        }
        return cls(cwd, env)

    def on(self, server: Server) -> Self:
        return self.with_env(**server.env)

    def with_env(self, **changes: str | Path | None) -> Self:
        """None removes a variable."""
        merged = {**self.env, **changes}
        return replace(self, env={name: str(value) for name, value in merged.items() if value is not None})

    def under(self, *wrapper: str) -> Self:
        """Run by another program: `under("prlimit", "--fsize=4096")`."""
        return replace(self, command=(*wrapper, *self.command))

    def start(self, *args: object, **streams: Stream) -> Process:
        process = Process([*self.command, *map(str, args)], self.env, self.cwd, **streams)
        self._started.append(process)
        return process

    def run(self, *args: object, input: str | bytes = b"", check: bool = True, **streams: Stream) -> Result:
        process = self.start(*args, **streams)
        if input:
            process.send(input)
        result = process.wait()
        self._started.remove(process)
        assert not check or result.status == 0, f"{args} exited with {result.status}:\n{result.stderr}"
        return result

    def fails(self, *args: object, input: str | bytes = b"", **streams: Stream) -> Result:
        """Asserts a failure that is neither a panic nor a signal."""
        result = self.run(*args, input=input, check=False, **streams)
        clean = result.status > 0 and "panicked at" not in result.stderr
        assert clean, f"{args} should fail cleanly, but exited with {result.status}:\n{result.stderr}"
        return result

    def close(self) -> None:
        """Kills what is still running."""
        for process in self._started:
            process.kill()
