"""CSV lines of a time, a label and some numbers. A replay writes millions, so compiled code sets them.

Letters are stored eight at a time, as one little-endian word. Whatever spills past a cell is overwritten.
"""

from collections.abc import Sequence
from typing import IO

import numpy as np
from numpy.typing import NDArray

from monitor.domain.arrays import Floats, Ints
from monitor.domain.compiled import compiled
from monitor.domain.times import MILLISECOND, SECOND

Letters = NDArray[np.uint8]

MOST_FIGURES = 12

_BUFFER = 2**18  # bytes; it stays in the processor's cache
_CELL = 32  # bytes that a time or a number may touch
_LEAST, _MOST = 1e-290, 1e290  # anything smaller is written as zero, and anything larger as unknown
_UNITY = 308  # where 1 is among the powers of ten
_TENS = 10.0 ** np.arange(-_UNITY, _UNITY + 1)
_DIGITS = np.arange(10_000)[:, None] // [1000, 100, 10, 1] % 10
_QUARTETS = (_DIGITS + ord("0")) @ [1, 2**8, 2**16, 2**24]
_USED = ((_DIGITS > 0) * [1, 2, 3, 4]).max(axis=1).astype(np.uint8)  # of each, before its trailing zeros
_ZEROS, _BELOW_ONE = (int.from_bytes(text, "little") for text in (b"00000000", b"0.000000"))
_COMMA, _MINUS, _PLUS, _POINT, _EXPONENT, _BREAK = b",-+.e\n"
_at = np.uint64  # an index that cannot be negative needs no test for that


class LineWriter:
    """Writes a line for each time and each label. A number that is not finite leaves its cell empty."""

    def __init__(
        self,
        file: IO[bytes],
        labels: Sequence[Sequence[str]],
        scale: Floats,
        figures: Sequence[int],
        banded: bool = False,
    ) -> None:
        """A label is some cells, and has a `scale` for its numbers. Each column has so many `figures`.

        If `banded`, the last two are bounds, and a line gets more figures where those would blur them.
        """
        texts = ["".join(f",{_quoted(cell)}" for cell in label).encode() for label in labels]
        self._file, self._scale, self._figures = file, scale, np.array(figures)
        self._banded = banded
        self._labels = _words(np.frombuffer(b"".join(texts) + bytes(8), np.uint8))
        self._ends = np.cumsum([0, *map(len, texts)])
        row = int(self._ends[-1]) + len(texts) * _CELL * (len(figures) + 1)
        self._rows = 1 + _BUFFER // row
        self._letters = np.empty(self._rows * row + _CELL, np.uint8)

    def write(self, time: Ints, *columns: Floats) -> None:
        """Each column has a row for each time, and an entry in it for each label."""
        (stamps, lengths), letters, words = _stamps(time), self._letters, _words(self._letters)
        for start in range(0, len(time), self._rows):
            rows = slice(start, start + self._rows)
            numbers = np.ascontiguousarray([column[rows] for column in columns], float)
            numbers *= self._scale
            heads = stamps[rows], lengths[rows], self._labels, self._ends
            size = _set_lines(letters, words, *heads, numbers, self._figures, self._banded)
            self._file.write(letters[:size].data)


def _quoted(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"' if any(mark in cell for mark in ',"\r\n') else cell


def _words(letters: Letters) -> Ints:
    """The same memory, as the word that starts at each letter."""
    return np.ndarray(len(letters) - 7, np.int64, letters, strides=1)


def _stamps(time: Ints) -> tuple[Ints, Ints]:
    """Each one's words, and its length: it has a fraction only where there is one."""
    letters = time.astype("M8[us]").astype(f"S{_CELL}").view(np.uint8).reshape(-1, _CELL)
    zone = np.where(time % MILLISECOND, 26, np.where(time % SECOND, 23, 19))
    letters[np.arange(len(time)), zone] = ord("Z")
    return letters.view(np.int64), zone + 1


@compiled
def _set_lines(
    letters: Letters,
    words: Ints,
    stamps: Ints,
    lengths: Ints,
    labels: Ints,
    ends: Ints,
    numbers: Floats,
    figures: Ints,
    banded: bool,
) -> int:
    """One long function, because each call that is handed an array costs as much as setting a number."""
    at, bits = 0, numbers.view(np.int64)
    for row in range(numbers.shape[1]):
        for label in range(numbers.shape[2]):
            for word in range(_CELL // 8):
                words[_at(at + 8 * word)] = stamps[row, word]
            at += lengths[row]
            for letter in range(0, ends[label + 1] - ends[label], 8):
                words[_at(at + letter)] = labels[_at(ends[label] + letter)]
            at += ends[label + 1] - ends[label]
            fewest = 1
            if banded:
                fewest = _figures_to_part(numbers[-2, row, label], numbers[-1, row, label], figures[-1])
            for column in range(len(numbers)):
                number = numbers[column, row, label]
                letters[_at(at)], letters[_at(at + 1)] = _COMMA, _MINUS
                at += 1
                if not abs(number) < _MOST:
                    continue
                at += number <= -_LEAST
                doublings = (bits[column, row, label] >> 52 & 2047) - 1023
                head, tail, used, power = _round(abs(number), doublings, max(figures[column], fewest))
                if -7 <= power < 0:
                    words[_at(at)] = _BELOW_ONE
                    words[_at(at + 1 - power)], words[_at(at + 9 - power)] = head, tail
                    at += 1 - power + used
                    continue
                whole = power + 1 if 0 <= power < 16 else 1  # digits before the point
                words[_at(at)], words[_at(at + 8)] = head, tail
                if whole < 8:
                    words[_at(at + whole + 1)], words[_at(at + 9)] = head >> 8 * whole, tail
                else:
                    words[_at(at + whole + 1)] = tail >> 8 * (whole - 8)
                letters[_at(at + whole)] = _POINT
                at += used + 1 if used > whole else whole
                if whole != power + 1:
                    words[_at(at + 1)] = _QUARTETS[_at(abs(power))]  # the sign takes its first zero's place
                    letters[_at(at)], letters[_at(at + 1)] = _EXPONENT, _MINUS if power < 0 else _PLUS
                    at += 5
            letters[_at(at)] = _BREAK
            at += 1
    return at


@compiled
def _figures_to_part(lower: float, upper: float, figures: int) -> int:
    """So many, or more until the last is at most a hundredth of the distance between the two."""
    while figures < MOST_FIGURES and (upper - lower) * _TENS[_at(_UNITY + figures - 3)] < abs(upper):
        figures += 1
    return figures


@compiled
def _round(size: float, doublings: int, figures: int) -> tuple[int, int, int, int]:
    """The first eight digits and the next, as words; how many are used; and the first one's power of ten."""
    if size < _LEAST:
        return _ZEROS, _ZEROS, 1, 0
    power = doublings * 78_913 >> 18  # times the logarithm of two
    power += size >= _TENS[_at(_UNITY + power + 1)]
    whole = np.rint(size * _TENS[_at(_UNITY + figures - 1 - power)])
    digits = _at(int(whole * _TENS[_at(_UNITY + MOST_FIGURES - figures)]))
    if digits >= _at(10**MOST_FIGURES):
        digits, power = _at(10 ** (MOST_FIGURES - 1)), power + 1
    first, second, third = digits // _at(10**8), digits // _at(10**4) % _at(10**4), digits % _at(10**4)
    used = 8 + _USED[third] if third else 4 + _USED[second] if second else 0 + _USED[first]
    return _QUARTETS[first] | _QUARTETS[second] << 32, _QUARTETS[third] | _ZEROS, used, power
