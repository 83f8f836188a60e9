"""`collab forget` erases every copy in the project, or lists it and fails."""

import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from lifecycle.looking import found, snapshot
from studies import write, write_gradable

from collab_utils import load_study
from collab_utils._commands.cli import main
from collab_utils._commands.sample import read_sample, write_sample
from collab_utils.workbook.results import Entry, Results

SHEET = "person,agent,score\n{0},a,10\n{1},a,20\n{0},b,30\n{1},b,40\n{2},a,50\n"
NAMED = SHEET.format("Quixwick", "Marrowby", "Nettlebed")


def forget(*words):
    return main(["forget", *words, "--yes"])


def workbook(path, sheets, hidden=()):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, text in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for line in text.splitlines():
            sheet.append([int(cell) if cell.isdigit() else cell for cell in line.split(",")])
    book.save(path)


def cells(path, sheet):
    rows = openpyxl.load_workbook(path)[sheet].values
    return [",".join(map(str, row)) for row in rows if any(row)]


def test_labs_copies_and_every_results_folder_go(project):
    copies = ["staff-Copy1.csv", ".ipynb_checkpoints/staff-checkpoint.csv"]
    copies += [".ipynb_checkpoints/staff-Copy1-checkpoint.csv", "notebooks/.ipynb_checkpoints/moved-checkpoint.csv"]
    write(project, dict.fromkeys(["staff.csv", *copies], NAMED))
    write(project, dict.fromkeys(["other.csv", ".ipynb_checkpoints/other-checkpoint.csv"], "kept"))
    for folder in ("figures/second", "elsewhere/third"):
        with Results(project / folder, project / "staff.csv").editing() as records:
            records["01"] = Entry(outputs=["tables/humans.csv"])
        write(project / folder, {"tables/humans.csv": "Quixwick"})

    assert forget("staff.csv", "Quixwick") == 0
    assert not found(project, "quixwick")
    assert found(project, "nettlebed") == ["staff-Copy1.csv", "staff.csv"]
    assert (project / ".ipynb_checkpoints/other-checkpoint.csv").exists()


@pytest.mark.parametrize("ids", [("Quixwick", "Marrowby", "Nettlebed"), ("7", "8", "9")])
def test_their_rows_go_from_every_sheet_and_no_other_row(project, ids):
    sheets = {
        "Data": SHEET.format(*ids),
        "Roster": "Our team\n\nParticipant,Phone,Desk\n{},555-0100,1\n{},555-0101,7".format(*ids),
        "Old": SHEET.format(*ids),
        "Tasks": "task,hours\n7,7",
    }
    workbook(path := project / "staff.xlsx", sheets, hidden=["Old"])

    assert forget("staff.xlsx", ids[0], "--sheet", "Data") == 0
    assert not found(project, "quixwick", "555-0100")
    assert cells(path, "Old") == cells(path, "Data") == [*SHEET.format(*ids).splitlines()[::2], f"{ids[2]},a,50"]
    assert cells(path, "Roster")[-1] == f"{ids[1]},555-0101,7"
    assert cells(path, "Tasks") == ["task,hours", "7,7"]


def test_a_summary_with_no_telling_header_loses_their_row(project):
    summary = "Row Labels,Mean\nMarrowby,30\nQuixwick,20"
    workbook(path := project / "staff.xlsx", {"Data": NAMED, "Pivot": summary})
    assert forget("staff.xlsx", "Quixwick", "--sheet", "Data") == 0
    assert cells(path, "Pivot") == summary.splitlines()[:2]


def test_a_workbook_with_a_pivot_cache_is_listed(project, capsys):
    workbook(path := project / "staff.xlsx", {"Data": NAMED})
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("xl/pivotCache/pivotCacheRecords1.xml", "<pivotCacheRecords/>")
    assert forget("staff.xlsx", "Quixwick") == 1
    assert "has a pivot table" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("person", "typed"),
    [("Zoë Strauß", "ZOE_STRAUSS"), ("Zoe Fiquix", "zoe\u0308\n\ufb01quix"), ("Зоя Квик", "зоя-квик")],
)
def test_a_name_is_found_in_any_spelling_and_script(project, person, typed):
    write(project, {"staff.csv": SHEET.format(person, "Marrowby", "Nettlebed"), "notes.txt": f"Ask {typed}."})
    assert forget("staff.csv", person) == 1


@pytest.mark.parametrize("other", ["task,Quixwick,Marrowby\nt1,1,2", "person,manager\nMarrowby,Quixwick"])
def test_what_is_someone_elses_too_stays_and_the_command_fails(project, other, capsys):
    workbook(path := project / "staff.xlsx", {"Data": NAMED, "Other": other})
    assert forget("staff.xlsx", "Quixwick", "--sheet", "Data") == 1
    assert cells(path, "Other") == other.splitlines()
    assert "  staff.xlsx " in capsys.readouterr().out


@pytest.mark.parametrize(
    ("table", "status"),
    [
        ("Employee ID,pay\n107,1", 1),
        ("who,manager\n108,107", 1),
        ("Row Labels,mean\n107,1\n108,2\nTotal,3", 1),
        ("person,minutes\n108,107\n109,55", 0),
    ],
)
def test_a_number_is_searched_for_in_columns_of_people(project, table, status):
    write(project, {"staff.csv": SHEET.format(107, 108, 109), "notes/list.csv": table})
    assert forget("staff.csv", "107") == status
    (project / "notes/list.csv").unlink()
    assert forget("staff.csv", "107") == 0


def test_a_name_that_is_also_a_word_of_the_code_is_no_trace(project):
    write(project, {"staff.csv": SHEET.format("Index", "Marrowby", "Nettlebed"), "notebooks/mine.py": "a.index"})
    for notebook in project.glob("notebooks/*.ipynb"):
        notebook.write_text('{"metadata": {}, "cells": [{"cell_type": "code", "source": "a.index"}]}')
    assert forget("staff.csv", "Index") == 0


def test_their_work_goes_from_a_sample_and_an_original_upload_is_listed(project, capsys):
    study = write_gradable(project / "data/pilot", ["By Zebulon", "shared", "shared", "By Ulric"], [])
    write_sample(load_study(study), project / "to-grade", size=3)
    write(project, {"drive/final.txt": "By Zebulon", "drive/template.txt": "shared"})

    assert forget("pilot", "h0") == 1
    assert found(project, "zebulon") == ["drive/final.txt"]
    assert "final.txt" in (said := capsys.readouterr().out) and "template.txt" not in said
    sheet = project / "to-grade/grades.csv"
    pd.read_csv(sheet).assign(score=70).to_csv(sheet, index=False)
    assert read_sample(load_study(study), project / "to-grade", "reader") == 2


def test_nothing_is_erased_while_the_sheet_is_open_in_excel(project, monkeypatch):
    def locked(path, mode="r", *args, real=Path.open, **options):
        if path.name == "staff.csv" and mode == "r+b":
            raise PermissionError
        return real(path, mode, *args, **options)

    before = snapshot(write(project, {"staff.csv": NAMED}))
    monkeypatch.setattr("collab_utils._files._LOCKS_OPEN_FILES", True)
    monkeypatch.setattr(Path, "open", locked)
    assert forget("staff.csv", "Quixwick") == 2
    assert snapshot(project) == before


def test_an_export_in_the_project_is_listed_until_it_is_made_again(project, capsys):
    readme = "# A CollabSkill study, exported for publication\n"
    write(project, {"staff.csv": NAMED, "public/README.md": readme, "public/sessions.csv": "human_id,agent_id\np-1,a"})
    assert [forget("staff.csv", "Quixwick") for _ in range(2)] == [1, 1]
    assert "public/sessions.csv" in capsys.readouterr().out
    write(project, {"public/sessions.csv": "human_id,agent_id\np-2,a"})
    assert forget("staff.csv", "Quixwick") == 0


@pytest.mark.parametrize("other_spelling", ["Zebulon Quixwik", "Zebulon Q.", "Quixwick Zebulon"])
def test_it_fails_while_a_row_under_a_near_duplicate_name_remains(project, other_spelling):
    sheet = SHEET.format("Zebulon Quixwick", "Marrowby", other_spelling)
    table = str(write(project, {"team.csv": sheet}) / "team.csv")
    assert [forget(table, "Zebulon Quixwick") for _ in range(2)] == [1, 1]
    assert forget(table, other_spelling) == forget(table, "Zebulon Quixwick") == 0
