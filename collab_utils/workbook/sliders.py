"""Sliders for the priors, over a leaderboard that is redrawn as they move."""

import html
import math
from collections.abc import Callable, Mapping

import ipywidgets as widgets
import pandas as pd

from collab_utils.errors import InputError
from collab_utils.outputs.tables import Printed


def sliders(
    rate: Callable[..., pd.DataFrame],
    priors: Mapping[str, float],
    suggested: Mapping[str, float] | None,
    top_score: float,
    command: Callable[[str], str],
) -> widgets.Widget:
    """`rate` takes the four priors and returns a leaderboard. `command` turns settings into the line that runs them."""
    ends = [priors, suggested or priors]

    def linear(name: str, high: float, step: float) -> widgets.FloatSlider:
        values = [0, high, *(end[name] for end in ends)]
        return widgets.FloatSlider(priors[name], min=min(values), max=max(values), step=step, description=name)

    def logarithmic(name: str) -> widgets.FloatLogSlider:
        powers = [math.log10(value) for value in (top_score / 1000, top_score, *(end[name] for end in ends))]
        return widgets.FloatLogSlider(priors[name], min=min(powers), max=max(powers), step=0.05, description=name)

    controls = {
        "mu0": linear("mu0", top_score, top_score / 200),
        "sigma0": logarithmic("sigma0"),
        "beta": logarithmic("beta"),
        "k": linear("k", 6, 0.25),
    }
    board, baseline = widgets.HTML(), rate(**priors).set_index("agent_id")["rank"]

    def redraw(_: object = None) -> None:
        chosen = {name: float(f"{control.value:.4g}") for name, control in controls.items()}  # as the command says it
        try:
            agents = rate(**chosen)
        except InputError as error:
            board.value = html.escape(str(error))
            return
        agents = agents.assign(was=agents["agent_id"].map(baseline))
        table = Printed.of(agents[["rank", "was", "agent_id", "conservative", "mu", "sigma"]], "", 2, 20).html()
        line = command(" ".join(["FROM=04", *(f"{name.upper()}={value:g}" for name, value in chosen.items())]))
        board.value = f'<div class="jp-RenderedHTMLCommon">{table}To keep these: <code>{html.escape(line)}</code></div>'

    def button(text: str, values: Mapping[str, float]) -> widgets.Button:
        def apply(_: object) -> None:
            for name, control in controls.items():
                control.value = values[name]

        made = widgets.Button(description=text, layout={"width": "auto"})
        made.on_click(apply)
        return made

    for control in controls.values():
        control.observe(redraw, "value")
    redraw()
    buttons = [button("As at the top", priors), *([button("As the data suggest", suggested)] if suggested else [])]
    return widgets.VBox([*controls.values(), widgets.HBox(buttons), board])
