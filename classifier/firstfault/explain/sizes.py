"""Compares the two sizes or shapes in a message. How they differ often tells why."""

import re
from math import isqrt, prod

OF_SIZES = ("smaller", "larger", "gap", "a_larger", "zero", "single", "near", "factor", "side")
OF_SHAPES = ("a", "b", "axis", "first_axis", "last_axis", "order", "ones", "fewer", "more", "leading", "one_row")

_NEAR = 0.03
_SMALL = 8
_DIMENSION = re.compile(r"-?\d{1,20}|None|\?")  # "(None, 224, 224, 3)", "[?,10]", "[-1, 400]"

Shape = list[int | None]


def compare_sizes(first: str | None, second: str | None) -> dict[str, str]:
    """At most one finding: zero, single (one is 1), factor (one is that many times the other) or near."""
    if not (first and second and first.isdecimal() and second.isdecimal()):
        return {}
    smaller, larger = sorted((int(first), int(second)))
    known = {"smaller": str(smaller), "larger": str(larger), "gap": str(larger - smaller)}
    known |= {"a_larger": "yes"} if int(first) > smaller else {}
    if smaller <= 1:
        return known | {"single" if smaller else "zero": "yes"}
    factor, remainder = divmod(larger, smaller)
    # One size in `smaller` divides another by chance, so a small one is evidence only of a small factor.
    if not remainder and factor > 1 and (factor <= _SMALL or smaller >= _SMALL):
        return known | {"factor": str(factor)} | ({"side": str(isqrt(factor))} if isqrt(factor) ** 2 == factor else {})
    return known | ({"near": "yes"} if larger - smaller <= max(1, _NEAR * larger) else {})


def compare_shapes(wanted: str | None, got: str | None, elements: str | None) -> dict[str, str]:
    """What turns the shape `got`, or a tensor of so many `elements`, into `wanted`."""
    if wanted and elements and elements.isdecimal():
        return _reshaping(_shape(wanted), int(elements))
    if not (wanted and got):
        return {}
    first, second = _shape(wanted), _shape(got)
    if len(first) != len(second):
        same = [size for size in first if size != 1] == [size for size in second if size != 1]
        return {"fewer" if len(second) < len(first) else "more": "yes"} | ({"ones": "yes"} if same else {})
    axes = [axis for axis, pair in enumerate(zip(first, second, strict=True)) if None not in pair and len({*pair}) > 1]
    if len(axes) == 1:
        axis = axes[0]
        end = {"first_axis": "yes"} if not axis else {"last_axis": "yes"} if axis == len(first) - 1 else {}
        return {"axis": str(axis), "a": str(first[axis]), "b": str(second[axis])} | end
    return {"order": order} if axes and (order := _order(first, second)) else {}


def _shape(text: str) -> Shape:
    """None stands for any size."""
    return [int(size) if size.isdecimal() else None for size in _DIMENSION.findall(text)]


def _order(wanted: Shape, got: Shape) -> str | None:
    """The arguments of the permute that gives `wanted`. Equal sizes keep their order."""
    order: list[int] = []
    for position, size in enumerate(wanted):
        free = (axis for axis, each in enumerate(got) if axis not in order and size in (each, None))
        if (axis := next(free, None)) is None or (size is None and axis != position):
            return None
        order.append(axis)
    return ", ".join(map(str, order))


def _reshaping(wanted: Shape, elements: int) -> dict[str, str]:
    """`leading` is the first size that would fit the others, and `one_row` says that it is 1."""
    if not wanted or 0 in wanted:
        return {}
    known = {"a": str(prod(size or 1 for size in wanted)), "b": str(elements)}
    rest = prod(size or 1 for size in wanted[1:])
    if None not in wanted and wanted[1:] and elements and not elements % rest:
        known["leading"] = str(elements // rest)
        known |= {"one_row": "yes"} if elements == rest else {}
    return known
