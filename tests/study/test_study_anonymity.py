import numpy as np
import pytest
from matplotlib.figure import Figure
from studies import write

from collab_utils import load_study
from collab_utils._privacy.concealing import concealed_figure
from collab_utils._privacy.names import Names
from collab_utils._privacy.pseudonyms import Pseudonyms

FILES = {
    "sessions.csv": "human_id,agent_id,score\nAnn Quill,Claude Code,1\nMark,B,2\nClaude,B,3\n405,B,4\nP7,B,5\nLê,B,6\n",
    "humans.csv": "human_id,email,Line manager,mentor id,supervisor,team\n"
    "Ann Quill,aq77@example.org,Zoë Ng,405,yes,Sales\nMark,,Ann Quill,17,no,Sales\nClaude,,Zoë Ng,405,no,Legal\n",
}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return load_study(write(tmp_path_factory.mktemp("study"), FILES))


@pytest.mark.parametrize("name", ["Ann Quill", "ann_quill", "Ann\nQuill", "aq77@example.org", "aq77"])
def test_one_person_has_one_pseudonym_under_any_of_their_names(study, name):
    assert Pseudonyms(study).conceal(f"by {name}.") == f"by {Pseudonyms(study).of('Ann Quill')}."


@pytest.mark.parametrize("text", ["Zoë Ng", "Zoe Ng", "Ann's prompt", "Mark", "P7", "Lê", "stranger@example.org"])
def test_prose_names_nobody(study, text):
    assert Pseudonyms(study).conceal(text, is_prose=True).startswith("Person ")


@pytest.mark.parametrize("text", ["Claude Code", "Llama 405", "a mark of 7", "Annual", "M ark", "pass@1.5", "Sales"])
def test_what_only_looks_like_a_name_stays(study, text):
    assert Pseudonyms(study).conceal(text, is_prose=True) == text


@pytest.mark.parametrize("people", [["Lina", "Li Na", "Li Na Wu"], ["Li Na Wu", "Li Na", "Lina"]])
def test_names_with_the_same_letters_are_each_found_as_their_own(people):
    names = Names({name: name for name in people})
    found = [names.whose(mention.typed) for mention in names.find("LINA; li_na; LiNa Wu; L in a")]
    assert found == ["Lina", "Li Na", "Li Na Wu"]


def test_a_column_of_people_keeps_its_groups_and_no_other_column_changes(study):
    humans = Pseudonyms(study).in_columns(study).humans
    for column in ("Line manager", "mentor id"):
        assert humans[column].factorize()[0].tolist() == study.humans[column].factorize()[0].tolist()
        assert set(humans[column].dropna()).isdisjoint(study.humans[column])
    others = ["human_id", "email", "supervisor", "team"]
    assert humans[others].equals(study.humans[others])


def test_a_figure_may_have_numbers_for_labels(study):
    ax = Figure().subplots()
    ax.set_xticks([0, 1], np.array([1, 2]))
    ax.set_yticks([0, 1], ["Ann Quill", 2])
    with concealed_figure(ax.figure, Pseudonyms(study)):
        labels = [label.get_text() for label in [*ax.get_xticklabels(), *ax.get_yticklabels()]]
    assert labels == ["1", "2", Pseudonyms(study).of("Ann Quill"), "2"]
