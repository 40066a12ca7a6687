"""Bars as SVG."""

LINE = 24


def chart(panels: dict[str, dict[str, float]]) -> str:
    parts, y = [], 0
    for title, bars in panels.items():
        y += LINE + 8
        parts.append(f'<text x="12" y="{y}" font-weight="bold">{title}</text>')
        for name, value in sorted(bars.items(), key=lambda bar: -bar[1]):
            y += LINE
            width, colour = 440 * value / max(bars.values()), "#0f8b80" if name == "geosluice" else "#9aa7b4"
            parts.append(f'<text x="12" y="{y}">{name}</text><text x="{116 + width:.0f}" y="{y}">{value:,.0f}</text>')
            parts.append(f'<rect x="110" y="{y - 14}" width="{width:.0f}" height="18" fill="{colour}"/>')
    frame = f'<svg xmlns="http://www.w3.org/2000/svg" width="620" height="{y + 18}" font-family="sans-serif" font-size="14">'
    return "\n".join([frame, '<rect width="100%" height="100%" fill="white"/>', *parts, "</svg>\n"])
