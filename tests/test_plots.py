import matplotlib.pyplot as plt
import pandas as pd

from collab_utils import plots
from collab_utils.workbook.figures import render


def test_a_short_label_is_kept_and_a_longer_one_wrapped():
    assert plots.short([7, "a b", "one two three"], 8) == ["7", "a b", "one two\nthree"]


def test_long_names_that_differ_at_their_end_can_be_told_apart():
    labels = plots.short(f"a-provider/{'model_' * 20}v{version}" for version in (1, 2))
    assert [(label[:11], label[-2:]) for label in labels] == [("a-provider/", "v1"), ("a-provider/", "v2")]
    assert [len(line) for line in labels[0].splitlines()] == [30, 30]


def test_the_interval_plot_draws_each_rows_bar_and_returns_its_axes():
    table = pd.DataFrame({"estimate": [1, 4], "low": [0, 2], "high": [3, 5]}, ["a", "b"])
    ax = plots.intervals(table, xlabel="Points")
    plt.close(ax.figure)
    assert [segment.tolist() for segment in ax.collections[0].get_segments()] == [[[0, 0], [3, 0]], [[2, 1], [5, 1]]]
    assert [label.get_text() for label in ax.get_yticklabels()] == ["a", "b"] and ax.get_xlabel() == "Points"


def test_a_figure_that_is_changed_after_it_was_saved_is_laid_out_again():
    figure, ax = plt.subplots(layout="constrained")
    render(figure, "A label", ["png"])
    figure.set_size_inches(3, 2)
    title = ax.set_title("A title\nof two lines")
    render(figure, "A label", ["png"])
    assert all(figure.bbox.contains(*corner) for corner in title.get_window_extent().corners())
    plt.close(figure)
