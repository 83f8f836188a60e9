"""The judging benchmark in Inspect AI: `python inspect_peer.py REQUESTS.json URL LOG_DIR` prints the mean score."""

import json
import sys
from pathlib import Path
from typing import Any

from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageSystem, ChatMessageUser, GenerateConfig, ResponseSchema, get_model
from inspect_ai.scorer import Score, mean, scorer
from inspect_ai.solver import generate


@scorer(metrics=[mean()])
def points() -> Any:
    async def score(state: Any, target: Any) -> Score:
        return Score(value=sum(verdict["points"] for verdict in json.loads(state.output.completion).values()))

    return score


requests = json.loads(Path(sys.argv[1]).read_bytes())
samples = [
    Sample([ChatMessageSystem(content=system["content"]), ChatMessageUser(content=user["content"])])
    for system, user in (request["messages"] for request in requests)
]
schema = ResponseSchema(name="answer", json_schema=requests[0]["response_format"]["json_schema"]["schema"], strict=True)
config = GenerateConfig(max_connections=32, response_schema=schema)
model = get_model("openai-api/fake/judge", base_url=sys.argv[2], api_key="none", config=config)
(log,) = eval(Task(samples, solver=generate(), scorer=points()), model=model, log_dir=sys.argv[3], display="none")
print(log.results.scores[0].metrics["mean"].value)
