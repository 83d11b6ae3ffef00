"""What a job has open when it ends, disconnects or reuses a handle is never dropped in silence."""

import pytest

from e2e.jobs.driver import Job, as_lines, run_job, step
from harness import STALL, azure_error, json_lines, wait_until

DENIED = azure_error(403, "AuthorizationPermissionMismatch")


def refuse_deletes(request):
    return DENIED if request.method == "DELETE" else None


def test_a_drain_that_fails_answers_with_its_counts(azconn, azurite, intercept, queue):
    azurite.queue(queue).send_message("a")
    job = Job(azconn.on(intercept(azurite, refuse_deletes)), "--dir", ".")
    answer = job.ask("drain-queue", queue=queue, file="a.jsonl")
    assert (answer["ok"], answer["delivered"], answer["deleted"]) == (False, 1, 0)
    assert answer["error"]["done"]["delivered"] == 1


def test_a_drain_answers_with_its_warnings(azconn, azurite, queue):
    azurite.queue(queue).send_message("hidden", visibility_timeout=600)
    [warning] = Job(azconn.on(azurite), "--dir", ".").ok("drain-queue", queue=queue, file="a.jsonl")[
        "warnings"
    ]
    assert "hidden" in warning


def test_a_failed_clean_up_answers_with_its_counts(azconn, azurite, intercept, container):
    def refuse_one(request):
        is_batch = request.query.get("comp") == "batch"
        return DENIED if is_batch or (request.method == "DELETE" and request.path.endswith("/b")) else None

    job = Job(azconn.on(intercept(azurite, refuse_one)))
    job.ok("connect", container=container, delete_objects_when_finished=True)
    for name in "ab":
        job.ok("put-object", name=name, text="x")
    answer = job.ask("disconnect")
    assert (answer["ok"], answer["deleted_objects"]) == (False, 1)


def test_a_job_that_ends_during_a_drain_reports_its_last_deletes(azconn, azurite, intercept, queue):
    azurite.queue(queue).send_message("a")
    proxy = intercept(azurite, refuse_deletes)
    job = Job(azconn.on(proxy), "--dir", ".")
    job.ok("start-drain", queue=queue, file="a.jsonl", follow=True)
    wait_until(lambda: proxy.count("DELETE"))
    result = job.process.wait()
    assert result.status == 1 and "AuthorizationPermissionMismatch" in result.stderr


def test_a_job_that_ends_during_a_following_drain_gives_its_summary(azconn, azurite, queue):
    azurite.queue(queue).send_message("a")
    job = Job(azconn.on(azurite), "--dir", ".")
    job.ok("start-drain", queue=queue, file="a.jsonl", follow=True)
    wait_until(lambda: job.ok("advance", wait_ms=50)["summary"]["deleted"])
    result = job.process.wait()
    assert (result.status, result.summary["deleted"]) == (0, 1)


@pytest.mark.parametrize("ending", [[], [step("disconnect")], [step("open-download", name="old")]])
def test_an_upload_that_is_never_finished_fails_the_job(azconn, azurite, container, ending):
    azurite.container(container).upload_blob("old", b"x")
    steps = [step("connect", container=container), step("open-upload", name="a"), step("write", text="x")]
    result = azconn.on(azurite).fails("run", input=as_lines(*steps, *ending))
    assert "nothing was stored" in result.stderr
    assert len(result.lines[-1].get("problems", [])) == len(ending)
    assert list(azurite.container(container).list_blob_names()) == ["old"]


@pytest.mark.parametrize(
    ("action", "fields"), [("start-put", {"text": "x"}), ("start-get", {"file": "a"}), ("open-upload", {})]
)
def test_an_unfinished_transfer_fails_the_job_unless_it_was_cancelled(azconn, intercept, action, fields):
    cli = azconn.on(
        intercept(None, lambda _: STALL if action != "open-upload" else azure_error(404, "BlobNotFound"))
    )
    start = step(action, container="box", name="a", handle="mine", **fields)
    result = cli.fails("run", "--dir", ".", input=as_lines(start))
    assert result.lines == [{"ok": True}] and 'handle "mine"' in result.stderr
    run_job(cli, start, step("cancel", handle="mine"), flags=["--dir", "."])


def test_a_delete_that_was_asked_for_and_never_done_fails_the_job(azconn, azurite, container):
    azurite.container(container).upload_blob("a", b"x")
    opened = step("open-download", container=container, name="a", delete=True)
    assert "not deleted" in azconn.on(azurite).fails("run", input=as_lines(opened, step("read"))).stderr


def test_a_handle_can_be_reused_on_the_same_file(azconn, azurite, queue, tmp_path):
    job = Job(azconn.on(azurite), "--dir", ".")
    for text in "ab":
        azurite.queue(queue).send_message(text)
        job.ok("start-drain", queue=queue, file="a.jsonl", follow=True)
        wait_until(lambda: job.ok("advance", wait_ms=50)["summary"]["deleted"])
    assert job.process.wait().status == 0
    assert [line["text"] for line in json_lines(tmp_path / "a.jsonl")] == ["a", "b"]


def test_a_misspelt_step_does_not_close_the_handle_that_it_names(azconn, azurite, container):
    job = Job(azconn.on(azurite))
    job.ok("open-upload", container=container, name="a")
    job.ok("write", text="x")
    job.error("open-upload", container=container, nmae="b")
    assert job.ok("finish")["size"] == 1


def test_a_handle_is_not_used_through_another_connection(azconn, azurite, container):
    job = Job(azconn.on(azurite))
    for connection in "ab":
        job.ok("connect", connection=connection, container=container)
    job.ok("open-upload", connection="a", name="x")
    assert "another connection" in job.error("write", connection="b", text="x")["message"]
    job.ok("write", connection="a", text="x")
