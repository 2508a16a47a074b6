"""Dims and their arithmetic. A dim is an int, or an Unknown: a symbolic size such as `2*batch`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count
from math import prod
from typing import TypeAlias

from shapesmith.reference import limits
from shapesmith.reference.domain.labels import Violation, must, unequal

Symbol: TypeAlias = str | int  # the user's name for it, or a serial number
_serials = count()


@dataclass(slots=True, unsafe_hash=True)
class Unknown:
    """A size that is known only at run time: a positive factor times a product of symbols.

    `==` means "equal in every execution". There is no `<`: ask `may_be_less` or `may_be_at_least`. Arithmetic
    whose result is not such a product, such as `n + 1`, gives a new unknown.
    """

    symbols: tuple[Symbol, ...]
    factor: int = 1

    def __mul__(self, other: Dim) -> Dim:
        if isinstance(other, int):
            return _product(self.symbols, self.factor * other)
        return _product(tuple(sorted(self.symbols + other.symbols, key=repr)), self.factor * other.factor)

    def __add__(self, other: Dim) -> Dim:
        if isinstance(other, Unknown) and other.symbols == self.symbols:
            return _product(self.symbols, self.factor + other.factor)
        return self if other == 0 else unknown()

    def __sub__(self, other: Dim) -> Dim:
        return self if other == 0 else unknown()

    def __floordiv__(self, other: Dim) -> Dim:
        symbols, factor = ((), other) if isinstance(other, int) else (other.symbols, other.factor)
        rest = list(self.symbols)
        for symbol in symbols:
            if symbol not in rest:
                return unknown()
            rest.remove(symbol)
        if factor <= 0 or self.factor % factor:
            return unknown()
        return _product(tuple(rest), self.factor // factor)

    def __rsub__(self, other: int) -> Dim:
        return unknown()

    __radd__, __rmul__, __rfloordiv__ = __add__, __mul__, __rsub__

    @property
    def named(self) -> bool:
        """True if every symbol has a name that the user gave it."""
        return all(isinstance(symbol, str) for symbol in self.symbols)

    def newer_than(self, serial: int) -> bool:
        """True if any of the symbols was created after `next_serial()` returned `serial`."""
        return any(isinstance(symbol, int) and symbol > serial for symbol in self.symbols)

    def evaluate(self, sizes: Mapping[str, int]) -> int | None:
        """Return the size, given the `sizes` of named symbols, or None if some symbol has no size there."""
        bound = [sizes[symbol] for symbol in self.symbols if isinstance(symbol, str) and symbol in sizes]
        return self.factor * prod(bound) if len(bound) == len(self.symbols) else None

    def to_text(self, numbers: dict[int, int]) -> str:
        """Return the size as text, such as `2*batch*?1`.

        `numbers` maps the serial of each unnamed symbol to the number after its `?`. A symbol that is not in
        `numbers` yet is added, with the next number.
        """
        named = [symbol for symbol in self.symbols if isinstance(symbol, str)]
        serials = sorted(symbol for symbol in self.symbols if isinstance(symbol, int))
        unnamed = [f"?{numbers.setdefault(serial, len(numbers) + 1)}" for serial in serials]
        parts = named + unnamed
        if self.factor != 1:
            parts.insert(0, str(self.factor))
        return "*".join(parts)

    def __str__(self) -> str:
        return self.to_text({}) if self.named else "?"


Dim: TypeAlias = int | Unknown


def next_serial() -> int:
    """Return a serial number above that of every existing unknown, for use with `Unknown.newer_than`."""
    return next(_serials)


def unknown() -> Unknown:
    """Return a new unknown size, which is not known to equal any other."""
    return Unknown((next(_serials),))


def _product(symbols: tuple[Symbol, ...], factor: int) -> Dim:
    """Return `factor` times the symbols, or a new unknown if that is negative or too large to track."""
    if factor == 0 or not symbols:
        return factor
    if 0 < factor <= limits.SIZE and len(symbols) <= limits.SYMBOLS_PER_PRODUCT:
        return Unknown(symbols, factor)
    return unknown()


def product(dims: tuple[Dim, ...]) -> Dim:
    result: Dim = 1
    for dim in dims:
        result = result * dim
    return result


def may_equal(a: Dim, b: Dim) -> bool:
    """True unless the two dims are different numbers."""
    return a == b or isinstance(a, Unknown) or isinstance(b, Unknown)


def may_be_less(a: Dim, b: Dim) -> bool:
    """True if `a < b`, or if either dim is unknown."""
    return isinstance(a, Unknown) or isinstance(b, Unknown) or a < b


def may_be_at_least(a: Dim, b: Dim) -> bool:
    """True if `a >= b`, or if either dim is unknown."""
    return isinstance(a, Unknown) or isinstance(b, Unknown) or a >= b


def same(a: Dim, b: Dim, constraint: str = "shape.dims-equal") -> Dim:
    """Require two dims to be equal, and return the more informative one.

    A number is preferred to a named unknown, and a named unknown to an unnamed one. Two different numbers
    violate `constraint`.
    """
    if isinstance(a, Unknown):
        return b if isinstance(b, int) or (b.named and not a.named) else a
    if isinstance(b, int) and a != b:
        raise unequal(constraint, a, b)
    return a


def divide(size: Dim, parts: Dim) -> Dim:
    """Return `size / parts`, and require that `parts` is not 0 and that there is no remainder."""
    must(parts != 0, "size.divisible", parts, "not be 0, since it divides {}", size)
    if isinstance(size, int) and isinstance(parts, int) and size % parts:
        raise Violation("size.divisible", size, "be a multiple of {}", parts)
    return size // parts


def at_least(minimum: Dim, *sizes: Dim) -> None:
    """Require each of the `sizes` to be at least `minimum`. A comparison with an unknown passes."""
    for size in sizes:
        if not may_be_at_least(size, minimum):
            raise Violation("size.in-range", size, "be at least {}", minimum)


def smaller(a: Dim, b: Dim) -> Dim:
    """Return the minimum of two dims, or a new unknown if it is not certain which is smaller."""
    if isinstance(a, int) and isinstance(b, int):
        return min(a, b)
    if a == b or a == 0:
        return a
    return 0 if b == 0 else unknown()
