"""C for one operation of a scheduled kernel."""

import math
from collections.abc import Callable, Sequence

from tinygrad import UOp, dtypes
from tinygrad.dtype import DType, Invalid, least_upper_dtype
from tinygrad.uop.ops import Ops

_TYPES = {
    dtypes.bool: "_Bool",
    dtypes.float32: "float",
    dtypes.weakfloat: "float",
    dtypes.int32: "int",
    dtypes.uint32: "unsigned",
    dtypes.int64: "long",
    dtypes.weakint: "long",
}
_OPERATIONS = {
    Ops.ADD: "{0} + {1}",
    Ops.MUL: "{0} * {1}",
    Ops.MAX: "{0} < {1} ? {1} : {0}",
    Ops.RECIPROCAL: "1 / {0}",
    Ops.SQRT: "__builtin_sqrtf({0})",
    Ops.CMPLT: "{0} < {1}",
    Ops.CMPNE: "{0} != {1}",
    Ops.AND: "{0} & {1}",
    Ops.OR: "{0} | {1}",
    Ops.XOR: "{0} ^ {1}",
    Ops.SHL: "{0} << {1}",
    Ops.SHR: "{0} >> {1}",
    Ops.CDIV: "{0} / {1}",
    Ops.CMOD: "{0} % {1}",
    Ops.FLOORDIV: "{0} / {1} - ({0} % {1} != 0 && ({0} < 0) != ({1} < 0))",
    Ops.FLOORMOD: "{0} % {1} + ({0} % {1} != 0 && ({0} < 0) != ({1} < 0) ? {1} : 0)",
}


class NotCovered(Exception):
    """The kernel is left to tinygrad."""


def c_type(dtype: DType) -> str:
    if dtype not in _TYPES:
        raise NotCovered
    return _TYPES[dtype]


def literal(value: object, dtype: DType) -> str:
    if value is Invalid or not isinstance(value, int | float):
        raise NotCovered
    if c_type(dtype) != "float":
        return f"({c_type(dtype)}){int(value) % 2**64}UL"
    if math.isfinite(value):
        return f"(float){float(value)!r}"
    return '__builtin_nanf("")' if math.isnan(value) else f"({math.copysign(1, value)}f * __builtin_inff())"


def operation(op: Ops, dtype: DType, operands: Sequence[str]) -> str:
    """The operands are converted to that type first."""
    if op not in _OPERATIONS:
        raise NotCovered
    return _OPERATIONS[op].format(*(f"({c_type(dtype)}){operand}" for operand in operands))


def expression(node: UOp, value: Callable[[UOp], str]) -> str:
    """`value` gives the name of an operand."""
    if node.op is Ops.INDEX and node.src[0].op is Ops.PARAM and len(node.src) == 2:
        load, valid = f"data{node.src[0].arg.slot}[{value(node.src[1].get_idx())}]", node.src[1].get_valid()
        return f"{value(valid)} ? {load} : 0"
    operands, kind = [value(operand) for operand in node.src], c_type(node.dtype)
    if node.op is Ops.CAST:
        return f"({kind}){operands[0]}"
    if node.op is Ops.BITCAST:
        return f"__builtin_bit_cast({kind}, {operands[0]})"
    if node.op is Ops.WHERE:
        return f"{operands[0]} ? ({kind}){operands[1]} : ({kind}){operands[2]}"
    if node.op in (Ops.FLOORDIV, Ops.FLOORMOD) and min(operand.vmin for operand in node.src) >= 0:
        return operation(Ops.CDIV if node.op is Ops.FLOORDIV else Ops.CMOD, node.dtype, operands)
    if node.op in (Ops.CMPLT, Ops.CMPNE):  # a weak type yields to the other operand's
        return operation(node.op, least_upper_dtype(*(operand.dtype for operand in node.src)), operands)
    return operation(node.op, node.dtype, operands)
