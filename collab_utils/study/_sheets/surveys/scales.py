"""A scale is the mean of several survey items, some of which may be reversed."""

import pandas as pd

from collab_utils.study._sheets.intake import Intake
from collab_utils.study.config import Item, Scale
from collab_utils.study.findings import listed, section


def with_their_items(items: dict[str, Item], scales: dict[str, Scale]) -> dict[str, Item]:
    """Return the items to look for in a survey: those of each scale too, and not the scale itself."""
    of_scales = {name: Item(range=scale.range) for scale in scales.values() for name in scale.items}
    own = {name: item for name, item in items.items() if name not in scales}
    return of_scales | {name: item for name, item in own.items() if item.ends or name not in of_scales}


def add_scales(intake: Intake, surveys: dict[str, pd.DataFrame], items: dict[str, Item]) -> dict[str, Item]:
    """Give each survey a column for every scale whose items it has, and return the scales as items."""
    scales = {}
    for name, scale in intake.config.scales.items():
        asked = {survey: answers for survey, answers in surveys.items() if set(scale.items) & set(answers)}
        lacking = [item for answers in asked.values() for item in scale.items if item not in answers]
        ends = {items[item].ends for item in scale.items} - {None}
        if lacking or not asked:
            missing = listed(dict.fromkeys(lacking or scale.items))
            intake.findings.problem(
                f"{section('scales', name)} needs numbers for {missing}, in each survey that asks the scale.\n"
                "Spell its items as the survey's columns do. Answers in words need their labels under [items]."
            )
        elif len(ends) > 1:
            intake.findings.problem(
                f"{section('scales', name)} has items with different ranges.\nA scale's items must share one."
            )
        else:
            scales[name] = scale.model_copy(update={"range": ends.pop() if ends else _seen(asked, scale)})
            for answers in asked.values():
                scored = scales[name].scored(answers)
                answers[name] = scored.mean(axis=1).where(scored.count(axis=1) >= len(scale.items) / 2)
            if scale.reversed and (low_high := scales[name].range):
                reading = f"The scale {name} runs from {low_high[0]:g} to {low_high[1]:g}"
                intake.findings.tell(None, f"{reading}, and reverses {listed(scale.reversed, 10)}.")
    intake.findings.plain["scales"] = scales
    return {name: Item(title=scale.title, range=scale.range) for name, scale in scales.items()}


def _seen(surveys: dict[str, pd.DataFrame], scale: Scale) -> tuple[float, float] | None:
    """Return the lowest and highest answer. With other ends, every complete response would shift alike."""
    answers = pd.concat(each[scale.items] for each in surveys.values())
    low, high = float(answers.min(axis=None)), float(answers.max(axis=None))
    return (low, high) if low < high else None
