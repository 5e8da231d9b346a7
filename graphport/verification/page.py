"""A report as one self-contained page, with no script in it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from html import escape

from graphport.verification.report import Report

_WIDTH, _HEIGHT, _LEFT, _BOTTOM, _MARGIN = 900, 320, 60, 40, 16
_LEAST, _MOST = -9, 1  # the powers of ten that the plot spans
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 940px; margin: 2em auto; padding: 0 1em; color: #1f2328 }
h1 { font-size: 1.4em } h2 { font-size: 1.1em; margin-top: 1.6em } p, td { overflow-wrap: anywhere }
.pass { color: #1a7f37 } .fail, .bad { color: #cf222e } .inconclusive { color: #9a6700 }
table { border-collapse: collapse; width: 100% } td, th { text-align: left; padding: 3px 12px 3px 0 }
td + td { white-space: nowrap } tr { border-bottom: 1px solid #d8dee4 } svg { width: 100%; font-size: 12px }
"""


def render(report: Report) -> str:
    outputs = [
        (o.status == "differs", [o.name, o.status, o.remark or f"{o.error:.2g}", f"{o.tolerance:.2g}"])
        for o in report.outputs
    ]
    layers = [(x.error > x.tolerance, [x.name, f"{x.error:.2g}", f"{x.tolerance:.2g}"]) for x in report.layers]
    remarks = [*report.problems, *[str(report.divergence)] * bool(report.divergence), *report.notes]
    return f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>graphport verify: {report.status}</title><style>{_STYLE}</style>
<h1 class="{report.status}">{escape(report.verdict)}</h1>
<p>Source: {escape(report.source)}, in {escape(report.source_runtime)}<br>
Target: {escape(report.target)}, in {escape(report.target_runtime)}</p>
{"".join(f"<p>{escape(remark)}</p>" for remark in remarks)}
<h2>Outputs</h2>{_table(["Output", "Result", "Error", "Tolerance"], outputs)}
<h2>Error by layer</h2>{_plot(report)}{_table(["Tensor in the source", "Error", "Tolerance"], layers)}
</html>
"""


def _table(headings: Sequence[str], rows: Iterable[tuple[bool, Sequence[str]]]) -> str:
    lines = ["".join(f"<th>{heading}</th>" for heading in headings).join(("<table><tr>", "</tr>"))]
    for is_bad, cells in rows:
        lines.append(
            "".join(f"<td>{escape(cell)}</td>" for cell in cells).join(
                ('<tr class="bad">' if is_bad else "<tr>", "</tr>")
            )
        )
    return "\n".join([*lines, "</table>"])


def _y(error: float) -> float:
    power = min(max(math.log10(error), _LEAST), _MOST) if error else _LEAST
    return round(_MARGIN + (_MOST - power) / (_MOST - _LEAST) * (_HEIGHT - _BOTTOM - _MARGIN), 1)


def _plot(report: Report) -> str:
    if not report.layers:
        return "<p>The models have no inner tensor names in common.</p>"
    right = _WIDTH - _MARGIN
    xs = [round(_LEFT + (i + 0.5) / len(report.layers) * (right - _LEFT), 1) for i in range(len(report.layers))]
    parts = []
    for power in range(_LEAST, _MOST + 1, 2):
        y, label = _y(10.0**power), {_LEAST: "≤ ", _MOST: "≥ "}.get(power, "") + f"1e{power}"
        parts.append(
            f'<path d="M{_LEFT} {y}H{right}" stroke="#d8dee4"/>'
            f'<text x="{_LEFT - 6}" y="{y + 4}" text-anchor="end">{label}</text>'
        )
    limit = _y(max(layer.tolerance for layer in report.layers))
    parts.append(f'<path d="M{_LEFT} {limit}H{right}" stroke="#9a6700" stroke-dasharray="6 4"/>')
    parts.append(f'<text x="{_LEFT + 6}" y="{limit - 6}" fill="#9a6700">tolerance</text>')
    points = " ".join(f"{x},{_y(layer.error)}" for x, layer in zip(xs, report.layers))
    parts.append(f'<polyline points="{points}" fill="none" stroke="#8c959f"/>')
    for x, layer in zip(xs, report.layers):
        colour = "#cf222e" if layer.error > layer.tolerance else "#0969da"
        parts.append(
            f'<circle cx="{x}" cy="{_y(layer.error)}" r="3" fill="{colour}">'
            f"<title>{escape(layer.name)}: {layer.error:.2g}</title></circle>"
        )
        if report.divergence and layer.name == report.divergence.node:
            parts.append(
                f'<circle cx="{x}" cy="{_y(layer.error)}" r="8" fill="none" stroke="#cf222e" stroke-width="2"/>'
            )
    caption = (
        f"{len(xs)} tensors, in the order in which the source computes them"
        + "; the ring marks the first that diverges" * bool(report.divergence)
    )
    parts.append(f'<text x="{(_LEFT + right) / 2}" y="{_HEIGHT - 10}" text-anchor="middle">{caption}</text>')
    return (
        f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="Relative error by layer">{"".join(parts)}</svg>'
    )
