"""A trial's arms: the column that names them, and the one in which people worked unaided."""

import re

import pandas as pd

from collab_utils._errors import did_you_mean
from collab_utils.study import names
from collab_utils.study.config import Config
from collab_utils.study.findings import listed, quoted
from collab_utils.study.ids import fold
from collab_utils.study.meaning import Intake
from collab_utils.study.tables import headers
from collab_utils.study.tables.cells import Table

_HEADER = re.compile(r"(study|trial|experiment|experimental|treatment)?(condition|arm|treatment)(id|name|group)?")
_UNAIDED = re.compile(
    r"(no|without|non) [^\W\d].*|noai|none|(control|ctrl)( group| arm| condition)?|unaided|unassisted|manual|alone"
    r"|(human|person) (only|alone)|ai (disallowed|not allowed|off)"
)


def arm_headers(table: Table, config: Config) -> list[str]:
    """Return the headers such as Condition that no setting has a use for."""
    taken = {headers.key(name) for name in [*config.clusters, *config.covariates, *config.outcomes]}
    return [name for name in table.cells if _HEADER.fullmatch(key := headers.key(name)) and key not in taken]


def looks_unaided(agent: str) -> bool:
    return bool(_UNAIDED.fullmatch(" ".join(names.words(agent[:100]))))


def settle_control(intake: Intake, sessions: pd.DataFrame) -> str | None:
    """Spell the settings' control as the sessions do. Without one, return an arm that looks like a control."""
    config, findings = intake.config, intake.findings
    arms = sessions["agent_id"].value_counts().sort_index().sort_values(ascending=False, kind="stable").index.tolist()
    if config.control is None:
        if likely := next(filter(looks_unaided, arms), None) if len(arms) > 1 else None:
            findings.notes.append(
                f"{quoted(likely)} is counted as an agent. If people worked unaided in it, "
                f"give {findings.setting('control', likely)} to learn whether AI helped."
            )
        return likely
    wanted = {fold(other): agent for other, agent in config.aliases.items()}.get(fold(config.control), config.control)
    if control := next((arm for arm in arms if fold(arm) == fold(wanted)), None):
        intake.config = config.model_copy(update={"control": control})
        if len(arms) == 1:
            findings.notes.append(f"Every session is in the control, {quoted(control)}: there is nothing to compare.")
    elif arms:
        findings.problem(
            f"The control is given as {quoted(config.control)}, but no session is in that arm."
            f"{did_you_mean(wanted, arms)}\nName one of {listed(arms, 30)}."
        )
    return None
