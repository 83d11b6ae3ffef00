"""The rows. Each is a function from a `Bench` to a `Race`, titled by its docstring."""

from . import folders, hosts, objects, queues, startup
from .registry import ROWS as _REGISTERED

ROWS = {
    name: row
    for module in (startup, queues, objects, folders, hosts)
    for name, row in _REGISTERED.items()
    if row.build.__module__ == module.__name__
}
