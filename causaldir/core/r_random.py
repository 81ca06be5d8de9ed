"""R's random stream: the Mersenne Twister (Matsumoto and Nishimura 1998), seeded as by `set.seed`.

`numpy.random.MT19937` gives the same outputs, but is too slow for the permutation tests. They give
each batch its own segment of the stream, so the calling thread must skip every output that a batch
uses. NumPy generates the skipped outputs one at a time, whereas `_advance_state` only regenerates
the state, in vectorised loops, which is over ten times faster. With NumPy's generator,
`direction_test` on 1,000 rows takes about 1.4 times as long, or over twice as long with 9,999
permutations.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from causaldir.core.arrays import Floats, Ints
from causaldir.core.jit import compile_callee, compile_kernel

_STATE_SIZE = 624
_SHIFT_SIZE = 397  # the middle offset of the recurrence, m in the paper
_DISCARDED_SEED_STEPS = 51  # steps of the seeding recurrence before the first word of the state
_SHUFFLE_BUFFER_SIZE = 4 * _STATE_SIZE

# Step k of R's seeding recurrence s <- 69069 s + 1 is _POWERS[k] s + _OFFSETS[k], modulo 2^32.
_POWERS = np.cumprod(np.full(_DISCARDED_SEED_STEPS + _STATE_SIZE, 69069), dtype=np.uint32)
_OFFSETS = np.cumsum(np.append(1, _POWERS[:-1]), dtype=np.uint32)


@dataclass
class RRandomStream:
    """A position in the stream that `set.seed` starts."""

    state: Ints
    position: int = _STATE_SIZE
    """The index of the next word of `state` to output."""

    @classmethod
    def from_seed(cls, seed: int) -> Self:
        """Create the stream in its state after `set.seed(seed)`."""
        return cls((_POWERS * np.uint32(seed % 2**32) + _OFFSETS)[_DISCARDED_SEED_STEPS:])

    def draw_integers(self, count: int) -> Ints:
        """Draw the next `count` 32-bit outputs."""
        integers = np.empty(count, np.uint32)
        self.position = _advance_state(self.state, self.position, count, integers)
        return integers

    def draw_uniforms(self, count: int) -> Floats:
        """Draw the values of R's `runif(count)`."""
        return self.draw_integers(count) / 2**32

    def split_stream(self, count: int) -> Self:
        """Skip `count` outputs, and return a stream that yields them."""
        segment = type(self)(self.state.copy(), self.position)
        self.position = _advance_state(self.state, self.position, count, np.empty(0, np.uint32))
        return segment

    def draw_permutations(self, items: Ints, count: int) -> Ints:
        """Draw `count` Fisher-Yates shuffles of n `items` as rows. Each uses n - 1 outputs."""
        permutations = np.tile(items, (count, 1))
        buffer = np.empty(_SHUFFLE_BUFFER_SIZE, np.uint32)
        self.position = _shuffle_rows(self.state, self.position, buffer, permutations)
        return permutations

    def draw_sample(self, population_size: int, count: int) -> list[int]:
        """Draw the values of R's `sample(population_size, count) - 1`, by rejection sampling."""
        high_bits = self._iter_high_bits()
        swapped: dict[int, int] = {}
        indices = []
        for size in range(population_size, population_size - count, -1):
            bit_count = (size - 1).bit_length()
            index = size
            while index >= size:
                index = 0
                for _ in range(bit_count // 16 + 1):
                    index = index << 16 | next(high_bits)
                index &= (1 << bit_count) - 1
            indices.append(swapped.get(index, index))
            swapped[index] = swapped.get(size - 1, size - 1)
        return indices

    def _iter_high_bits(self) -> Iterator[int]:
        """Yield the upper 16 bits of each output."""
        while True:
            yield from (self.draw_integers(_STATE_SIZE) >> 16).tolist()


@compile_callee
def _twist_word(word: int, next_word: int, shifted_word: int) -> int:
    joined = (word & 0x80000000) | (next_word & 0x7FFFFFFF)
    return shifted_word ^ (joined >> 1) ^ ((joined & 1) * 0x9908B0DF)


@compile_kernel
def _advance_state(state: Ints, position: int, count: int, out: Ints) -> int:
    """Advance by `count` outputs, store those that fit in `out`, and return the new position."""
    offset = 0
    while offset < count:
        if position == _STATE_SIZE:
            for i in range(_STATE_SIZE - _SHIFT_SIZE):
                state[i] = _twist_word(state[i], state[i + 1], state[i + _SHIFT_SIZE])
            for i in range(_SHIFT_SIZE - 1):
                j = i + _STATE_SIZE - _SHIFT_SIZE
                state[j] = _twist_word(state[j], state[j + 1], state[i])
            state[_STATE_SIZE - 1] = _twist_word(
                state[_STATE_SIZE - 1], state[0], state[_SHIFT_SIZE - 1]
            )
            position = 0
        step = min(count - offset, _STATE_SIZE - position)
        source = state[position:]
        target = out[offset : offset + step]
        for i in range(len(target)):
            word = source[i] ^ (source[i] >> 11)
            word ^= (word << 7) & 0x9D2C5680
            word ^= (word << 15) & 0xEFC60000
            target[i] = word ^ (word >> 18)
        position += step
        offset += step
    return position


@compile_kernel
def _shuffle_rows(state: Ints, position: int, buffer: Ints, rows: Ints) -> int:
    """Shuffle each of `rows` in place, and return the new position. `buffer` is scratch space."""
    for b in range(len(rows)):
        row = rows[b]
        for last in range(len(row) - 1, 0, -len(buffer)):
            count = min(last, len(buffer))
            position = _advance_state(state, position, count, buffer)
            for t in range(count):
                # Unsigned indices avoid numba's check for negative indices.
                i = np.uint64(last - t)
                j = (np.uint64(buffer[t]) * np.uint64(last - t + 1)) >> np.uint64(32)
                row[i], row[j] = row[j], row[i]
    return position
