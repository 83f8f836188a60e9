"""Derive data/halie-quiz from a checkout of https://github.com/stanford-crfm/halie. Only numbers are kept.

python scripts/make_halie_quiz.py CHECKOUT [--to FOLDER]
"""

import argparse
from pathlib import Path

import pandas as pd

from collab_utils._files import write_atomic
from collab_utils.study.tables import write_csv

SETTINGS = """\
format = 1
name = "HALIE quiz"
credit = "HALIE: Lee et al., Evaluating Human-Language Model Interaction, arXiv 2212.09746 (Apache-2.0). \
Crowd workers took the quiz."
control = "No AI"
assigned = true  # see README.md
independent_scores = true  # from the answer key
score_range = [0, 100]
"""
README = """\
# HALIE's quiz

331 crowd workers each answered ten multiple-choice questions out of 30: five unaided, and five with one of four
language models of 2022 on offer, which they did not have to ask.

| Column of `sessions.csv` | Meaning |
| --- | --- |
| `human_id` | A made-up id |
| `agent_id` | The system on offer, or `No AI` |
| `task_id` | HALIE's number for the question |
| `score` | 100 if the answer was right by the answer key, else 0 |

## Credit and licence

Mina Lee, Megha Srivastava, Amelia Hardy, John Thickstun, Esin Durmus, Ashwin Paranjape, Ines Gerard-Ursin,
Xiang Lisa Li, Faisal Ladhak, Frieda Rong, Rose E. Wang, Minae Kwon, Joon Sung Park, Hancheng Cao, Tony Lee,
Rishi Bommasani, Michael Bernstein and Percy Liang, *Evaluating Human-Language Model Interaction*, arXiv 2212.09746;
and the crowd workers.

Copyright 2023 Stanford University, under the [Apache License 2.0](LICENSE).

## What was changed

The source is `data/std/question/event_blocks.csv` of https://github.com/stanford-crfm/halie, at commit
`b0225c9d40c7a25b62709d9e52dbc5032a7395c7`. `python scripts/make_halie_quiz.py CHECKOUT` writes this folder from it.

- The attention check is left out, and so are all text, times and surveys.
- Workers' ids are replaced by numbers.
- A question of type `ctrl` is given the agent `No AI`. HALIE's row names the person's system, which was not on offer.
- Right and wrong are 100 and 0, in place of 1 and 0.

`study.toml` sets `assigned` because workers did not choose. In HALIE's interface an access code sets the system and
the sequence of questions (`interfaces/qa/backend/access_code.py`), and the sequence fixes which of them are unaided.
The repository does not say whether the codes were given out at random.
"""


def make(checkout: Path, target: Path) -> None:
    events = pd.read_csv(checkout / "data/std/question/event_blocks.csv")
    answers = events[events["question_type"].isin(["lm", "ctrl"])]
    sessions = {
        "human_id": [f"p{number + 1:03}" for number in answers["worker_id"].factorize()[0]],
        "agent_id": answers["model"].where(answers["question_type"] == "lm", "No AI"),
        "task_id": answers["question_id"],
        "score": 100 * answers["user_correct"],
    }
    write_csv(pd.DataFrame(sessions), target / "sessions.csv")
    write_atomic(target / "study.toml", SETTINGS)
    write_atomic(target / "README.md", README)
    write_atomic(target / "LICENSE", (checkout / "LICENSE.md").read_bytes())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--to", type=Path, default=Path(__file__).resolve().parents[1] / "data" / "halie-quiz")
    args = parser.parse_args()
    make(args.checkout, args.to)
