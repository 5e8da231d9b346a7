"""The headline ratios as an SVG chart."""

_ROW, _TOP, _BAR = 22, 44, 250


def draw(conversion, inference):
    """Both map a model's name to how many times faster than tf2onnx graphport is."""
    height = _TOP + _ROW * len(conversion) + 8
    parts = [f'<rect width="840" height="{height}" fill="white"/>']
    panels = [(140, "Converting", conversion, "#0969da", 0), (470, "Running the result", inference, "#1a7f37", 2)]
    for left, title, ratios, colour, digits in panels:
        scale = _BAR / max(ratios.values())
        parts.append(f'<text x="{left}" y="24" font-weight="bold">{title}: times faster than tf2onnx</text>')
        for index, name in enumerate(conversion):
            y, ratio = _TOP + index * _ROW, ratios.get(name, 0)
            label = f"{ratio:.{digits}f}x" if ratio else "tf2onnx's file does not load"
            parts.append(f'<rect x="{left}" y="{y}" width="{ratio * scale:.0f}" height="15" fill="{colour}"/>')
            parts.append(f'<text x="{left + ratio * scale + 5:.0f}" y="{y + 12}">{label}</text>')
    for index, name in enumerate(conversion):
        parts.append(f'<text x="132" y="{_TOP + index * _ROW + 12}" text-anchor="end">{name}</text>')
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 840 {height}" font-family="sans-serif" font-size="13">'
    )
    return "\n".join([opening, *parts, "</svg>\n"])
