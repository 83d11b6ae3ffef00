"""Each way to install, outside the checkout, runs the main job. `make test-installs` runs these."""

import hashlib
import json
import os
import shutil
import subprocess
import tarfile
import tomllib
from dataclasses import replace

import pytest

from harness import ROOT, json_lines

pytestmark = pytest.mark.timeout(3600)

VERSION = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]["version"]
PUBLISHED = ["azconn-wit", "azconn-core", "azconn-component", "azconn"]
BODIES = ["first", "second", "third"]
MAIN_JOB = """
import { connect, type QueueSummary } from "azconn";

export function archive(connectionString: string, queue: string, container: string): bigint {
  const connection = connect({ connectionString }, { directories: ["."] });
  const summary: QueueSummary = connection.drainQueue(queue, { file: "archive.jsonl" }, {});
  connection.putObject({ container, name: "archive.jsonl", file: "archive.jsonl" }, {});
  // @ts-expect-error The types know the options.
  if (!summary) connection.drainQueue(queue, { format: "xml" }, {});
  return summary.deleted;
}
"""


def run(*command, cwd, env=None):
    return subprocess.run(command, cwd=cwd, env=env, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """What is committed, and nothing else."""
    folder = tmp_path_factory.mktemp("clone")
    run("git", "clone", "--quiet", ROOT, ".", cwd=folder)
    return folder


@pytest.fixture(scope="module")
def cargo_install(clone, tmp_path_factory):
    """Installs from a folder that stands in for crates.io, with the four packages published in it."""
    home = tmp_path_factory.mktemp("cargo")
    registry = home / "registry-folder"
    run(
        "cargo",
        "vendor",
        "--quiet",
        "--locked",
        "--versioned-dirs",
        "--respect-source-config",
        registry,
        cwd=clone,
    )
    run(
        "cargo",
        "package",
        "--no-verify",
        "--target-dir",
        home,
        *(f"-p{name}" for name in PUBLISHED),
        cwd=clone,
    )
    for package in home.glob("package/*.crate"):
        with tarfile.open(package) as archive:
            archive.extractall(registry, filter="data")
        checksums = {"files": {}, "package": hashlib.sha256(package.read_bytes()).hexdigest()}
        (registry / package.stem / ".cargo-checksum.json").write_text(json.dumps(checksums))
    (home / "config.toml").write_text(
        f'source.crates-io.replace-with = "folder"\nsource.folder.directory = "{registry}"\n'
    )
    # Both installs get one target folder and one profile, which a package lacks, so wasmtime is built once.
    shared = {"CARGO_TARGET_DIR": str(home / "target"), "CARGO_PROFILE_DEV_DEBUG": "line-tables-only"}
    env = os.environ | shared | {"CARGO_HOME": str(home)}

    def install(root, *source):
        run("cargo", "install", "--debug", "--locked", "--root", root, *source, "azconn", cwd=root, env=env)
        return root / "bin/azconn"

    return install


@pytest.fixture
def archived(azurite, queue, container):
    """Fills the queue. Calling it checks that the messages have moved to a blob."""
    for body in BODIES:
        azurite.queue(queue).send_message(body)

    def check():
        stored = azurite.container(container).download_blob("archive.jsonl").readall()
        assert sorted(line["text"] for line in json_lines(stored)) == BODIES
        assert azurite.queue(queue).get_queue_properties().approximate_message_count == 0

    return check


@pytest.fixture
def run_main_job(azconn, azurite, queue, container, archived):
    def main_job(binary):
        installed = replace(azconn.on(azurite), command=(str(binary),))
        assert installed.run("--version").text == f"azconn {VERSION} (azconn:storage@{VERSION})\n"
        installed.run("queue", "drain", queue, "--out", "archive.jsonl")
        installed.run("blob", "put", f"{container}/archive.jsonl", "archive.jsonl")
        archived()

    return main_job


def test_cargo_install_from_git(clone, cargo_install, run_main_job, tmp_path):
    assert run("git", "ls-files", "*.wasm", cwd=clone) == ""
    run_main_job(cargo_install(tmp_path, "--git", clone.as_uri()))


def test_cargo_install_from_packages(cargo_install, run_main_job, tmp_path):
    run_main_job(cargo_install(tmp_path))


def test_npm_install_of_the_tarball(azconn, azurite, queue, container, archived, tmp_path):
    (tmp_path / "package.json").write_text('{"private": true, "type": "module"}')
    run("npm", "install", "--ignore-scripts", ROOT / f"dist/azconn-{VERSION}.tgz", cwd=tmp_path)
    (tmp_path / "job.ts").write_text(MAIN_JOB)
    run(ROOT / "tests/node_modules/.bin/tsc", "--strict", "--module", "nodenext", "job.ts", cwd=tmp_path)

    node = replace(azconn, command=("node", "--input-type=module", "--eval"))
    script = 'import { archive } from "./job.js"; console.log(`${archive(...process.argv.slice(1))}`)'
    assert node.run(script, azurite.connection_string, queue, container).text == "3\n"
    archived()


def test_make_dist_gathers_a_release(run_main_job, tmp_path):
    release = shutil.copytree(ROOT / "dist", tmp_path / "release")
    sums = dict(reversed(line.split("  ./")) for line in (release / "SHA256SUMS").read_text().splitlines())
    assert sums.keys() >= {
        *("azconn", "azconn.wasm", "azconn-edge.wasm", "storage.wit", "LICENSE-APACHE", "LICENSE-MIT"),
        *("completions/azconn.bash", "completions/_azconn", "completions/azconn.fish", "man/azconn.1"),
    }
    for name, checksum in sums.items():
        content = (release / name).read_bytes()
        assert content and hashlib.sha256(content).hexdigest() == checksum, name
    run_main_job(release / "azconn")
