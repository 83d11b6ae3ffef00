"""Loads azconn.wasm on wasmtime-py, and calls it by the WIT's names with `_` for `-`.

A record goes in as a `Record` of the fields that you set, and an error comes out as `StorageError`.
Arguments are checked against the component's own types, so a misspelt option is never ignored.
"""

import os
import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from wasmtime import Config, Engine, Store, WasiConfig
from wasmtime import component as wit

CONNECTOR = "azconn:storage/connector@0.2.0"


class Record(wit.Record):
    """Fields that are not set read as None, which gives an option its default."""

    def __init__(self, **fields: object) -> None:
        vars(self).update(fields)

    def __getattr__(self, name: str) -> Any:
        return vars(self).get(_snake_case(name))


class StorageError(Exception):
    def __init__(self, error: Record) -> None:
        super().__init__(error.message)
        self.error = error


class Azconn:
    """An instance of the component, which may use the files below `directories`. It is for one thread."""

    def __init__(self, wasm: str, directories: Iterable[str] = ()) -> None:
        if isinstance(directories, str):
            # Its characters would each be granted, and "/" is one of them.
            raise TypeError("directories must be a list, not a str")
        config = Config()
        config.cache = True
        engine = Engine(config)
        linker = wit.Linker(engine)
        linker.add_wasip2()
        linker.add_wasi_http()
        wasi = WasiConfig()
        for directory in directories:
            for name in {directory, os.path.abspath(directory)}:
                wasi.preopen_dir(directory, name)
        self._store = Store(engine)
        self._store.set_wasi(wasi)
        self._store.set_wasi_http()
        self._instance = linker.instantiate(self._store, wit.Component.from_file(engine, wasm))
        self._connector = self._instance.get_export_index(self._store, CONNECTOR)

    def connect(self, **config: object) -> "Resource":
        return Resource(self, "connection", self.call("connect", Record(**config)))

    def call(self, name: str, *arguments: object) -> Any:
        index = self._instance.get_export_index(self._store, name, self._connector)
        function = index and self._instance.get_func(self._store, index)
        if not function:
            raise AttributeError(name)
        # wasmtime-py itself refuses a wrong number of arguments.
        for (parameter, kind), argument in zip(function.type(self._store).params, arguments, strict=False):
            _check(_snake_case(f"{name.rpartition('.')[2]}: {parameter}"), kind, argument)
        result = function(self._store, *arguments)
        # wasmtime-py tags a result only when Python's types cannot tell its two sides apart.
        value = _lift(result.payload if isinstance(result, wit.Variant) else result)
        if isinstance(value, Record) and value.cause:
            raise StorageError(value)
        return value


class Resource:
    """A handle with its methods, such as `Resource(azconn, "reader", connection.open_queue(...))`."""

    def __init__(self, azconn: Azconn, kind: str, handle: wit.ResourceAny) -> None:
        self._azconn, self._kind, self._handle = azconn, kind, handle

    def __getattr__(self, method: str) -> Callable[..., Any]:
        return partial(self._azconn.call, f"[method]{self._kind}.{method.replace('_', '-')}", self._handle)


def _snake_case(name: str) -> str:
    return name.replace("-", "_")


# ---- What goes in. No error quotes a value, since any of them may be a secret in the wrong place. ----

_RANGES: dict[type, range] = {wit.U32: range(2**32), wit.U64: range(2**64), wit.S32: range(-(2**31), 2**31)}
# Keys, signatures and tokens are longer than this, or have other characters.
_SAFE_TO_QUOTE = re.compile(r"[\w-]{1,31}")


def _check(place: str, kind: object, value: Any) -> None:
    def expect(wanted: type) -> None:
        # To Python, True is an int.
        if not isinstance(value, wanted) or (wanted is int and isinstance(value, bool)):
            raise TypeError(f"{place} must be {wanted.__name__}, not {type(value).__name__}")

    match kind:
        case wit.OptionType() if value is not None:
            _check(place, kind.payload, value)
        case wit.Bool():
            expect(bool)
        case wit.String():
            expect(str)
        case wit.U32() | wit.U64() | wit.S32():
            expect(int)
            if int(value) not in (valid := _RANGES[type(kind)]):
                raise ValueError(f"{place} must be from {valid.start} to {valid.stop - 1}")
        case wit.EnumType():
            expect(str)
            if value not in kind.names:
                raise ValueError(f"{place} must be one of {', '.join(map(repr, kind.names))}")
        case wit.ListType(element=wit.U8()):
            expect(bytes)
        case wit.ListType(element=element):
            expect(list)
            for index, item in enumerate(value):
                _check(f"{place}[{index}]", element, item)
        case wit.TupleType(elements=elements):
            expect(tuple)
            if len(value) != len(elements):
                raise TypeError(f"{place} must have {len(elements)} items")
            for index, item in enumerate(value):
                _check(f"{place}[{index}]", elements[index], item)
        case wit.RecordType():
            expect(Record)
            _check_record(place, {_snake_case(name): field for name, field in kind.fields}, vars(value))


def _check_record(place: str, fields: dict[str, object], given: dict[str, object]) -> None:
    if unknown := [name for name in given if name not in fields]:
        quotable = _SAFE_TO_QUOTE.fullmatch(unknown[0])
        fault = f"no option {unknown[0]!r}" if quotable else "an unknown option, which may be a secret"
        raise TypeError(f"{place} has {fault}; its options are {', '.join(fields)}")
    for name, kind in fields.items():
        _check(f"{place}.{name}", kind, given.get(name))


# ---- What comes out. Messages name options as the WIT does, between backticks. ----

# The fields that hold text for people. All other text is data.
_PROSE = {"message", "reason", "warnings"}
# Text in double quotes is the user's, and is matched only so that it is passed over.
_QUOTED_OR_NAME = re.compile(r'"(?:[^"\\]|\\.)*"|`([a-z][a-z\d.-]*)(?:: ([^`]*))?`')


def _lift(value: Any, field: str = "") -> Any:
    match value:
        case wit.Record():
            return Record(**{_snake_case(name): _lift(item, name) for name, item in vars(value).items()})
        case wit.Variant():
            return wit.Variant(value.tag, _lift(value.payload))
        case list():
            return [_lift(item, field) for item in value]
        case str() if field in _PROSE:
            return _QUOTED_OR_NAME.sub(_respell, value)
        case (name, count) if field == "done":
            return _snake_case(name), count
    return value


def _respell(found: re.Match[str]) -> str:
    name, value = found.groups()
    if name is None:
        return found[0]
    if name == "root-certificates":
        return "the roots that wasmtime was built with"
    if value is None:
        return f"`{_snake_case(name)}`"
    literal = value.title() if re.fullmatch(r"true|false|-?\d+", value) else f'"{value}"'
    return f"`{_snake_case(name)}={literal}`"
