"""Sliders for the priors, over a chart that is redrawn as they move."""

import base64
import html
import math
from collections.abc import Callable, Mapping
from typing import Any

import ipywidgets as widgets
import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.figure import Figure

from collab_utils._errors import InputError
from collab_utils.workbook.figures import render
from collab_utils.workbook.printing import Printed, flat
from collab_utils.workbook.unsaved_widgets import UnsavedHTML

_MEANINGS = {
    "mu0": "The prior mean of every skill",
    "sigma0": "The prior SD of a skill",
    "beta": "The SD of one session's noise",
    "k": "How many SDs are taken off a rating",
}


def sliders(
    draw: Callable[..., Any],
    priors: Mapping[str, float],
    suggested: Mapping[str, float] | None,
    top_score: float,
    command: Callable[[str], str],
    label: str,
) -> widgets.Widget:
    """`draw` makes a figure or a table of the four priors. `command` turns settings into the line that runs them."""
    ends = [priors, suggested or priors]

    def linear(name: str, high: float, step: float) -> widgets.FloatSlider:
        track = _track(priors[name], [0, high, *(end[name] for end in ends)], step)
        return widgets.FloatSlider(priors[name], **track, description=name, tooltip=_MEANINGS[name])

    def logarithmic(name: str) -> widgets.FloatLogSlider:
        powers = [math.log10(value) for value in (top_score / 1000, top_score, *(end[name] for end in ends))]
        track = _track(math.log10(priors[name]), powers, 0.01)
        return widgets.FloatLogSlider(priors[name], **track, description=name, tooltip=_MEANINGS[name])

    controls = {
        "mu0": linear("mu0", top_score, top_score / 200),
        "sigma0": logarithmic("sigma0"),
        "beta": logarithmic("beta"),
        "k": linear("k", 6, 0.25),
    }
    chart, note = UnsavedHTML(layout={"max_width": "700px"}), UnsavedHTML()

    def redraw(_: object = None) -> None:
        chosen = {name: float(f"{control.value:.4g}") for name, control in controls.items()}  # as the command says it
        chosen["k"] = max(0, chosen["k"])  # its lowest step may lie below zero
        try:
            drawn = draw(**chosen)
        except InputError as error:
            chart.value, note.value = html.escape(str(error)), ""
            return
        is_table = isinstance(drawn, pd.DataFrame)
        chart.value = Printed.of(flat(drawn), "", 2, 20).html() if is_table else _picture(drawn.figure, label)
        line = html.escape(command(" ".join(["FROM=04", *(f"{n.upper()}={value:g}" for n, value in chosen.items())])))
        keep = f"To keep these, type them into the parameters at the top, or run <code>{line}</code>"
        note.value = f'<div class="widget-html-content">{keep}</div>'

    def button(text: str, values: Mapping[str, float]) -> widgets.Button:
        def apply(_: object) -> None:
            for name, control in controls.items():
                control.unobserve(redraw, "value")  # so as to draw once, when all have moved
                control.value = values[name]
                control.observe(redraw, "value")
            redraw()

        made = widgets.Button(description=text, layout={"width": "auto"})
        made.on_click(apply)
        return made

    for control in controls.values():
        control.continuous_update = False
        control.observe(redraw, "value")
    redraw()
    buttons = [button("Reset", priors), *([button("As the data suggest", suggested)] if suggested else [])]
    return widgets.VBox([*controls.values(), widgets.HBox(buttons), chart, note])


def _picture(figure: Figure, label: str) -> str:
    plt.close(figure)
    png = base64.b64encode(render(figure, label, ["png"])[0]["png"]).decode()
    return f'<img class="widget-image" alt="The ratings under these priors" src="data:image/png;base64,{png}">'


def _track(start: float, values: list[float], step: float) -> dict[str, float]:
    """The browser moves a slider to its nearest step, so count the steps from where it starts."""
    below, above = (math.ceil(round(distance / step, 6)) for distance in (start - min(values), max(values) - start))
    return {"min": start - below * step, "max": start + above * step, "step": step}
