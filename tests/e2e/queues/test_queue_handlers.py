"""The processes of `drain --exec`: what counts as their success, and how they end."""

import os
import signal
import time

import pytest
from queue_support import AWAIT_GO, GATED, started

from harness import wait_until


@pytest.mark.parametrize(
    "command",
    ["jqq . | tee -a out", "cat | false | tee -a out", "(false | cat) && true", "out=$(false | cat)"],
)
def test_a_pipeline_fails_if_any_stage_does(orders, command):
    orders.put("a", "b")
    assert orders.fails("drain", "--exec", command, "--max", 2).summary["deleted"] == 0
    assert orders.count() == 2


def test_a_pipeline_whose_stages_succeed_deletes(orders, tmp_path):
    orders.put("a")
    orders.run("drain", "--exec", "tr a b | tee out")
    assert ((tmp_path / "out").read_text(), orders.count()) == ("b", 0)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_to_the_whole_group_does_not_reach_a_handler(orders, tmp_path, number):
    """A terminal sends Ctrl-C so. This handler would pass for a success if it were interrupted."""
    orders.put("a", "b")
    process = orders.start("drain", "--exec", f"trap 'exit 0' INT TERM HUP; {GATED}; cat > done")
    wait_until(lambda: started(tmp_path))
    os.killpg(process.popen.pid, number)
    time.sleep(0.5)
    (tmp_path / "go").touch()
    result = process.wait()
    assert (tmp_path / "done").read_text() == "a"
    assert (result.status, result.summary["deleted"], orders.visible()) == (130, 1, ["b"])


def test_a_handler_that_fails_during_a_stop_is_not_deleted(orders, tmp_path):
    orders.put("a")
    process = orders.start("drain", "--exec", f"{GATED}; false")
    wait_until(lambda: started(tmp_path))
    process.popen.terminate()
    (tmp_path / "go").touch()
    assert (process.wait().summary["deleted"], orders.count()) == (0, 1)


def test_a_forced_stop_leaves_no_process_behind(orders, tmp_path):
    orders.put("a", "b")
    stubborn = f"trap '' INT TERM HUP; exec > /dev/null 2>&1; ({AWAIT_GO}) & {GATED}"
    process = orders.start("drain", "--exec", stubborn, "--concurrency", 2)
    try:
        wait_until(lambda: started(tmp_path) == 2)
        assert len(process.session()) >= 5
        while process.running:
            process.popen.terminate()
            time.sleep(0.3)
        wait_until(lambda: not process.session(), timeout=10)
    finally:
        (tmp_path / "go").touch()
    assert orders.count() == 2


def test_a_background_process_that_keeps_the_input_open_holds_up_nothing(orders, tmp_path):
    orders.put("x" * 65_536, "y" * 65_536)
    try:
        handler = f"exec 3<&0; ({AWAIT_GO}) > /dev/null 2>&1 &"
        assert orders.run("drain", "--exec", handler).summary["deleted"] == 2
    finally:
        (tmp_path / "go").touch()


def test_a_long_run_needs_few_file_descriptors(strict):
    strict.fill(300)
    capped = strict.under("prlimit", "--nofile=64")
    assert capped.run("drain", "--exec", "true", "--concurrency", 4).summary["deleted"] == 300


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can run it as a user who has no other processes")
def test_a_limit_on_processes_only_slows_the_handlers(strict):
    strict.fill(60)
    user = 60_000 + os.getpid() % 5000
    as_user = ("setpriv", f"--reuid={user}", "--inh-caps=+dac_override", "--ambient-caps=+dac_override")
    limited = strict.under(*as_user, "prlimit", "--nproc=20")
    result = limited.run("drain", "--exec", "exec sleep 0.3", "--concurrency", 32, "--max-attempts", 1)
    assert (result.summary["deleted"], result.summary["failed"], strict.count()) == (60, 0, 0)
