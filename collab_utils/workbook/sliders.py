"""Sliders for the priors, over a leaderboard that is redrawn as they move."""

import html
import math
from collections.abc import Callable, Mapping

import ipywidgets as widgets
import pandas as pd

from collab_utils._errors import InputError
from collab_utils.outputs.tables import Printed

_MEANINGS = {
    "mu0": "The prior mean of every skill",
    "sigma0": "The prior SD of a skill",
    "beta": "The SD of one session's noise",
    "k": "How many SDs are taken off a rating",
}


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
    board, baseline = widgets.HTML(), rate(**priors).set_index("agent_id")["rank"]

    def redraw(_: object = None) -> None:
        chosen = {name: float(f"{control.value:.4g}") for name, control in controls.items()}  # as the command says it
        chosen["k"] = max(0, chosen["k"])  # its lowest step may lie below zero
        try:
            agents = rate(**chosen)
        except InputError as error:
            board.value = html.escape(str(error))
            return
        agents = agents.assign(rank_before=agents["agent_id"].map(baseline))
        table = Printed.of(agents[["rank", "rank_before", "agent_id", "conservative", "mu", "sigma"]], "", 2, 20).html()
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
    buttons = [button("Reset", priors), *([button("As the data suggest", suggested)] if suggested else [])]
    return widgets.VBox([*controls.values(), widgets.HBox(buttons), board])


def _track(start: float, reach: list[float], step: float) -> dict[str, float]:
    """The browser moves a slider to its nearest step, so count the steps from where it starts."""
    below, above = (math.ceil(round(distance / step, 6)) for distance in (start - min(reach), max(reach) - start))
    return {"min": start - below * step, "max": start + above * step, "step": step}
