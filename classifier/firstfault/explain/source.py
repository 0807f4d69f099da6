"""Names the parts of the failing line of code, so that advice can say which value is wrong.

A part is named only where the line has just one that could be meant.
"""

import ast
import re
from collections.abc import Callable, Iterator
from functools import lru_cache

_LONGEST_PART = 60
_ARITHMETIC = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.Pow, ast.MatMult, ast.BitAnd, ast.BitOr)
# "self.fc", "self.blocks[i]", "self.model.head", "criterion"; not "x.view", "self.scale.to" or "len"
_LAYER = re.compile(
    r"self\.[\w.\[\]]+(?<!\.to)(?<!\.view)(?<!\.size)(?<!\.append)|(?!(?:len|int|float|range|list|print)$)\w+"
)
_PAIRING = re.compile(r"(?:where|masked_fill|add\w*|sub|mul|div|eq|max\w*|min\w*|lerp|copy|cosine_\w+)_?")  # "mul_"
_DRAWS_A_WARNING = re.compile(r"\\|\d(?:and|else|for|i[fns]|not|or)")  # from Python's parser: "'\d'", "1if"

Parts = Callable[[list[ast.AST], str | None], Iterator[ast.AST]]


def _layers(nodes: list[ast.AST], _: str | None) -> Iterator[ast.AST]:
    return (node for node in _callees(nodes, None) if isinstance(node, ast.Call) or _LAYER.fullmatch(ast.unparse(node)))


def _callees(nodes: list[ast.AST], _: str | None) -> Iterator[ast.AST]:
    return (node.func for node in nodes if isinstance(node, ast.Call))


def _owners(nodes: list[ast.AST], name: str | None) -> Iterator[ast.AST]:
    return (node.value for node in nodes if isinstance(node, ast.Attribute) and node.attr == name)


def _indexed(nodes: list[ast.AST], name: str | None) -> Iterator[ast.AST]:
    subscripts = [node for node in nodes if isinstance(node, ast.Subscript) and not isinstance(node.slice, ast.Slice)]
    by_name = [node for node in subscripts if isinstance(node.slice, ast.Constant) and str(node.slice.value) == name]
    return (node.value for node in by_name or subscripts)


def _operations(nodes: list[ast.AST]) -> Iterator[tuple[ast.AST, ast.operator, ast.AST]]:
    for node in nodes:
        if isinstance(node, ast.BinOp) and isinstance(node.op, _ARITHMETIC):
            yield node.left, node.op, node.right
        elif isinstance(node, ast.AugAssign):
            yield node.target, node.op, node.value


def _operands(side: int) -> Parts:
    def parts(nodes: list[ast.AST], _: str | None) -> Iterator[ast.AST]:
        pairs = [(left, right) for left, _, right in _operations(nodes)]
        pairs = [pair for pair in pairs if not any(isinstance(each, ast.Constant) for each in pair)]
        is_alone = len(pairs) == 1 and not any(map(_also_pairs_values, nodes))
        return (pair[side] for pair in pairs if is_alone)

    return parts


def _also_pairs_values(node: ast.AST) -> bool:
    return isinstance(node, ast.Compare) or (isinstance(node, ast.Attribute) and bool(_PAIRING.fullmatch(node.attr)))


def _divisors(nodes: list[ast.AST], _: str | None) -> Iterator[ast.AST]:
    for _left, operator, right in _operations(nodes):
        if isinstance(operator, ast.Div | ast.FloorDiv | ast.Mod) and not isinstance(right, ast.Constant):
            yield right


def _unpacked(nodes: list[ast.AST], _: str | None) -> Iterator[ast.AST]:
    for node in nodes:
        if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Tuple | ast.List):
            yield node.value


_PARTS: dict[str, Parts] = {
    "layer": _layers,
    "callee": _callees,
    "owner": _owners,
    "indexed": _indexed,
    "left": _operands(0),
    "right": _operands(1),
    "divisor": _divisors,
    "unpacked": _unpacked,
}
SLOTS = tuple(_PARTS)


def part(slot: str, line: str, name: str | None) -> str | None:
    """`name` is the attribute or key that the message names."""
    found = {ast.unparse(node) for node in _PARTS[slot](_nodes(line), name)}
    return found.pop() if len(found) == 1 and len(min(found)) <= _LONGEST_PART else None


@lru_cache(maxsize=16)
def _nodes(line: str) -> list[ast.AST]:
    """Empty for one row of a statement that has several."""
    if _DRAWS_A_WARNING.search(line):
        return []
    try:
        return list(ast.walk(ast.parse(f"{line.removeprefix('el')} pass" if line.endswith(":") else line)))
    except (SyntaxError, ValueError):
        return []
