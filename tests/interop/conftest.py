"""The Azure CLI and rclone, pointed at Azurite and at nothing else. `make test-interop` installs them."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from harness import ACCOUNT, KEY, ROOT, Interceptor, Response

TOOLS = ROOT / "target/interop"
AZ_VERSION = Path(__file__).with_name("requirements.txt").read_text().strip().partition("==")[2]


@pytest.fixture(scope="session")
def run_tool(tmp_path_factory):
    """Runs a program and gives its output. Its proxy is a mock, which fails the run if anything dials out."""
    home = tmp_path_factory.mktemp("home")
    # Without this file, az asks for its newest version at its first start, whatever its settings are.
    (home / ".azure").mkdir()
    (home / ".azure/versionCheck.json").write_text(json.dumps({"versions": {"core": {"local": AZ_VERSION}}}))
    with Interceptor(None, lambda _: Response(403)) as outside:
        proxies = dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY"), outside.endpoints["identity"])
        common = {"PATH": os.environ["PATH"], "HOME": str(home), "LANG": "C.UTF-8", "NO_PROXY": "127.0.0.1"}

        def run(command, variables):
            env = {**common, **proxies, **variables}
            result = subprocess.run(list(map(str, command)), env=env, capture_output=True, text=True)
            assert result.returncode == 0, result.stderr
            assert not outside.requests
            return result.stdout

        yield run


@pytest.fixture(scope="session")
def az(run_tool, azurite):
    """`az("blob", "list", ...)` runs `az storage blob list ...`, and gives the JSON that it prints."""
    variables = {
        "AZURE_STORAGE_CONNECTION_STRING": azurite.connection_string,
        "AZURE_CORE_COLLECT_TELEMETRY": "false",
        "AZURE_CORE_SURVEY_MESSAGE": "false",
        "AZURE_AUTO_UPGRADE_ENABLE": "false",
        "AZURE_EXTENSION_USE_DYNAMIC_INSTALL": "no",
    }
    return lambda *args: json.loads(run_tool([TOOLS / "venv/bin/az", "storage", *args], variables) or "null")


@pytest.fixture(scope="session")
def rclone(run_tool, azurite):
    """Runs rclone, with Azurite as the remote `store:`."""
    remote = {"TYPE": "azureblob", "ACCOUNT": ACCOUNT, "KEY": KEY, "ENDPOINT": azurite.endpoints["blob"]}
    variables = {f"RCLONE_CONFIG_STORE_{name}": value for name, value in remote.items()}
    return lambda *args: run_tool([TOOLS / "rclone/bin/rclone", *args], variables)
