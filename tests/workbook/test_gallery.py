"""A figure is drawn again whenever its files could differ."""

import matplotlib as mpl
import matplotlib.pyplot as plt
import pypdfium2
import pytest
import seaborn as sns

from collab_utils.workbook import figures
from collab_utils.workbook.gallery import Gallery, fingerprint


def chart(y=2.0, title="Skill", colour="C0"):
    figure, (left, right) = plt.subplots(1, 2, sharex=True, layout="constrained")
    sns.scatterplot(x=[1, 2], y=[1, y], ax=left, color=colour)
    right.set(title=title)
    plt.close(figure)
    return figure


def test_the_same_figure_is_not_drawn_twice_and_has_the_files_of_one_that_is(tmp_path, monkeypatch):
    fresh = figures.render(chart(), "Simulated")
    assert Gallery(tmp_path).render(chart(), "Simulated") == fresh
    monkeypatch.setattr(figures, "render", None)
    assert Gallery(tmp_path).render(chart(), "Simulated") == fresh


@pytest.mark.parametrize("change", [{"y": 2 + 1e-12}, {"title": "Skill."}, {"colour": "C1"}])
def test_any_change_counts(change):
    assert fingerprint(chart(), "") not in (None, fingerprint(chart(**change), ""))


def test_the_label_and_the_style_count():
    plain = fingerprint(figure := chart(), "")
    with mpl.rc_context({"savefig.transparent": True}):
        assert fingerprint(chart(), "") != plain
    assert fingerprint(figure, "Interim") != plain


def test_a_figure_that_holds_the_users_code_is_always_drawn(tmp_path):
    (figure := chart()).axes[0].xaxis.set_major_formatter(chart)
    assert fingerprint(figure, "") is None
    drawn = []
    for unit in ("h", "min"):
        (figure := chart()).axes[0].xaxis.set_major_formatter(lambda x, _, unit=unit: f"{x} {unit}")
        drawn.append(Gallery(tmp_path / "time").render(figure, "")[0]["png"])
    assert drawn[0] != drawn[1]


def test_only_the_last_drawing_is_kept(tmp_path):
    for y in (2, 3):
        Gallery(tmp_path / "skill").render(chart(y), "")
    assert sorted(path.suffix for path in (tmp_path / "skill").iterdir()) == [".pdf", ".png"]


@pytest.mark.parametrize("layout", ["constrained", "none"])
def test_a_figure_that_is_saved_twice_has_only_its_last_label(layout):
    (figure := chart()).set_layout_engine(layout)
    for label in ("Provisional", "Interim"):
        pdf = figures.render(figure, label)[0]["pdf"]
    text = pypdfium2.PdfDocument(pdf)[0].get_textpage().get_text_range()
    assert text.count("Interim") == 1 and "Provisional" not in text
