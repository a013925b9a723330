"""Template functions for 64-bit and decimal arithmetic, sequences, and conversions, which give 0 for bad input."""

import decimal
import functools
import math
import operator
import re
from collections.abc import Callable, Sequence
from decimal import Decimal

from nfd.rules.template.literals import parse_float, parse_integer
from nfd.rules.template.runtime import Failure, join, spend
from nfd.rules.template.values import MAX_INT, MIN_INT, Items, Table, Value, to_text

_NOT_FINITE = re.compile("[+-]?inf(?:inity)?|nan", re.IGNORECASE | re.ASCII)
_WHOLE = re.compile("([+-]?)(?=[0-9])0*+([0-9]*)")
# Enough digits for the exact sum of the largest float and the smallest.
_EXACT = decimal.Context(prec=700, rounding=decimal.ROUND_HALF_UP)
_QUOTIENT_PLACES = Decimal("1e-16")


def to_int(value: Value) -> int:
    if isinstance(value, str):
        spend(4 + len(value) // 4)
        whole, point, zeros = value.rpartition(".")
        return parse_integer(whole if point and zeros and not zeros.strip("0") else value) or 0
    if isinstance(value, float):
        return int(value) if MIN_INT <= value <= MAX_INT else MIN_INT
    return _wrapped(value) if isinstance(value, int) else 0


def to_float(value: Value) -> float:
    if isinstance(value, str):
        spend(4 + len(value) // 4)
        number = float(value) if _NOT_FINITE.fullmatch(value) else parse_float(value)
        return 0.0 if number is None else number
    return float(value) if isinstance(value, int | float) else 0.0


def atoi(text: str) -> int:
    spend(3)
    found = _WHOLE.fullmatch(text)
    # Beyond 64 bits Go gives the nearest integer, and Sprig drops the error that comes with it.
    return max(MIN_INT, min(int(found[1] + "0" + found[2][:20]), MAX_INT)) if found else 0


def from_octal(value: Value) -> int:
    spend(4)
    found = _WHOLE.fullmatch(to_text(value))
    return (parse_integer(f"{found[1]}0{found[2]}") or 0) if found else 0


def _wrapped(number: int) -> int:
    return (number - MIN_INT) % 2**64 + MIN_INT


def _fold(operation: Callable[[int, int], int], first: Value, *others: Value) -> int:
    spend(2 + 2 * len(others))
    result = to_int(first)
    for other in others:
        result = _wrapped(operation(result, to_int(other)))
    return result


def _quotient(dividend: int, divisor: int) -> int:
    if not divisor:
        raise Failure("division by zero")
    return abs(dividend) // abs(divisor) * (1 if (dividend < 0) == (divisor < 0) else -1)


def _remainder(dividend: int, divisor: int) -> int:
    return dividend - divisor * _quotient(dividend, divisor)


def _fold_decimals(operation: Callable[[Decimal, Decimal], Decimal], first: Value, *others: Value) -> float:
    """Calculates with the decimal digits that the floats print as, so that 0.1 plus 0.2 is 0.3."""
    spend(20 * (1 + len(others)))
    numbers = [to_float(value) for value in (first, *others)]
    if not all(map(math.isfinite, numbers)):
        raise Failure("a number is not finite")
    try:
        return float(functools.reduce(operation, map(Decimal, map(repr, numbers)))) + 0.0
    except decimal.DecimalException:
        raise Failure("the result is too large") from None


def _decimal_quotient(dividend: Decimal, divisor: Decimal) -> Decimal:
    if not divisor:
        raise Failure("division by zero")
    return _EXACT.quantize(_EXACT.divide(dividend, divisor), _QUOTIENT_PLACES)


def _extreme(choose: Callable[[Sequence[float]], float], first: Value, *others: Value) -> float:
    spend(4 + len(others))
    numbers = [to_float(value) for value in (first, *others)]
    return math.nan if any(map(math.isnan, numbers)) else choose(numbers)


def _to_whole(direction: Callable[[float], int], value: Value) -> float:
    spend(2)
    number = to_float(value)
    return math.copysign(direction(number), number) if math.isfinite(number) else number


def round_at(value: Value, places: int, *threshold: float) -> float:
    spend(4)
    scale = math.inf if places > 308 else 10.0**places
    scaled = to_float(value) * scale
    upwards = math.modf(scaled)[0] >= (threshold[0] if threshold else 0.5)
    return _to_whole(math.ceil if upwards else math.floor, scaled) / scale if scale else math.nan


def until_step(start: int, stop: int, step: int) -> Items:
    if not step:
        return []
    spend(2 + max(0, (stop - start) // step))
    return list(range(start, stop, step))


def until(stop: int) -> Items:
    return until_step(0, stop, -1 if stop < 0 else 1)


def sequence(*numbers: int) -> str:
    if not 1 <= len(numbers) <= 3:
        return ""
    start, end = numbers[0] if len(numbers) > 1 else 1, numbers[-1]
    direction = -1 if end < start else 1
    return join(" ", map(str, until_step(start, end + direction, numbers[1] if len(numbers) == 3 else direction)))


FUNCTIONS: Table = {
    "atoi": atoi,
    "int": to_int,
    "int64": to_int,
    "float64": to_float,
    "toDecimal": from_octal,
    "add": lambda *values: _fold(operator.add, 0, *values),
    "add1": lambda value: _fold(operator.add, value, 1),
    "sub": lambda left, right: _fold(operator.sub, left, right),
    "mul": functools.partial(_fold, operator.mul),
    "div": lambda left, right: _fold(_quotient, left, right),
    "mod": lambda left, right: _fold(_remainder, left, right),
    "max": functools.partial(_fold, max),
    "biggest": functools.partial(_fold, max),
    "min": functools.partial(_fold, min),
    "addf": lambda *values: _fold_decimals(_EXACT.add, 0, *values),
    "add1f": lambda value: _fold_decimals(_EXACT.add, value, 1),
    "subf": functools.partial(_fold_decimals, _EXACT.subtract),
    "mulf": functools.partial(_fold_decimals, _EXACT.multiply),
    "divf": functools.partial(_fold_decimals, _decimal_quotient),
    "maxf": functools.partial(_extreme, max),
    "minf": functools.partial(_extreme, min),
    "floor": functools.partial(_to_whole, math.floor),
    "ceil": functools.partial(_to_whole, math.ceil),
    "round": round_at,
    "until": until,
    "untilStep": until_step,
    "seq": sequence,
}
