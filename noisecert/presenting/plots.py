"""A report's plots, as SVG. Proofs are solid lines, and sampled results dashed with hollow marks."""

import threading
import zlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from io import StringIO
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from noisecert.methods import BEST, METHODS
from noisecert.presenting.digest import Digest
from noisecert.schemas import grounds
from noisecert.schemas.findings.phrases import is_l2_ball
from noisecert.schemas.results import Summary
from noisecert.schemas.wording import probability

_MOST_CURVES = 12
_MOST_STEPS = 200
_COLOURS = ["#8c6d31", "#6b7280", "#009e73", "#9467bd", "#0b63ce", "#d55e00", "#cc79a7", "#17a2b8", "#b59a00"]
_BEST_COLOUR = "#1b2430"
_DASHES = {"proved": "-", "sampled": "--", "proved or sampled": "-."}
_STYLE: Any = {"svg.fonttype": "none", "font.size": 9.5, "axes.spines.top": False, "axes.spines.right": False}
_REFUTED = "#b3261e"
_SIZE = "noise size ε"
_drawing = threading.Lock()  # matplotlib's settings belong to the process


class Plot(NamedTuple):
    title: str
    svg: str
    caption: str


def plots(
    summary: Sequence[Summary], digest: Digest, size_label: str = _SIZE, accuracy: str = "accuracy"
) -> list[Plot]:
    """Draws those of the question's plots that have anything to show. `size_label` goes on each axis of ε."""
    share = f"Certified {accuracy}" if digest.has_labels else "Share certified"
    chosen: dict[str, list[tuple[str, Callable[..., str]]]] = {
        "radius": [(f"{share} against ε", _share_of_radii), ("Radius against Q", _radius_against_q)],
        "verdict": [(f"{share} against ε", _share_of_verdicts), ("Radius against Q", _grid_radius_against_q)],
        "failure-probability": [("Bounds on the failure rate", _share_of_bounds), ("ε against Q", _size_against_bound)],
    }
    ceiling = _CEILING * any(entry.at_ceiling for entry in summary)
    found = (
        drawn(title, partial(draw, summary=summary, digest=digest), size_label)
        for title, draw in chosen[summary[0].question]
    )
    return [plot._replace(caption=plot.caption + ceiling) for plot in found if plot]


def drawn(title: str, draw: Callable[[Axes], str], size_label: str = _SIZE) -> Plot | None:
    """Gives the plot that `draw` makes, with the caption that it returns, or None if it drew no line."""
    with _drawing, matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(5.4, 3.9), layout="constrained")
        text = StringIO()
        axes = figure.subplots()
        caption = draw(axes)
        if not axes.lines:
            return None
        for line in axes.lines[_MOST_CURVES:]:
            line.remove()
            caption = caption.removesuffix(_CUT) + _CUT
        for label in (axes.xaxis.label, axes.yaxis.label):
            if label.get_text() == _SIZE:
                label.set_text(size_label)
        axes.grid(alpha=0.25)
        figure.legend(loc="outside lower center", ncols=2, frameon=False, fontsize=8.5)
        figure.savefig(text, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    return Plot(title, text.getvalue()[text.getvalue().index("<svg") :], caption)


_CUT = f" Only the first {_MOST_CURVES} curves are drawn."
_CEILING = " A size at the ceiling of the search is at least as large as drawn."


def _share_of_radii(axes: Axes, summary: Sequence[Summary], digest: Digest) -> str:
    for entry, radii in zip(summary, digest.found, strict=True):
        if radii:
            sizes, ranks = _steps(radii)
            shares = (len(radii) - ranks) / sum(entry.counts.values())
            style = _style([entry], _at_q(entry), _shade(entry, summary)) | {"marker": None}
            axes.step([0, *sizes, sizes[-1]], [shares[0], *shares, 0], where="pre", **style)
    _share_axis(axes).set(xlabel=_SIZE, xlim=(0, None))
    return (
        "The share of all inputs whose certified size is at least ε. "
        "A sampled result, one by branch, or any under clipped noise, need not hold below its own size."
    )


def _share_of_verdicts(axes: Axes, summary: Sequence[Summary], digest: Digest) -> str:
    if len({entry.epsilon for entry in summary}) == 1:  # One size gives single points, and no curve.
        return ""
    for entries in _by(summary, lambda entry: (entry.method, entry.q)):
        style = _style(entries, _at_q(entries[0]), _shade(entries[0], summary))
        if entries[0].guarantee != "estimate":
            _line(axes, [(entry.epsilon, entry.certified_share) for entry in entries], style)
        if any(entry.too_often for entry in entries):
            by_proof = any(entry.refuted_by_proof for entry in entries)
            by_sampling = any(entry.too_often > entry.refuted_by_proof for entry in entries)
            kind = " or ".join(["proved"] * by_proof + ["sampled"] * by_sampling)
            style |= {"label": f"refuted{_at_q(entries[0])} ({kind})", "color": _REFUTED, "marker": "x"}
            style["linestyle"] = _DASHES[kind]
            _line(axes, [(entry.epsilon, entry.too_often / entry.inputs) for entry in entries], style)
    _share_axis(axes).set(xlabel=_SIZE, xlim=(0, None))
    return "The share of all inputs that is certified, or refuted. Only the marked sizes were tested."


def _share_of_bounds(axes: Axes, summary: Sequence[Summary], digest: Digest) -> str:
    for entry, bounds in zip(summary, digest.found, strict=True):
        if bounds and not is_l2_ball(entry):
            qs, ranks = _steps(bounds)
            shares = (ranks + 1) / sum(entry.counts.values())
            style = _style([entry], f", ε = {entry.epsilon:g}", _shade(entry, summary)) | {"marker": None}
            axes.step([*np.maximum(qs, 1e-12), 1], [*shares, shares[-1]], where="post", **style)
    _share_axis(axes).set(xlabel="failure probability Q", xscale="log")
    return "The share of all inputs whose failure probability is shown to be at most Q, from 1e-12 on."


def _radius_against_q(axes: Axes, summary: Sequence[Summary], digest: Digest) -> str:
    _against_q(axes, [(entry, entry.q, entry.median_radius or entry.median_estimate) for entry in summary])
    return "The median radius of the certified inputs. A worst-case radius does not depend on Q."


def _grid_radius_against_q(axes: Axes, summary: Sequence[Summary], digest: Digest) -> str:
    _against_q(
        axes,
        [
            (entry, entry.q, entry.epsilon)
            for group in _by(summary, lambda entry: (entry.method, entry.q))
            if (entry := _largest_for_half(group)) and not is_l2_ball(entry)
        ],
    )
    return "The largest of the tested sizes at which at least half of the inputs are certified."


def _largest_for_half(entries: Sequence[Summary]) -> Summary | None:
    passing = (entry for entry in entries if entry.certified_share >= 0.5)
    return max(passing, key=lambda entry: entry.epsilon or 0, default=None)


def _size_against_bound(axes: Axes, summary: Sequence[Summary], digest: Digest) -> str:
    bounded = [entry for entry in summary if not entry.is_ball]
    _against_q(axes, [(e, q, e.epsilon) for e in bounded if (q := e.median_q or e.median_estimate)])
    return "For each tested size, the median bound, among the inputs that have one."


def _against_q(axes: Axes, points: Sequence[tuple[Summary, float | None, float | None]]) -> None:
    """Draws nothing unless some method has a curve, since single points say no more than the table."""
    methods = [entry.method for entry, _, size in points if size and not entry.is_ball]
    if len(methods) == len(set(methods)):
        return
    for method in dict.fromkeys(entry.method for entry, _, _ in points):
        own = [(q, size) for entry, q, size in points if entry.method == method and size]
        entries = [entry for entry, _, _ in points if entry.method == method]
        if own and entries[0].is_ball:
            axes.axhline(own[0][1], **{**_style(entries), "marker": ""})
        elif own:
            _line(axes, own, _style(entries))
    if qs := sorted({q for _, q, size in points if q and size}):
        axes.set_xscale("log")
        if qs[-1] < 10 * qs[0]:  # there may be no power of ten to label
            ends = sorted({qs[0], qs[-1]})
            axes.set_xticks(ends, [probability(q) for q in ends])
        axes.minorticks_off()
    axes.set(xlabel="failure probability Q", ylabel=_SIZE, ylim=(0, 1.15 * axes.get_ylim()[1]))


def _line(axes: Axes, points: Sequence[tuple[Any, Any]], style: dict[str, Any]) -> None:
    axes.plot(*zip(*sorted(points), strict=True), **style)


def _steps(values: Sequence[float]) -> tuple[np.ndarray, np.ndarray]:
    """Picks evenly spaced ranks, and gives the sorted values at those ranks and the ranks themselves."""
    ranks = np.unique(np.linspace(0, len(values) - 1, _MOST_STEPS).round().astype(int))
    return np.sort(values)[ranks], ranks


def _share_axis(axes: Axes) -> Axes:
    axes.set(ylabel="share of the inputs", ylim=(-0.02, 1.03))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return axes


def _style(entries: Sequence[Summary], detail: str = "", alpha: float = 1) -> dict[str, Any]:
    """Styles the curve through these entries, which are of one method."""
    method = entries[0].method
    kind = _kind(entries)
    return {
        "label": f"{method}{detail} ({kind})",
        "color": _colour(method),
        "linestyle": _DASHES.get(kind, ":"),
        "marker": "o",
        "fillstyle": "full" if kind == "proved" else "none",
        "alpha": alpha,
    }


def _kind(entries: Sequence[Summary]) -> str:
    """Says what a curve rests on. It is "proved" only if every certificate along it is."""
    kinds = {grounds.in_words(guarantee) for entry in entries for guarantee in entry.guarantees}
    if kinds:
        return " or ".join(sorted(kinds))
    return "none certified" if entries[0].method == BEST else grounds.in_words(entries[0].guarantee)


def _colour(method: str) -> str:
    """Gives a method the same colour in every report."""
    if method == BEST:
        return _BEST_COLOUR
    place = list(METHODS).index(method) if method in METHODS else zlib.crc32(method.encode())
    return _COLOURS[place % len(_COLOURS)]


def _shade(entry: Summary, summary: Sequence[Summary]) -> float:
    """Gives a curve's opacity, so that a method's later questions are paler."""
    field = "epsilon" if entry.question == "failure-probability" else "q"
    asked = list(dict.fromkeys(getattr(each, field) for each in summary if each.method == entry.method))
    return 1 - 0.8 * asked.index(getattr(entry, field)) / len(asked)


def _at_q(entry: Summary) -> str:
    return f", Q = {probability(entry.q)}" if entry.q else ", L2 ball" * is_l2_ball(entry)


def _by(summary: Sequence[Summary], key: Callable[[Summary], object]) -> list[list[Summary]]:
    groups = defaultdict(list)
    for entry in summary:
        groups[key(entry)].append(entry)
    return list(groups.values())
