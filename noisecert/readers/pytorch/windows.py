"""Spells out the settings of a convolution or a pool, which torch lets a program abbreviate."""

from collections.abc import Sequence


def per_axis(setting: int | Sequence[int], rank: int) -> list[int]:
    """One number stands for every axis."""
    lengths = list(setting) if isinstance(setting, Sequence) else [setting]
    return lengths * rank if len(lengths) == 1 else lengths


def named_padding(name: str, kernel: Sequence[int], dilation: Sequence[int]) -> tuple[list[int], list[int]]:
    """Gives the padding before and after each axis for "same" or "valid". An odd cell goes after."""
    totals = [(name == "same") * gap * (length - 1) for gap, length in zip(dilation, kernel, strict=True)]
    return [total // 2 for total in totals], [total - total // 2 for total in totals]
