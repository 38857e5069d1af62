"""Compile several small kernels in one call: starting the compiler takes twice as long as one of them."""

import struct
from collections.abc import Sequence

from tinygrad.device import Compiler
from tinygrad.runtime.support.elf import elf_loader, jit_loader

_JUMP = b"\xe9"  # x86's, by the 32-bit distance that follows it
_ALIGNMENT = 64  # bytes, of the widest vector


def can_share_a_call(source: str, compiler: Compiler) -> bool:
    """Only what loops.py wrote: it has one function and no macro."""
    return getattr(compiler, "arch", None) == "x86_64" and " void loops(" in source.partition("\n")[0]


def compiled_together(sources: Sequence[str], compiler: Compiler) -> list[bytes]:
    """tinygrad runs a program from its first byte. So each is a jump to its own function, before the code of all."""
    if len(sources) == 1:
        return [compiler.compile(sources[0])]
    functions = [
        f'__attribute__((section(".text.{number}"))) ' + source.replace("void loops(", f"void loops{number}(")
        for number, source in enumerate(sources)
    ]
    built = compiler.compile("\n".join(functions))
    try:
        code = jit_loader(built)
    except RuntimeError:  # one calls a library, and so must be linked at the place where it is loaded
        return list(map(compiler.compile, sources))
    starts = {section.name: section.header.sh_addr for section in elf_loader(built)[1]}
    distances = [_ALIGNMENT + starts[f".text.{number}"] - len(_JUMP) - 4 for number in range(len(sources))]
    return [(_JUMP + struct.pack("<i", distance)).ljust(_ALIGNMENT, b"\0") + code for distance in distances]
