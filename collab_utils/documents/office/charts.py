"""A chart's kind, titles and data."""

from collab_utils.documents.office.xml import Element, attribute, find, find_all, tag, value, words
from collab_utils.documents.reading import Reading

_DATA = {"cat": "categories", "val": "values", "xVal": "x", "yVal": "y", "bubbleSize": "sizes"}


def describe(chart: Element, reading: Reading, *, beside_its_cells: bool) -> str:
    """Describe a chart. In a workbook its data are in the text already, so it only names their cells."""

    def data(node: Element | None) -> str:
        cells = "".join(formula.text or "" for formula in find_all(node, ".//f"))
        if beside_its_cells and cells and not cells.startswith(("[", "_xlchart")):  # another workbook; a hidden name
            return cells
        points = _points(node) or "".join(text.text or "" for text in find_all(node, ".//v"))
        if cells and not points:
            reading.leave_out("a chart's data left out, since the file does not store them")
        return points

    def title(node: Element | None) -> str:
        return words(node) or data(node)

    plots = [
        tag(plot).removesuffix("Chart") for plot in find_all(chart, ".//plotArea/*") if tag(plot).endswith("Chart")
    ]
    kinds = plots or [attribute(series, "layoutId") for series in find_all(chart, ".//series")]
    lines = [f"[Chart: {', '.join(dict.fromkeys(kinds))}] {title(find(chart, 'chart/title'))}".rstrip()]
    lines += [f"Axis: {text}" for axis in find_all(chart, ".//plotArea/*/title") if (text := title(axis))]
    categories = None
    for series in find_all(chart, ".//ser") + find_all(chart, ".//series"):
        columns = {name: data(find(series, key)) for key, name in _DATA.items()}
        if (own := columns.pop("categories")) and own != categories:  # series usually share them
            lines.append(f"Categories: {own}")
            categories = own
        numbers = "; ".join(f"{name} {points}" for name, points in columns.items() if points)
        lines.append(f"Series {title(find(series, 'tx')) or value(series, 'idx')}: {numbers}")
        lines += [f"Label: {text}" for label in find_all(series, ".//dLbl/tx") if (text := words(label))]
    # Waterfalls, treemaps and the other kinds since Office 2016 keep their data apart from their series.
    lines += [f"Data: {text}" for column in find_all(chart, "chartData/data/*") if (text := data(column))]
    return "\n".join(lines)


def _points(node: Element | None) -> str:
    """List stored points. A gap is marked, or the values after it would seem to belong to other categories."""
    levels = []
    for level in find_all(node, ".//lvl") or [node]:
        texts, expected = [], 0
        for point in find_all(level, ".//pt"):
            index = int(point.get("idx", expected))
            if index > expected:
                texts.append(f"({index - expected} blank)")
            texts.append("".join(point.itertext()).strip())
            expected = index + 1
        levels.append(", ".join(texts))
    return " / ".join(levels)
