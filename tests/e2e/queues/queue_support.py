"""Small pieces that the queue tests share."""

from harness import azure_error, json_lines

BUSY = azure_error(503, "ServerBusy")
DENIED = azure_error(403, "AuthorizationPermissionMismatch")

AWAIT_GO = "until [ -e go ]; do sleep 0.05; done"
GATED = f'touch "started-$AZCONN_MESSAGE_ID"; {AWAIT_GO}'
"""A handler that works until the test lets it finish."""


def started(folder):
    return len(list(folder.glob("started-*")))


def saved(path):
    return sorted(line["text"] for line in json_lines(path))


def names(folder):
    """Hidden files included."""
    return sorted(path.name for path in folder.iterdir())


def is_receive(request):
    return request.method == "GET" and request.path.endswith("/messages") and "peekonly" not in request.query
