import pandas as pd

from collab_utils.workbook.sliders import sliders


def test_a_button_moves_every_slider_and_draws_once():
    drawn = []

    def draw(**priors):
        drawn.append(priors)
        return pd.DataFrame([priors])

    paper = {"mu0": 0, "sigma0": 1, "beta": 1, "k": 3}
    suggested = {"mu0": 35, "sigma0": 10, "beta": 15, "k": 2}
    box = sliders(draw, paper, suggested, 100, str, "")
    reset, as_suggested = box.children[len(paper)].children
    as_suggested.click()
    reset.click()
    assert drawn == [paper, suggested, paper]
