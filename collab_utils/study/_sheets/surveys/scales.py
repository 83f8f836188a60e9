"""A scale is the mean of several survey items, some of which may be reversed."""

import pandas as pd

from collab_utils.study._sheets.intake import Intake
from collab_utils.study.config import Item, Scale
from collab_utils.study.findings import listed, section


def with_their_items(items: dict[str, Item], scales: dict[str, Scale]) -> dict[str, Item]:
    """Return the items to look for in a survey: those of each scale too, and not the scale itself."""
    in_order = sorted(scales.values(), key=lambda scale: bool(scale.range))  # a shared item keeps a stated range
    of_scales = {name: Item(range=scale.range) for scale in in_order for name in scale.items}
    own = {name: item for name, item in items.items() if name not in scales and (item.ends or name not in of_scales)}
    return of_scales | own


def add_scales(intake: Intake, surveys: dict[str, pd.DataFrame], items: dict[str, Item]) -> dict[str, Item]:
    """Give each survey a column for every scale whose items it has, and return the scales as items."""
    findings, scales = intake.findings, {}
    for name, scale in intake.config.scales.items():
        asked = [answers for answers in surveys.values() if set(scale.items) & set(answers)]
        lacking = [item for item in scale.items if not asked or any(item not in answers for answers in asked)]
        ends = {own for item in scale.items if (own := items[item].ends)}
        if lacking:
            findings.problem(
                f"{section('scales', name)} needs numbers for {listed(lacking)}, in each survey that asks the scale.\n"
                "Spell its items as the survey's columns do. Answers in words need their labels under [items]."
            )
        elif len(ends) > 1:
            findings.problem(
                f"{section('scales', name)} has items with different ranges.\nA scale's items must share one."
            )
        else:
            # With no ends stated, those seen will do: with others, every complete response would shift alike.
            seen = pd.concat(asked)[scale.items].stack()
            low, high = ends.pop() if ends else (float(seen.min()), float(seen.max()))
            scales[name] = scale.model_copy(update={"range": (low, high) if low < high else None})
            for answers in asked:
                scored = scales[name].scored(answers)
                answers[name] = scored.mean(axis=1).where(scored.count(axis=1) >= len(scale.items) / 2)
            if scale.reversed and low < high:
                reading = f"The scale {name} runs from {low:g} to {high:g}, and reverses {listed(scale.reversed, 10)}."
                findings.tell(None, reading)
    findings.plain["scales"] = scales
    return {name: Item(title=scale.title, range=scale.range) for name, scale in scales.items()}
