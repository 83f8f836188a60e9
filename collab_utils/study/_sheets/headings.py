"""What a header says of its column: whether it is a score, in what unit, on what scale, and which way is better."""

import re
from collections.abc import Set

from collab_utils._text import phrase, words_of
from collab_utils.study.tables.headers import key


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# More of these is better, whatever else is said of them by the neutral words alone.
_SCORES = _words(
    "score scores grade grades rating ratings mark marks points pts stars quality accuracy correct correctness "
    "pass passed success successful solved"
)
_NEUTRAL = _words(
    "final overall total mean average avg sum raw task test exam quiz work code answer answers session "
    "is was the of percent percentage pct rate out to"
)
_OTHER_OUTCOMES = _words(
    "outcome result results performance acc f1 progress completed completion satisfaction helpfulness usefulness"
)
_TIMES = _words("time times duration latency elapsed rt")
_AMOUNTS = _TIMES | _words(
    "cost costs price spend tokens error errors mistakes bugs defects faults failures penalty loss clicks keystrokes "
    "edits attempts turns effort workload tlx difficulty rank"
)
_UNITS = {
    "ms": _words("ms msec millis milliseconds"),
    "seconds": _words("sec secs seconds"),
    "minutes": _words("min mins minutes"),
    "hours": _words("hr hrs hours"),
    "days": _words("days"),
    "USD": _words("usd dollars"),
    "EUR": _words("eur euros"),
    "GBP": _words("gbp"),
}
_UNIT_SIGNS = {"s": "seconds", "h": "hours", "$": "USD", "€": "EUR", "£": "GBP"}
# What a table says of its people and rows. None of it is a result.
_ATTRIBUTES = _words(
    "# age best count department diff difference email experience gender group id index max min n name no "
    "order role round row session sex team week winner year years"
)
_ORDERS = _words("date day week month year timestamp order period round trial session visit sequence position index")
# Bookkeeping, and what comes from before the work or is the machine's answer and not the team's.
_NOT_A_RESULT = _words(
    "id ids idx index unnamed order age year years experience gender sex date timestamp start started end ended "
    "seed version code phone zip pre pretest prior before initial expected predicted prediction forecast perceived "
    "true truth gold label attention check max possible level tenure class site"
)
_TONES = {
    2: _words("best excellent outstanding perfect excelente ausgezeichnet"),
    -2: _words("worst terrible awful unusable unacceptable ungenugend"),
    1: _words("good great correct complete secure high pass gut bon bien bueno"),
    -1: _words("bad poor weak wrong incorrect insecure low none fail failed schlecht mangelhaft mauvais malo"),
}
_REMARKS = _words("note notes comment comments remark remarks feedback")
_GROUPS = _words("class classroom klasse classe team group section squad crew cohort pair room")
_DEMOGRAPHICS = _words("age ethnic gender income")
_ARM = re.compile(r"(study|trial|exp|experiment|experimental|treatment)?(condition|arm|treatment)(id|name|group)?")
_RANGE = re.compile(r"[(\[] ?(?:(\d{1,4}) ?(?:-|–|to) ?|out of |/ ?)(\d{1,4})(?: stars| points)? ?[)\]]", re.I)
_DIRECTION = re.compile(
    r"\b(?:(?P<less>lower|low|less|fewer|smaller|shorter)|higher|high|more|larger|greater|bigger|longer)"
    r"(?: (?:values?|scores?|numbers?))?(?: (?:is|are|means?|the))? (?:(?P<good>better|best|good)|worse|worst|bad)\b"
)


def mentions(header: str, words: Set[str]) -> bool:
    return not words.isdisjoint(words_of(header))


def says_lower_is_better(header: str) -> bool | None:
    """Return what a text such as "Score (lower is better)" says of the direction, or None if it is silent."""
    text = phrase(header)
    said = {bool(match["less"]) == bool(match["good"]) for match in _DIRECTION.finditer(text)}
    return said.pop() if len(said) == 1 and "not" not in text.split() else None


def is_score(header: str) -> bool:
    """Say whether a header plainly names a score, of which more is better. "Error score" does not."""
    words = {word for word in words_of(header) if not word.isdigit()}
    low, high = _ends(header)
    points_down = low > high or re.search("[↓⬇▼]", header)  # as "Rating (5-1)" and "Score ↓" do
    return bool(words & _SCORES) and words <= _SCORES | _NEUTRAL and not unit_of(header) and not points_down


def _ends(header: str) -> tuple[int, int]:
    match = _RANGE.search(header)
    return (int(match[1] or 0), int(match[2])) if match else (0, 0)


def tone(label: str) -> float:
    """Return how well a label such as "Very good" or B+ speaks of the work. One that we do not know is 0."""
    if re.fullmatch("[A-F][+-]?", label):
        return ord("C") - ord(label[0]) + 0.3 * (label.count("+") - label.count("-"))
    found = next((value for value, known in _TONES.items() if mentions(label, known)), 0)
    return -1 if found > 0 and mentions(label, {"not", "nicht", "no"}) else found


def is_amount(header: str) -> bool:
    """Say whether a header names a time, a cost or a count."""
    return mentions(header, _AMOUNTS) or bool(unit_of(header))


def is_time(header: str) -> bool:
    return mentions(header, _TIMES)


def names_a_result(header: str) -> bool:
    """Say whether a header names something that is measured of the work: how good it was, or a time, cost or count."""
    return (mentions(header, _SCORES | _OTHER_OUTCOMES) or is_amount(header)) and not is_background(header)


def is_background(header: str) -> bool:
    """Say whether a header is known to name something other than a result, such as Age or Pretest."""
    is_attribute = is_about_the_row(header) or is_id(header) or is_remarks(header)
    return is_attribute or (mentions(header, _NOT_A_RESULT) and not is_score(header))


def is_about_the_row(header: str) -> bool:
    return key(header) in _ATTRIBUTES


def is_date_or_order(header: str) -> bool:
    return mentions(header, _ORDERS)


def is_id(header: str) -> bool:
    return bool(re.search(r"\b(id|uid|uuid|pid)$", phrase(header)))


def is_remarks(header: str) -> bool:
    return mentions(header, _REMARKS)


def unit_of(header: str) -> str | None:
    """Return the unit that a header ends in, as do "Time (s)" and total_minutes. A rate has none that we know."""
    words = words_of(_DIRECTION.sub("", phrase(header)))
    if "per" in words or "/" in header:
        return None
    if sign := re.search(r"(?:^|\s)[(\[]([sh$€£])[)\]]", header):  # with no space, "(s)" is a plural
        return _UNIT_SIGNS[sign[1]]
    if words[-1:] == ["s"] and is_time(header):
        return "seconds"
    for unit, spellings in _UNITS.items():
        if spellings & {*words[-1:], *(word for word in words if len(word) > 3)}:
            return unit
    return None


def range_of(header: str) -> tuple[int, int] | None:
    """Return the ends of the scale that a header such as "Rating (1-10)" or "Score (out of 20)" gives."""
    low, high = _ends(header)
    return (low, high) if low < high else None


def is_arm(header: str) -> bool:
    """Say whether a header is a trial's word for its arms, such as Condition."""
    return bool(_ARM.fullmatch(key(header)))


def names_groups(header: str) -> bool:
    """Say whether a header names groups that work together. Team does, and "Age group" does not."""
    return mentions(header, _GROUPS) and not mentions(header, _DEMOGRAPHICS)
