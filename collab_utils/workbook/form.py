"""The form on which a user says what a sheet means: its first rows, a menu for each fact, and a button that saves."""

import contextlib
import html

import ipywidgets as widgets
from IPython.display import display

from collab_utils._errors import InputError
from collab_utils._files import shown
from collab_utils.study.answers import Answers, answers_path, save_answers
from collab_utils.study.config import CHOICES
from collab_utils.study.findings import listed
from collab_utils.workbook.menus import MORE, SECTIONS, Draft, Menu
from collab_utils.workbook.places import Run, saved_choice
from collab_utils.workbook.results import Results
from collab_utils.workbook.unsaved_widgets import UnsavedHTML, UnsavedSelect

_ROWS, _COLUMNS = 5, 60
_QUESTION = "line-height:1.35;margin:.3em 0;padding-left:.6em;border-left:4px solid"  # and a colour


def show_form(run: Run) -> None:
    """Show the form of a study that does not read yet, unless no menu could mend that."""
    with contextlib.suppress(InputError):
        draft = _draft(run)
        if draft.report.questions or len(draft.first_rows):
            display(_form(run, draft))


def offer_form(run: Run) -> None:
    """Show a button that opens the form. That reads the study again, which nobody should wait for unasked."""
    button = widgets.Button(description="Open the form", layout={"width": "12em"})
    box = widgets.VBox([button])
    button.on_click(lambda _: setattr(box, "children", [_form(run, _draft(run))]))
    display(box)


def _draft(run: Run) -> Draft:
    study = run.check().draft if run.given.facts else None
    return Draft(run.study, run.answers(study.headers if study else {}), run.given.choices().overrides)


def _save(run: Run, answers: Answers) -> str:
    """Store the answers, and return what to tell the user."""
    path, held = shown(answers_path(run.study), run.root), None
    try:
        save_answers(run.study, answers)
        said = f"Saved in {path}."
    except OSError:
        said, held = f"{path} cannot be written, so the answers stay with your results.", answers
    results = Results(run.out, run.study)
    with results.editing():
        results.settings = run.given.choices(held).model_dump(exclude_defaults=True)
    typed = [name for name in saved_choice(run.root).get("SETTINGS") or run.given.cell if name not in CHOICES]
    said += f" SETTINGS wins over the form, so delete {listed(typed)} there." if typed else ""
    return f"{said} Now choose Run > Run All Cells."


def _form(run: Run, draft: Draft) -> widgets.Widget:
    rows, body, note = UnsavedHTML(), widgets.VBox(), UnsavedHTML()
    more = widgets.Accordion([widgets.VBox()], titles=[MORE], layout={"max_width": "60em"})
    button = widgets.Button(description="Save the answers", button_style="primary", layout={"width": "auto"})

    def line(menu: Menu) -> widgets.Widget:
        def on_choice(change: dict[str, int]) -> None:
            button.disabled, note.value = True, _text("Reading the sheet again…")
            draft.choose(menu, menu.options[change["new"]])
            redraw()

        options = [(option.meaning, place) for place, option in enumerate(menu.options)]
        choice = UnsavedSelect(options=options, value=menu.chosen, layout={"width": "26em", "flex": "none"})
        choice.observe(on_choice, "value")
        evidence = f"<br><small>{html.escape(menu.evidence)}</small>" if menu.evidence else ""
        label = _block(html.escape(menu.text) + evidence, f"{_QUESTION} {'#e69f00' if evidence else 'transparent'}")
        row = widgets.HBox([UnsavedHTML(label, layout={"width": "32em"}), choice], layout={"flex": "none"})
        return row.add_class("collab-question")

    def redraw() -> None:
        menus, problems = draft.menus(), draft.report.problems
        lines = {section: [line(menu) for menu in menus if menu.section == section] for section in SECTIONS}
        more.children[0].children = lines.pop(MORE)
        headed = ([widgets.HTML(f"<b>{section}</b>"), *own] for section, own in lines.items() if own)
        body.children = [each for part in headed for each in part]
        table = draft.first_rows.iloc[:_ROWS, :_COLUMNS].to_html(na_rep="", border=0) if len(draft.first_rows) else ""
        rows.value = _block(table, "overflow-x:auto;line-height:1.2")
        advice = "An orange bar marks a proposal: check each before you save." if draft.report.questions else ""
        note.value, button.disabled = _text("\n\n".join(problems) or advice), bool(problems)

    def on_click(_: object) -> None:
        try:
            note.value = _text(_save(run, draft.answers))
        except InputError as error:
            note.value = _text(str(error))

    button.on_click(on_click)
    redraw()
    return widgets.VBox([rows, body, more, widgets.HBox([button]), note])


def _text(text: str) -> str:
    return _block(html.escape(text), "white-space:pre-wrap;line-height:1.35;max-width:60em")


def _block(markup: str, style: str) -> str:
    return f'<div style="{style}">{markup}</div>'
