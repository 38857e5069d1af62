"""A hash of the code that a function or a class can reach, for the identity of a run.

From a starting definition, it follows every name that is used to the package's other top-level definitions, through
imports too, and to the C files that kernels name. It reads the source and imports nothing. Comments, docstrings,
layout, log lines and the wording of errors are left out, since they change no result.
"""

import ast
import hashlib
import inspect
import re
import sys
import uuid
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

from forecastlab.support.user_code import syntax_tree, users_files

_PACKAGE = Path(__file__).resolve().parents[1]
# These parts word, draw, store or launch results, and compute none.
_NO_EFFECT_ON_RESULTS = re.compile(
    r"forecastlab\.(api|cli|execution|report|messages|errors|support\.(?!settings)\w+|data\.summary"
    r"|runs\.(files|identity|migrations|record|run|store))(\.|$)"
)
_ERRORS = ("UserError", "Unsuitable", "Diverged")
_C_COMMENT = re.compile(r"//.*|/\*[\s\S]*?\*/")
_C_INCLUDE = re.compile(r'^#include "(.+)"$', re.MULTILINE)


class _Reference(NamedTuple):
    module: str
    name: str | None  # None: all of the module


@dataclass
class _Statement:
    """What counts of a top-level statement, and what it refers to."""

    tokens: list[str] = field(default_factory=list)
    names: set[str] = field(default_factory=set)
    strings: set[str] = field(default_factory=set)
    imports: list[_Reference] = field(default_factory=list)


@cache
def code_digest(module: str, name: str | None = None) -> str:
    """Of one top-level name of a module of the package, or of the whole module."""
    return _digest([_Reference(module, name)])


def class_digest(kind: type) -> str:
    """A user's files count whole, with their own modules and ours that they import."""
    if _is_ours(kind.__module__):
        return code_digest(kind.__module__, kind.__name__)
    digests = []
    for base in kind.__mro__:
        if _is_ours(base.__module__):
            digests.append(code_digest(base.__module__, base.__name__))
        elif any(_is_ours(ancestor.__module__) for ancestor in base.__mro__):
            digests.append(_digest_of_users_files(base))
    return _hash(digests)


def _digest_of_users_files(kind: type) -> str:
    try:
        files = users_files(Path(inspect.getfile(kind)), sys.modules[kind.__module__].__package__ or "")
        sources = [file.read_bytes().hex() for file in files]
    except (OSError, TypeError, KeyError):  # typed into a notebook, so it is never taken for an earlier class
        return uuid.uuid4().hex
    nodes = [node for file in files for node in ast.walk(syntax_tree(file))]
    imports = [node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]
    return _hash([*sources, _digest([reference for node in imports for _, reference in _imported(node)])])


def _digest(starts: list[_Reference]) -> str:
    parts: set[str] = set()  # a set, so that moving a definition changes nothing
    waiting, seen = list(starts), set()
    while waiting:
        reference = waiting.pop()
        if reference in seen or not _is_ours(reference.module) or _NO_EFFECT_ON_RESULTS.match(reference.module):
            continue
        seen.add(reference)
        if (submodule := f"{reference.module}.{reference.name}") in _modules():
            waiting.append(_Reference(submodule, None))
            continue
        definitions, imports = _top_level(reference.module)
        if reference.name is None:
            waiting += [_Reference(reference.module, name) for name in (*definitions, *imports)]
        elif reference.name in imports:
            waiting.append(source := imports[reference.name])
            if not _is_ours(source.module):
                parts.add(f"{reference.name} is {source}")
        waiting.append(_Reference(reference.module, ""))
        for node in definitions.get(reference.name or "", ()):
            statement = _statement(node)
            parts.add(" ".join(statement.tokens))
            waiting += statement.imports
            waiting += [_Reference(reference.module, name) for name in statement.names & {*definitions, *imports}]
            if reference.module.startswith("forecastlab.kernels."):
                parts.update(text for string in statement.strings for text in _kernel_sources(string))
    return _hash(sorted(parts))


@cache
def _top_level(module: str) -> tuple[dict[str, list[ast.stmt]], dict[str, _Reference]]:
    """A module's statements by the names that they define, and its imports by the names that they bind.

    A statement that defines no name is under "", and counts whenever the module is used.
    """
    definitions: dict[str, list[ast.stmt]] = defaultdict(list)
    imports: dict[str, _Reference] = {}
    file = _modules().get(module)
    waiting = ast.parse(file.read_bytes()).body if file else []
    while waiting:
        node = waiting.pop(0)
        if isinstance(node, ast.If) and "TYPE_CHECKING" in ast.unparse(node.test):
            waiting += node.body
        elif isinstance(node, ast.Import | ast.ImportFrom):
            imports.update(_imported(node))
        elif isinstance(node, ast.FunctionDef | ast.ClassDef):
            definitions[node.name].append(node)
        else:
            stored = [part.id for part in ast.walk(node) if isinstance(part, ast.Name) and type(part.ctx) is ast.Store]
            for name in stored or [""]:
                definitions[name].append(node)
    return dict(definitions), imports


def _imported(node: ast.Import | ast.ImportFrom) -> list[tuple[str, _Reference]]:
    """Each name that the statement binds, with what it stands for."""
    if isinstance(node, ast.Import):
        return [(alias.asname or alias.name.partition(".")[0], _Reference(alias.name, None)) for alias in node.names]
    return [(alias.asname or alias.name, _Reference(node.module or "", alias.name)) for alias in node.names]


@cache
def _statement(root: ast.stmt) -> _Statement:
    """Unlike ast.dump, the tokens are the same in every version of Python, since empty fields leave none."""
    found = _Statement()

    def visit(node: ast.AST) -> None:
        if isinstance(node, ast.Name):
            found.names.add(node.id)
            found.tokens.append(node.id)
        elif isinstance(node, ast.Constant):
            found.tokens.append(repr(node.value))
            if isinstance(node.value, str):
                found.strings.add(node.value)
        elif isinstance(node, ast.Import | ast.ImportFrom):
            found.imports += [reference for _, reference in _imported(node)]
        elif isinstance(node, ast.Raise) and isinstance(node.exc, ast.Call):
            found.tokens.append("Raise")
            visit(node.exc.func)
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id in _ERRORS:
            visit(node.func)
        elif not _is_docstring_or_log_line(node):
            found.tokens.append(type(node).__name__)
            for name in node._fields:
                value = getattr(node, name, None)
                if name != "ctx" and value is not None and value != []:
                    found.tokens.append(f"{name}(")
                    for item in value if isinstance(value, list) else [value]:
                        if isinstance(item, ast.AST):
                            visit(item)
                        else:
                            found.tokens.append(repr(item))
                    found.tokens.append(")")

    visit(root)
    return found


def _is_docstring_or_log_line(node: ast.AST) -> bool:
    match node:
        case ast.Expr(ast.Constant()) | ast.Expr(ast.Call(ast.Attribute(ast.Name("log")))):
            return True
    return False


def _kernel_sources(name: str) -> list[str]:
    """The code of the C file that a string names, with or without its ending, and of that file's headers."""
    file = _kernel_files().get(name) or _kernel_files().get(f"{name}.c")
    if file is None:
        return []
    code = _C_COMMENT.sub("", file.read_text("utf-8"))
    headers = [text for header in _C_INCLUDE.findall(code) for text in _kernel_sources(header)]
    return ["\n".join(line.strip() for line in code.splitlines() if line.strip()), *headers]


@cache
def _kernel_files() -> dict[str, Path]:
    return {file.name: file for file in (_PACKAGE / "kernels").glob("*/*.[ch]")}


@cache
def _modules() -> dict[str, Path]:
    """The file of each of the package's modules."""
    names = {".".join(file.relative_to(_PACKAGE.parent).with_suffix("").parts): file for file in _PACKAGE.rglob("*.py")}
    return {name.removesuffix(".__init__"): file for name, file in names.items()}


def _is_ours(module: str) -> bool:
    return module.partition(".")[0] == "forecastlab"


def _hash(parts: list[str]) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:16]
