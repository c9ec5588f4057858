"""Runs a Python program under mpiwatch: mpirun python -m mpiwatch script.py"""
from __future__ import annotations

import builtins
import importlib.machinery
import importlib.util
import io
import os
import pkgutil
import sys
import types

from ._library import explain_absence

USAGE = "usage: python -m mpiwatch (SCRIPT | -m MODULE) [ARGUMENT...]"


def load_module(spec: importlib.machinery.ModuleSpec | None) -> tuple[types.ModuleType, types.CodeType] | None:
    if spec is not None and spec.submodule_search_locations is not None:
        spec = importlib.util.find_spec(f"{spec.name}.__main__")
    code = spec and getattr(spec.loader, "get_code")(spec.name)
    return (importlib.util.module_from_spec(spec), code) if spec and code else None


def load_script(path: str) -> tuple[types.ModuleType, types.CodeType] | None:
    path = os.path.join(os.getcwd(), path)
    # `python -m` put the working directory first, unless Python was told to add no such folder.
    added = not (sys.flags.isolated or getattr(sys.flags, "safe_path", False))
    if pkgutil.get_importer(path) is not None:  # A directory or a zip file.
        sys.path[:added] = [path]
        return load_module(importlib.machinery.PathFinder.find_spec("__main__", [path]))
    if added:
        sys.path[0] = os.path.dirname(os.path.realpath(path))
    module = types.ModuleType("__main__")
    loader = importlib.machinery.SourceFileLoader("__main__", path)
    vars(module).update(__file__=path, __cached__=None, __loader__=loader)
    with open(path, "rb") as file:
        source = file.read()
    return module, pkgutil.read_code(io.BytesIO(source)) or compile(source, path, "exec", dont_inherit=True)


def main(words: list[str]) -> int:
    if words[:1] in (["-h"], ["--help"]):
        print(USAGE)
        return 0
    as_module = words[:1] == ["-m"]
    words = words[as_module:]
    if not words or words[0].startswith("-"):
        print(USAGE, file=sys.stderr)
        return 2
    if not as_module and not os.path.exists(words[0]):
        print(f"mpiwatch: there is no script {words[0]!r}", file=sys.stderr)
        return 2

    explain_absence()
    sys.argv = words
    loaded = load_module(importlib.util.find_spec(words[0])) if as_module else load_script(words[0])
    if loaded is None:
        print(f"mpiwatch: {words[0]!r} is no module that can be run", file=sys.stderr)
        return 2
    module, code = loaded
    if as_module:
        sys.argv[0] = code.co_filename
    # Unlike runpy's, this __main__ lasts: exit handlers and other threads may pickle its classes.
    vars(module).update(__name__="__main__", __builtins__=builtins)
    sys.modules["__main__"] = module
    exec(code, vars(module))
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
