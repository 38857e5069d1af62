"""The source files of a user's module and of the user's other modules that it imports. Nothing is imported here."""

import ast
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from importlib.machinery import EXTENSION_SUFFIXES, ExtensionFileLoader, FileFinder, SourceFileLoader
from importlib.util import find_spec, resolve_name
from pathlib import Path

_LOADERS = ((ExtensionFileLoader, EXTENSION_SUFFIXES), (SourceFileLoader, [".py"]))


def users_files(file: Path, package: str) -> list[Path]:
    """That file, and those that it reaches, in the order of their imports. `package` holds the file, or is empty.

    Installed libraries are left out, unless the file is part of one.
    """
    found: list[Path] = []
    waiting = [(file, package)]
    while waiting:
        file, within = waiting.pop(0)
        if file in found:
            continue
        found.append(file)
        for name in _imported_names(file, within):
            waiting += _located(name, own_library=package.partition(".")[0])
    return found


def syntax_tree(file: Path) -> ast.Module:
    """Empty for a compiled module, and for a source that would fail to import."""
    try:
        return ast.parse(file.read_bytes())
    except (SyntaxError, ValueError):
        return ast.Module([], [])


def _imported_names(file: Path, package: str) -> Iterator[str]:
    """Inside functions too. In `from a import b`, b may be a module."""
    for node in ast.walk(syntax_tree(file)):
        match node:
            case ast.Import(names):
                yield from (alias.name for alias in names)
            case ast.ImportFrom(module, names, level):
                with suppress(ImportError):  # a relative import outside a package
                    base = resolve_name("." * level + (module or ""), package)
                    yield from (f"{base}.{alias.name}" for alias in names)
            case ast.Call(
                ast.Name("import_module") | ast.Attribute(attr="import_module"), [ast.Constant(str(name)), *rest]
            ):
                named = [argument.value for argument in rest if isinstance(argument, ast.Constant)]
                with suppress(ImportError):
                    yield resolve_name(name, str(named[0]) if named else package)


def _located(module: str, own_library: str) -> Iterator[tuple[Path, str]]:
    """The files of a module and of the packages around it, each with the package that holds it."""
    top, *parts = module.split(".")
    name = top
    if top in ("", "forecastlab", "__main__"):
        return
    spec = getattr(sys.modules[top], "__spec__", None) if top in sys.modules else find_spec(top)
    while spec is not None:
        if spec.has_location:
            if top != own_library and _is_installed(Path(str(spec.origin))):
                return
            yield Path(str(spec.origin)), name if spec.submodule_search_locations else name.rpartition(".")[0]
        if not parts or not spec.submodule_search_locations:
            return
        finders = [FileFinder(folder, *_LOADERS) for folder in spec.submodule_search_locations]
        spec = next(filter(None, (finder.find_spec(parts[0]) for finder in finders)), None)
        name = f"{name}.{parts.pop(0)}"


def _is_installed(file: Path) -> bool:
    folders = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    return "site-packages" in file.parts or any(file.is_relative_to(folder) for folder in folders)
