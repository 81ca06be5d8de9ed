"""Sums of outer products in LLVM IR: the package's only use of LLVM and of numba's internals.

With plain numba loops instead, a whole `direction_test` call takes 2.1 times as long at 200 rows,
4.4 times at 1,000 and 8 times at 10,000. `pyproject.toml` bounds numba and llvmlite because of this
module. After an edit here, edit `permuted_sums.py` too, or numba will keep the cached machine code.
"""

from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

TILE = 16
HALF_TILE = TILE // 2
BLOCK_SIZE = HALF_TILE * TILE
CACHE_LINE_BYTES = 64

_PREFETCH_DISTANCE = 128  # rows are prefetched this many terms before their use
_MAX_CACHED_ROWS = 4000  # so few rows stay in the cache, and are not prefetched
# The bytes of sums that fit in the vector registers, with and without AVX-512.
_AVX512_REGISTER_BYTES, _REGISTER_BYTES = 1024, 256
_INT64, _INT32 = ir.IntType(64), ir.IntType(32)
_FLOAT_TYPES = (ir.FloatType(), 4), (ir.DoubleType(), 8)  # with their sizes in bytes


@intrinsic
def add_outer_products(
    context: Any, left: Any, right: Any, extent: Any, out: Any, block_index: Any
) -> Any:
    """Add the outer products of 8 left and 16 right values, over some terms, to out[block_index].

    `left` and `right` are (matrix, rows, first column), and term m uses row rows[m] of each. This
    is a matrix product whose operands are gathered as they are needed. It is written in vector
    instructions because the sums must stay in registers, which numba's loops do not achieve.

    `extent` is (first term, end term, how many of the 8 may be nonzero, is_float32). The matrices
    are viewed as bytes, so that the calling code serves both precisions.
    """

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        *limits, is_float32 = cgutils.unpack_tuple(builder, arguments[2])
        operands = [
            _Operand.from_tuple(context, builder, signature.args[i], arguments[i]) for i in range(2)
        ]
        data = context.make_array(out)(context, builder, arguments[3]).data
        block = builder.gep(data, [builder.mul(arguments[4], _INT64(BLOCK_SIZE))])
        has_avx512 = "+avx512f" in context.codegen().magic_tuple()[2]
        register_bytes = _AVX512_REGISTER_BYTES if has_avx512 else _REGISTER_BYTES
        with builder.if_else(is_float32) as branches:
            for branch, (float_type, itemsize) in zip(branches, _FLOAT_TYPES, strict=True):
                pass_rows = min(register_bytes // (TILE * itemsize), HALF_TILE)
                with branch:
                    _emit_block(builder, operands, limits, block, float_type, itemsize, pass_rows)

    return types.void(left, right, extent, out, block_index), generate_code


class _Operand(NamedTuple):
    matrix: Any
    rows: Any
    column: Any

    @classmethod
    def from_tuple(cls, context: Any, builder: Any, tuple_type: Any, value: Any) -> "_Operand":
        matrix, rows, column = cgutils.unpack_tuple(builder, value)
        matrix = context.make_array(tuple_type[0])(context, builder, matrix)
        rows = context.make_array(tuple_type[1])(context, builder, rows)
        return cls(matrix, rows, column)

    def compute_address(self, builder: Any, term: Any, float_type: Any) -> Any:
        """Compute the address of the first value of `term`."""
        row = builder.sext(builder.load(builder.gep(self.rows.data, [term])), _INT64)
        start = builder.mul(row, builder.extract_value(self.matrix.shape, 1))
        values = builder.bitcast(builder.gep(self.matrix.data, [start]), float_type.as_pointer())
        return builder.gep(values, [self.column])


def _emit_block(
    builder: Any,
    operands: Any,
    limits: Any,
    block: Any,
    float_type: Any,
    itemsize: int,
    pass_rows: int,
) -> None:
    """Emit the loops that accumulate `block`, `pass_rows` rows in each pass over the terms."""
    left, right = operands
    start, end, row_count = limits
    double_vector = ir.VectorType(ir.DoubleType(), TILE)
    with cgutils.for_range_slice(builder, _INT64(0), row_count, _INT64(pass_rows)) as (row, _):
        zeros = ir.VectorType(float_type, TILE)(None)
        sums = [cgutils.alloca_once_value(builder, zeros) for _ in range(pass_rows)]
        is_first_pass = builder.icmp_signed("==", builder.add(row, left.column), _INT64(0))
        is_large = builder.icmp_signed(">", right.rows.nitems, _INT64(_MAX_CACHED_ROWS))
        with builder.if_else(builder.and_(is_first_pass, is_large)) as branches:
            for branch, has_prefetch in zip(branches, (True, False), strict=True):
                with branch, cgutils.for_range(builder, end, start=start) as loop:
                    if has_prefetch:
                        _emit_prefetch(builder, right, loop.index, float_type, itemsize)
                    left_values = left.compute_address(builder, loop.index, float_type)
                    scalars = builder.gep(left_values, [row])
                    right_values = right.compute_address(builder, loop.index, float_type)
                    _emit_term(builder, scalars, right_values, sums, float_type)
        block_rows = builder.bitcast(block, double_vector.as_pointer())
        for i, total in enumerate(sums):
            target = builder.gep(block_rows, [builder.add(row, _INT64(i))])
            value = builder.fpext(builder.load(total), double_vector)
            builder.store(builder.fadd(builder.load(target, align=8), value), target, align=8)


def _emit_term(builder: Any, scalars: Any, values: Any, sums: list[Any], float_type: Any) -> None:
    """Emit sums[i] += scalars[i] * values, for each i."""
    vector_type = ir.VectorType(float_type, TILE)
    flags = ("contract",)
    vector = builder.load(builder.bitcast(values, vector_type.as_pointer()), align=4)
    for i, total in enumerate(sums):
        scalar = builder.load(builder.gep(scalars, [_INT64(i)]))
        scalar = builder.insert_element(vector_type(None), scalar, _INT32(0))
        broadcast = builder.shuffle_vector(scalar, scalar, ir.VectorType(_INT32, TILE)(None))
        product = builder.fmul(broadcast, vector, flags=flags)
        builder.store(builder.fadd(builder.load(total), product, flags=flags), total)


def _emit_prefetch(
    builder: Any, operand: _Operand, term: Any, float_type: Any, itemsize: int
) -> None:
    """Emit a prefetch of the tile that `operand` needs `_PREFETCH_DISTANCE` terms after `term`."""
    byte_pointer = ir.IntType(8).as_pointer()
    signature = ir.FunctionType(ir.VoidType(), [byte_pointer, _INT32, _INT32, _INT32])
    prefetch = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
    target = builder.add(term, _INT64(_PREFETCH_DISTANCE))
    last_term = builder.sub(operand.rows.nitems, _INT64(1))
    target = builder.select(builder.icmp_signed("<", target, last_term), target, last_term)
    start = builder.bitcast(operand.compute_address(builder, target, float_type), byte_pointer)
    options = _INT32(0), _INT32(3), _INT32(1)  # a read, of maximal locality, into the data cache
    for offset in range(0, TILE * itemsize, CACHE_LINE_BYTES):
        builder.call(prefetch, [builder.gep(start, [_INT64(offset)]), *options])
