"""The hosts that `make hosts` builds. Each runs in the test's folder, in a clean environment."""

import json
import sys
from dataclasses import dataclass, replace
from textwrap import dedent

import pytest
import requests

from harness import ROOT, Process

NODE_PRELUDE = f"""
import {{ connect, isStorageError }} from "{(ROOT / "packages/node/index.js").as_uri()}";
const args = process.argv.slice(1);
const connectionString = process.env.AZURE_STORAGE_CONNECTION_STRING;
const open = (config) => connect({{ connectionString, ...config }}, {{ directories: ["."] }});
const asNumber = (_, value) => (typeof value === "bigint" ? Number(value) : value);
const show = (value) => console.log(JSON.stringify(value, asNumber));
function thrownBy(call) {{
  try {{ call(); }} catch (thrown) {{ return thrown; }}
  return null;
}}
"""
PYTHON_PRELUDE = f"""
import json, os, sys
from azconn import Azconn, Record, Resource, StorageError
args = sys.argv[1:]
connection_string = os.environ["AZURE_STORAGE_CONNECTION_STRING"]
azconn = Azconn({str(ROOT / "dist/azconn.wasm")!r}, ["."])
def open(**config): return azconn.connect(connection_string=connection_string, **config)
def show(value): print(json.dumps(value, default=vars), flush=True)
def thrown_by(call):
    try: call()
    except Exception as thrown: return thrown
"""


@pytest.fixture(scope="session")
def wasmtime_cache(tmp_path_factory):
    """So that wasmtime-py compiles the component once."""
    return tmp_path_factory.mktemp("wasmtime")


@pytest.fixture
def program(azconn, wasmtime_cache):
    """`program(server, *command)` is a runner like `azconn`, for another program."""
    runner = azconn.with_env(XDG_CACHE_HOME=wasmtime_cache)
    return lambda server, *command: replace(runner.on(server), command=tuple(map(str, command)))


@pytest.fixture
def node(program):
    """`node(server, script)` is a runner for a script that follows NODE_PRELUDE."""
    command = ["node", "--expose-gc", "--input-type=module", "--eval"]
    return lambda server, script: program(server, *command, NODE_PRELUDE + script)


@pytest.fixture
def python(program):
    """`python(server, script)` is a runner for a script that follows PYTHON_PRELUDE."""

    def runner(server, script):
        command = [sys.executable, "-B", "-c", PYTHON_PRELUDE + dedent(script)]
        return program(server, *command).with_env(PYTHONPATH=ROOT / "examples/python")

    return runner


@dataclass
class Service:
    url: str
    process: Process

    def post(self, path, body):
        with requests.Session() as session:
            session.trust_env = False
            return session.post(self.url + path, body, timeout=200)


@pytest.fixture(params=["workerd", "composed"])
def serve(request, program):
    """`serve(server)` starts the upload service on each host that has no files."""

    def workerd(server):
        (binary,) = ROOT.glob("examples/worker/node_modules/@cloudflare/workerd-*/bin/workerd")
        config = ROOT / "examples/worker/config.capnp"
        process = program(server, binary).start("serve", config, "-shttp=127.0.0.1:0", "--control-fd=1")
        return Service(f"http://127.0.0.1:{json.loads(process.read_line())['port']}", process)

    def composed(server):
        process = program(server, ROOT / "target/release/serve").start(
            ROOT / "target/examples/service.wasm", 0
        )
        return Service(process.read_line(), process)

    return {"workerd": workerd, "composed": composed}[request.param]
