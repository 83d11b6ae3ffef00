"""Folders as targets, the order of arguments, `blob cp`, `blob put --exec` and redirected output."""

import os
import signal
from dataclasses import replace

import pytest

from harness import azure_error, wait_until
from harness.runner import BINARY


def stored(box):
    return {name: box.download_blob(name).readall() for name in box.list_blob_names()}


def shell(cli):
    return replace(cli.with_env(AZCONN=BINARY), command=("sh", "-ec"))


@pytest.mark.parametrize(("target", "name"), [("/dir/", "dir/x.csv"), ("/", "x.csv"), ("", "x.csv")])
def test_a_put_into_a_folder_takes_the_files_name(cli, box, container, tmp_path, target, name):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/x.csv").write_text("x")
    cli.run("blob", "put", container + target, "in/x.csv")
    assert stored(box) == {name: b"x"}


@pytest.mark.parametrize("source", [["-"], ["--exec", "echo x"]])
def test_a_stream_has_no_name_to_give(cli, box, container, source):
    assert "CONTAINER/NAME" in cli.fails("blob", "put", f"{container}/dir/", *source, input="x").stderr
    assert stored(box) == {}


@pytest.mark.parametrize(("target", "file"), [(".", "x.csv"), ("in", "in/x.csv"), ("in/", "in/x.csv")])
def test_a_get_into_a_folder_takes_the_objects_name(cli, box, container, tmp_path, target, file):
    (tmp_path / "in").mkdir()
    box.upload_blob("a/x.csv", b"x")
    cli.run("blob", "get", f"{container}/a/x.csv", target)
    assert (tmp_path / file).read_text() == "x"
    assert "--overwrite" in cli.fails("blob", "get", f"{container}/a/x.csv", target).stderr


@pytest.mark.parametrize(
    ("name", "target", "advice"),
    [("a/..", ".", "name the file"), ("a/", ".", "name the file"), ("a", "new/", "create the directory")],
)
def test_a_get_into_a_folder_needs_a_name_and_the_folder(cli, container, tmp_path, name, target, advice):
    assert advice in cli.fails("blob", "get", f"{container}/{name}", target).stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "words", ["put x.csv BOX/x.csv", "put ./x.csv BOX/", "put - BOX/x", "get x.csv BOX/a", "get . BOX/a"]
)
def test_arguments_in_the_other_order_get_a_hint(cli, box, container, tmp_path, words):
    (tmp_path / "x.csv").write_text("local")
    box.upload_blob("a", b"remote")
    verb, first, second = words.replace("BOX", container).split()
    error = cli.fails("blob", verb, first, second, "--overwrite").stderr
    assert f'try: azconn blob {verb} "{second}" "{first}"' in error
    assert ((tmp_path / "x.csv").read_text(), stored(box)) == ("local", {"a": b"remote"})


def test_cp_puts_and_gets_with_the_source_first(cli, azurite, box, container, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/x").write_text("x")
    cli.run("blob", "cp", "in/x", f"{container}/up/")
    cli.run("blob", "cp", "-", f"{azurite.endpoints['blob']}/{container}/y", input="y")
    assert stored(box) == {"up/x": b"x", "y": b"y"}
    cli.run("blob", "cp", f"{container}/up/x", ".")
    assert "--overwrite" in cli.fails("blob", "cp", f"{container}/y", "in/x").stderr
    cli.run("blob", "cp", f"{container}/y", "in/x", "--overwrite")
    assert ((tmp_path / "x").read_text(), (tmp_path / "in/x").read_text()) == ("x", "y")


def test_cp_does_not_guess(cli, box, container, tmp_path):
    box.upload_blob("x", b"remote")
    (tmp_path / container).mkdir()
    (tmp_path / container / "x").write_text("local")
    assert "./" in cli.fails("blob", "cp", f"{container}/x", f"{container}/x", "--overwrite").stderr
    assert "neither" in cli.fails("blob", "cp", "a", "b").stderr
    assert ((tmp_path / container / "x").read_text(), stored(box)) == ("local", {"x": b"remote"})


def test_a_commands_output_is_stored_if_it_succeeds(cli, box, container):
    result = cli.run("blob", "put", f"{container}/a", "--exec", "cat; head -c 5000000 /dev/zero", input="in")
    assert result.summary["size"] == 5_000_002 and stored(box) == {"a": b"in" + bytes(5_000_000)}


@pytest.mark.parametrize(
    "command",
    ["echo part; exit 3", "head -c 9000000 /dev/zero; false", "false | echo part", "jqq", " ", "true"],
)
def test_a_command_that_fails_or_says_nothing_replaces_nothing(cli, box, container, command):
    box.upload_blob("a", b"good")
    assert cli.fails("blob", "put", f"{container}/a", "--exec", command, "--overwrite").status == 1
    assert stored(box) == {"a": b"good"}


def test_a_signal_ends_the_command_and_stores_nothing(cli, box, container, tmp_path):
    process = cli.start("blob", "put", f"{container}/a", "--exec", "echo part; : > started; exec sleep 600")
    wait_until((tmp_path / "started").exists)
    assert process.stop(signal.SIGTERM).status == 130
    wait_until(lambda: not process.session())
    assert stored(box) == {}


def test_a_file_that_the_sandbox_cannot_name_is_uploaded(cli, box, container, tmp_path):
    odd = os.fsdecode(b"caf\xe9")
    for name in (odd, "removed"):
        (tmp_path / name).write_text("x")
    cli.run("blob", "put", f"{container}/odd", odd)
    shell(cli).run(f'exec 3< removed; rm removed; "$AZCONN" blob put {container}/removed /dev/fd/3')
    assert stored(box) == {"odd": b"x", "removed": b"x"}


def test_growing_is_refused_for_a_stream(cli, box, container):
    assert "--growing" in cli.fails("blob", "put", f"{container}/a", "-", "--growing", input="x").stderr
    assert stored(box) == {}


@pytest.mark.parametrize("redirection", ["> out 2>&1", "--delete > out 2>&1", "2>&1 | cat > out"])
def test_nothing_but_the_object_lands_where_standard_error_goes_too(
    azconn, azurite, intercept, box, container, tmp_path, redirection
):
    box.upload_blob("a", b"content")
    flaky = intercept(azurite, lambda _: azure_error(503, "ServerBusy") if flaky.count() == 1 else None)
    shell(azconn.on(flaky)).run(f'"$AZCONN" -v blob get {container}/a - {redirection}')
    assert (tmp_path / "out").read_text() == "content"


def test_what_the_shell_writes_next_does_not_land_on_the_only_copy(cli, box, container, tmp_path):
    box.upload_blob("a", b"content")
    shell(cli).run(f'{{ echo before; "$AZCONN" blob get {container}/a - --delete; echo after; }} > out')
    assert ((tmp_path / "out").read_text(), stored(box)) == ("before\ncontentafter\n", {})


def test_a_file_with_no_name_counts_as_a_pipe(cli, box, container):
    box.upload_blob("a", b"content")
    result = shell(cli).fails(f'exec > out; rm out; "$AZCONN" blob get {container}/a - --delete')
    assert "--allow-loss" in result.stderr and stored(box) == {"a": b"content"}
