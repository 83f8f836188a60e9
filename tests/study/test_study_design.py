"""The settings that say how a study was designed, and what it measured."""

import argparse
import json
import shlex

import pytest

from collab_utils import InputError, load_study
from collab_utils.study.config import add_flags, as_flag, overrides


def parsed(flags):
    add_flags(parser := argparse.ArgumentParser())
    return json.loads(json.dumps(overrides(parser.parse_args(shlex.split(flags)))))


def test_a_lone_sheet_can_say_that_agents_were_assigned_by_class(lone):
    given = {"assigned": True, "clusters": ["class room", "Participant"]}
    assert parsed(" ".join(as_flag(*setting) for setting in given.items())) == given
    study = lone("Participant,Tool,Score,Class-Room\np,a,50,7B\nq,b,60,7b\nr,b,70,\ns,a,80,8\n", **given)
    assert study.config.assigned and study.config.clusters == ["Class-Room", "human_id"]
    assert study.sessions["Class-Room"].fillna("").tolist() == ["7B", "7B", "", "8"]


def test_a_cluster_is_joined_from_the_people_or_the_tasks(folder):
    path = folder({"humans.csv": "human_id,Team\nP01,red\n", "tasks.csv": "task_id,Industry\nt2,52\nt1,54\n"})
    study = load_study(path, clusters=["team", "industry"])
    assert study.sessions[study.config.clusters].fillna("").to_dict("list") == {
        "Team": ["red", "", "red"],
        "sector": ["54", "54", "52"],
    }
    with pytest.raises(InputError, match=r'(?s)no column "taem".*Did you mean Team.*cannot be a cluster'):
        load_study(path, clusters=["taem", "score"])
