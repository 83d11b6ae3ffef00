"""The component is compiled with the program, so a run needs no cache, and fits small limits."""

import os
import platform

import pytest

GIB = 1 << 30
linux = pytest.mark.skipif(platform.system() != "Linux", reason="needs prlimit")


def test_a_run_neither_compiles_nor_keeps_anything(azconn, azurite, tmp_path):
    home = tmp_path / "home"
    home.mkdir()
    log = azconn.on(azurite).with_env(HOME=home, XDG_CACHE_HOME=None).run("check", "-v").stderr
    assert "authenticating with" in log
    assert "compil" not in log
    assert list(home.iterdir()) == []


@linux
@pytest.mark.parametrize("limit", [f"--as={4 * GIB}", f"--as={2 * GIB}", "--fsize=4096"])
def test_an_object_makes_the_round_trip_under_a_limit(azconn, azurite, container, limit):
    cli, content = azconn.on(azurite).under("prlimit", limit), os.urandom(20 << 20)
    assert "compil" not in cli.run("blob", "put", f"{container}/a", "-", "-v", input=content).stderr
    assert azurite.container(container).download_blob("a").readall() == content
    assert cli.run("blob", "get", f"{container}/a", "-").stdout == content


@linux
@pytest.mark.skipif(os.geteuid() != 0, reason="only root can run it as a user who has no other processes")
def test_any_limit_on_processes_gives_the_answer_or_a_clean_error(azconn, azurite, queue):
    user = 55_000 + os.getpid() % 5000
    as_user = ("setpriv", f"--reuid={user}", "--inh-caps=+dac_override", "--ambient-caps=+dac_override")

    def count(limit):
        cli = azconn.on(azurite).under(*as_user, "prlimit", f"--nproc={limit}")
        return cli.run("queue", "count", queue, check=False)

    results = [count(limit) for limit in range(1, 11)]
    assert (results[0].status, results[-1].status) == (1, 0)
    for result in results:
        assert "panicked" not in result.stderr
        assert result.text == "0\n" or "raise the limit on processes" in result.stderr
