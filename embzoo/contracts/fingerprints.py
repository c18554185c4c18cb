"""Hashes of a third party's code, so that an edit never meets a result of the code before it."""

import dis
import hashlib
import pickle
import secrets
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, ModuleType, SimpleNamespace
from typing import Any

from embzoo.contracts.hooks import PROJECT
from embzoo.hashing import key_of, quick_file_hash


def package_hash(modules: Iterable[str]) -> str:
    """The hash of every file, code or data, in the packages that hold these modules."""
    files = {}
    for package in {_package(module) for module in modules} - {PROJECT, *sys.stdlib_module_names}:
        for root in _locations(package):
            for path in [root, *root.rglob("*")]:
                parts = path.relative_to(root.parent).parts
                if path.is_file() and not any(map(_is_ignored, parts)):
                    files["/".join(parts)] = quick_file_hash(path)
    return key_of(files)


def class_hash(declared: type) -> str:
    """The hash of a class as it is now in memory, with the functions and values that it uses.

    A notebook has no file to hash, and a value set in another cell matters as much as the code.
    """
    try:
        return _Hasher(_package(declared.__module__), {}).digest(declared)
    except Exception:  # what cannot be hashed must never be found in the cache
        return secrets.token_hex(32)


class _Hasher(pickle.Pickler):
    """Pickles into a hash: the user's code by its content, and libraries by their names."""

    def __init__(self, package: str, seen: dict[int, tuple[int, object]]) -> None:
        self._hash = hashlib.sha256()
        super().__init__(SimpleNamespace(write=self._hash.update), protocol=5)
        self.fast = True  # without the memo, equal values give equal bytes whatever they share
        self._package = package
        self._seen = seen  # holds each object too, so that no other can take its id

    def digest(self, value: object) -> str:
        self.dump(value)
        return self._hash.hexdigest()

    def persistent_id(self, value: Any) -> str | None:
        if type(value) in (str, int, float, bytes, tuple, list, dict):
            return None
        if id(value) in self._seen:  # code that is used twice, or refers to itself
            return f"seen {self._seen[id(value)][0]}"
        stand_in = self._stand_in(value)
        if stand_in is None:
            return None
        self._seen[id(value)] = len(self._seen), value
        return _Hasher(self._package, self._seen).digest(stand_in)

    def _stand_in(self, value: Any) -> object:
        if isinstance(value, set | frozenset):  # their order changes from process to process
            return sorted(_Hasher(self._package, dict(self._seen)).digest(item) for item in value)
        if isinstance(value, MappingProxyType):
            return dict(value)
        if isinstance(value, ModuleType):
            return value.__name__
        if isinstance(value, CodeType):
            return value.co_code, value.co_consts, value.co_names, value.co_exceptiontable
        if isinstance(value, property | cached_property):
            return value.fget if isinstance(value, property) else value.func
        if isinstance(value, type):
            return self._class(value) if self._owns(value.__module__) else repr(value)
        if isinstance(value, FunctionType) and self._owns(value.__globals__.get("__name__", "")):
            return self._function(value)
        if callable(value) or isinstance(value, classmethod):
            if wrapped := getattr(value, "__wrapped__", None):  # by jit, cache and the like
                return [wrapped]
            if isinstance(value, FunctionType):
                return value.__module__, value.__qualname__, _enclosed(value)
        return None

    def _class(self, declared: type) -> object:
        members = {
            name: member
            for name, member in vars(declared).items()
            if isinstance(member, FunctionType) or not name.startswith(("__", "_abc_"))
        }
        members.pop("__annotate_func__", None)  # from Python 3.14; it encloses the whole class
        return declared.__bases__, members

    def _function(self, function: FunctionType) -> object:
        steps = list(_instructions(function.__code__))
        attributes = sorted({s.argval for s in steps if s.opname in ("LOAD_ATTR", "LOAD_METHOD")})
        names = sorted({s.argval for s in steps if s.opname in ("LOAD_GLOBAL", "LOAD_NAME")})
        used = [function.__globals__.get(name) for name in names] + _enclosed(function)
        modules = set()
        for value in used:  # grows, to follow `helpers.lists.STOP`
            if isinstance(value, ModuleType) and value not in modules:
                modules.add(value)
                if self._owns(value.__name__):
                    used += [vars(value).get(name) for name in attributes]
        imported = [s.argval for s in steps if s.opname == "IMPORT_NAME" and self._owns(s.argval)]
        defaults = function.__defaults__, function.__kwdefaults__
        return function.__code__, defaults, used, package_hash(imported)

    def _owns(self, module: str) -> bool:
        """Whether a module is the user's own work, and no installed library."""
        package = _package(module)
        if package == PROJECT or package in sys.stdlib_module_names:
            return False
        libraries = {sysconfig.get_path("stdlib"), "site-packages", "dist-packages"}
        return package == self._package or not any(
            libraries & {str(root.parent), *root.parts} for root in _locations(package)
        )


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _enclosed(function: FunctionType) -> list[Any]:
    values = []
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # a variable that is not yet assigned
            values.append(cell.cell_contents)
    return values


def _package(module: str) -> str:
    return module.partition(".")[0]


def _locations(package: str) -> list[Path]:
    """The folders of a package, or the file of a lone module."""
    try:
        spec = find_spec(package)
    except (ImportError, ValueError):  # a script, or a module made in memory
        spec = None
    if spec is None:
        return []
    if spec.submodule_search_locations:
        return list(map(Path, spec.submodule_search_locations))
    return [Path(str(spec.origin))] if spec.has_location else []


def _is_ignored(name: str) -> bool:
    return name == "__pycache__" or name.startswith((".", "#")) or name.endswith("~")
