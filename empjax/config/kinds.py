"""The kinds of value that a setting takes. Each reads a Python value, or text as it was typed."""

import ast
import contextlib
import math
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from ..errors import EmpjaxError


class Kind(NamedTuple):
    """`read` returns the value in its one stored form, or raises ValueError or TypeError."""

    read: Callable[[Any], Any]
    description: str

    def checked(self, key: str, value: Any) -> Any:
        """As `read`, with an error that names the setting."""
        try:
            return self.read(value)
        except EmpjaxError as error:
            raise EmpjaxError(f"{key}: {error}") from None
        except (ValueError, TypeError, OverflowError):
            raise EmpjaxError(f"{key} must be {self.description}, not {value!r}.") from None


def _require(holds: bool, value: Any) -> Any:
    if not holds:
        raise ValueError(value)
    return value


def number(low: float, high: float) -> Kind:
    def read(value: Any) -> float:
        return _require(not isinstance(value, bool) and low <= float(value) <= high, float(value))

    return Kind(read, f"a number from {low:g} to {high:g}")


def count(low: int, high: int) -> Kind:
    def read(value: Any) -> int:
        value = number(low, high).read(value)
        return _require(value == math.floor(value), int(value))

    return Kind(read, f"a whole number from {low} to {high}")


def choice(*names: str) -> Kind:
    return Kind(lambda value: _require(value in names, value), f"one of {', '.join(names)}")


def several(kind: Kind, length: int | None = None, one_number_fits: bool = False) -> Kind:
    """Returns a list of `kind`. With `one_number_fits`, "1,5" could as well mean 1.5."""

    def read(value: Any) -> tuple[Any, ...]:
        if isinstance(value, str):
            _refuse_decimal_comma(value, one_number_fits)
            value = re.findall(r"""[^\s,()\[\]'"]+""", value)
        value = value.tolist() if hasattr(value, "tolist") else value
        items = tuple(map(kind.read, [value] if isinstance(value, int | float) else value))
        return _require(length in (None, len(items)), items)

    return Kind(read, f"a list of {length or 'any number of'} values, each {kind.description}")


def _refuse_decimal_comma(text: str, one_number_fits: bool) -> None:
    if re.search(r"\d,0\d", text) or (one_number_fits and re.fullmatch(r"\s*\d+,\d+\s*", text)):
        raise EmpjaxError(
            f"{text!r} could be one number or several. Write one number with a decimal point and "
            "no separators, as in 0.05 or 1024, and several in brackets, as in '(1, 5)'."
        )


def count_or_range(low: int, high: int) -> Kind:
    """Returns a whole number, or a pair of them in rising order."""

    def read(value: Any) -> int | tuple[int, ...]:
        if isinstance(value, str) and re.fullmatch(r"\s*[1-9]\d{0,2},\d{3}\s*", value):
            _refuse_decimal_comma(value, one_number_fits=True)  # "1,500" may mean 1500.
        ends = several(count(low, high)).read(value)
        _require(len(ends) in (1, 2) and ends[0] <= ends[-1], ends)
        return ends[0] if ends[0] == ends[-1] else ends

    return Kind(read, f"{count(low, high).description}, or a rising pair such as '(0, 100)'")


def optional(kind: Kind) -> Kind:
    def read(value: Any) -> Any:
        return None if str(value).lower() == "none" else kind.read(value)

    return Kind(read, f"None or {kind.description}")


def _read_switch(value: Any) -> bool:
    word = str(value).strip().lower()
    on, off = ("true", "1", "yes", "on"), ("false", "0", "no", "off")
    return _require(word in on + off, word in on)


def _read_literal(value: Any) -> Any:
    """Reads text as the number, switch or list that it looks like, and otherwise leaves it text."""
    if isinstance(value, str):
        if re.fullmatch(r"\s*-?\d+,\d+\s*", value):
            _refuse_decimal_comma(value.replace("-", ""), one_number_fits=True)
        words = {"true": True, "false": False, "none": None}
        with contextlib.suppress(ValueError, SyntaxError):
            value = (
                words[x]
                if (x := value.strip().lower()) in words
                else ast.literal_eval(value.strip())
            )
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list | tuple):
        return tuple(map(_read_literal, value))
    return _require(isinstance(value, str | int | float | None), value)


LITERAL = Kind(_read_literal, "text, a number, true, false or a list of those")
ANY_NUMBER = Kind(lambda value: _require(not isinstance(value, bool), float(value)), "a number")
SWITCH = Kind(_read_switch, "true or false")
TEXT = Kind(lambda value: _require(isinstance(value, str), value), "text")
NAME = Kind(lambda value: _require(isinstance(value, str | int), str(value)), "an index or a name")
