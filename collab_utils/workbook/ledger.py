"""One notebook's entry in a run's records, which keeps its results from mixing with older or newer ones."""

import json
from pathlib import Path
from typing import Any

from collab_utils._errors import InputError
from collab_utils._files import as_json, write_atomic
from collab_utils.outputs.folder import Results
from collab_utils.workbook import freshness, parameters
from collab_utils.workbook.places import NOTEBOOKS, Run


class Ledger:
    """Making one checks that the notebook may run. Nothing is removed until `open`."""

    def __init__(self, step: str, run: Run, namespace: dict[str, Any]) -> None:
        self.step, self.run, self.results = step, run, Results(run.out, run.study)
        self._namespace = namespace
        self._names = [name for name in parameters.in_cell(run.root / "notebooks" / NOTEBOOKS[step]) if name != "STUDY"]
        self._findings: dict[str, list[str]] = {}
        self._entry: dict[str, Any] = {
            "finished": False,
            "parameters": self._parameters_now(),
            "inputs": {},
            "labels": [],
            "outputs": [],
        }
        freshness.require_earlier(step, run, self.results)
        self._at_start = freshness.input_hashes(step, run)

    def open(self) -> None:
        """Remove what this notebook and the later ones wrote before."""
        self.results.clear_from(self.step)
        self.results.steps[self.step] = self._entry
        self.results.save()

    def _parameters_now(self) -> dict[str, Any]:
        given = (name for name in self._names if name in self._namespace)
        return {name: parameters.checked(name, self._namespace[name]) for name in given}

    def require_unchanged(self) -> None:
        """Cells can be run by hand in any order. Refuse where that would put old numbers under new parameters."""
        was, now = self._entry["parameters"], self._parameters_now()
        if changed := [name for name in was if now.get(name) != was[name]]:
            raise InputError(f"{changed[0]} has changed since this notebook started. Run all its cells again.")

    def claim(self, *names: str) -> list[Path]:
        """Return the paths for these results. Writing one reopens a finished notebook, and outdates the later ones."""
        self.require_unchanged()
        on_disk = Results(self.run.out, self.run.study)
        if any(as_json(on_disk.steps.get(step)) != as_json(entry) for step, entry in self.results.steps.items()):
            raise InputError(
                "Another run has replaced the results since this notebook started. Run all its cells again."
            )
        if self._entry["finished"]:
            self._entry["finished"] = False
            on_disk.clear_from(f"{int(self.step) + 1:02}")
        return self.results.claim(self.step, *names)

    def hand_over(self, name: str, content: str | bytes) -> None:
        self.claim()
        write_atomic(self.results.scratch / self.step / name, content)

    def label(self, label: str) -> None:
        self.claim()
        if label not in self._entry["labels"]:
            self._entry["labels"].append(label)
            self.results.save()

    def note(self, topic: str | None, text: str) -> None:
        """Keep a sentence for the report, if it has a topic."""
        self.require_unchanged()
        if topic and text not in self._findings.setdefault(topic, []):
            self._findings[topic].append(text)

    def describe(self, figure: str, description: str) -> None:
        self._findings[f"figure:{figure}"] = [description]

    def findings(self) -> dict[str, list[str]]:
        """Return all that this notebook and the earlier ones said, by topic."""
        merged: dict[str, list[str]] = {}
        earlier = (self.results.scratch / step / "findings.json" for step in NOTEBOOKS if step < self.step)
        for found in [*(json.loads(path.read_bytes()) for path in earlier), self._findings]:
            for topic, texts in found.items():
                merged.setdefault(topic, []).extend(texts)
        return merged

    def close(self, spent: float) -> None:
        self.hand_over("findings.json", as_json(self._findings))
        self.hand_over("spent.json", as_json(spent))
        # The user's files count as they were at the start, so that an edit made meanwhile shows as a change.
        own = {name: hash for name, hash in self._at_start.items() if not name.startswith(("replies/", "rubrics/"))}
        inputs = own if self.step == "01" else freshness.input_hashes(self.step, self.run) | own
        self._entry |= {"finished": True, "inputs": inputs}
        self.results.save()
