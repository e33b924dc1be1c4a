"""Sums up the nodes that bounds cannot pass, in a sentence that stays short however many there are."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

_MOST_NAMES = 3
_MOST_KINDS = 8


class Obstacle(NamedTuple):
    operator: str
    name: str = ""
    """The node's, in quotes."""
    reason: str = ""
    """It follows the name as it stands, so it starts with a space or a comma."""


def describe_obstacles(obstacles: Iterable[Obstacle]) -> str:
    """Nodes with the same operator and reason are one kind. A kind's nodes are named if they are few, or counted."""
    kinds: dict[tuple[str, str], list[str]] = defaultdict(list)
    for obstacle in obstacles:
        kinds[obstacle.operator, obstacle.reason].append(obstacle.name)
    parts = [_kind(operator, names) + reason for (operator, reason), names in kinds.items()]
    if len(parts) > _MOST_KINDS + 1:
        rest = list(kinds.values())[_MOST_KINDS:]
        parts[_MOST_KINDS:] = [f"and {sum(map(len, rest)):,} more nodes of {len(rest):,} other kinds"]
    return "; ".join(parts)


def _kind(operator: str, names: list[str]) -> str:
    if len(names) > _MOST_NAMES:
        return f"{len(names):,} {operator} nodes such as {names[0]}"
    return f"{operator} {', '.join(names)}".rstrip()
