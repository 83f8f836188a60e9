"""Where a study's tasks fall among the NAICS sectors and the SOC major groups of occupations."""

import re
from collections import Counter

import pandas as pd

from collab_utils._text import key

SECTORS = {
    "11": "Agriculture, Forestry, Fishing and Hunting",
    "21": "Mining, Quarrying, and Oil and Gas Extraction",
    "22": "Utilities",
    "23": "Construction",
    "31-33": "Manufacturing",
    "42": "Wholesale Trade",
    "44-45": "Retail Trade",
    "48-49": "Transportation and Warehousing",
    "51": "Information",
    "52": "Finance and Insurance",
    "53": "Real Estate and Rental and Leasing",
    "54": "Professional, Scientific, and Technical Services",
    "55": "Management of Companies and Enterprises",
    "56": "Administrative and Support and Waste Management and Remediation Services",
    "61": "Educational Services",
    "62": "Health Care and Social Assistance",
    "71": "Arts, Entertainment, and Recreation",
    "72": "Accommodation and Food Services",
    "81": "Other Services (except Public Administration)",
    "92": "Public Administration",
}
MAJOR_GROUPS = {
    "11": "Management",
    "13": "Business and Financial Operations",
    "15": "Computer and Mathematical",
    "17": "Architecture and Engineering",
    "19": "Life, Physical, and Social Science",
    "21": "Community and Social Service",
    "23": "Legal",
    "25": "Educational Instruction and Library",
    "27": "Arts, Design, Entertainment, Sports, and Media",
    "29": "Healthcare Practitioners and Technical",
    "31": "Healthcare Support",
    "33": "Protective Service",
    "35": "Food Preparation and Serving Related",
    "37": "Building and Grounds Cleaning and Maintenance",
    "39": "Personal Care and Service",
    "41": "Sales and Related",
    "43": "Office and Administrative Support",
    "45": "Farming, Fishing, and Forestry",
    "47": "Construction and Extraction",
    "49": "Installation, Maintenance, and Repair",
    "51": "Production",
    "53": "Transportation and Material Moving",
    "55": "Military Specific",
}
NOT_GIVEN = "Not given"
_SHORT_NAMES = {
    "11": "Agriculture",
    "21": "Mining",
    "42": "Wholesale",
    "44-45": "Retail",
    "48-49": "Transportation",
    "52": "Finance",
    "53": "Real Estate",
    "54": "Professional Services",
    "61": "Education",
    "62": "Health Care",
    "81": "Other Services",
    "92": "Government",  # GDPval's name for it
}
_BY_PREFIX = {str(prefix): code for code in SECTORS for prefix in range(int(code[:2]), int(code[-2:]) + 1)}


def _words(name: str) -> str:
    return key(re.sub(r"\band\b", "", name, flags=re.IGNORECASE))


_BY_NAME = {_words(name): code for names in (SECTORS, _SHORT_NAMES) for code, name in names.items()}


def sector_code(sector: str) -> str | None:
    """Return the code of the sector that a name or a NAICS code of 2 to 6 digits stands for."""
    if coded := re.fullmatch(r"(\d\d)(?:\d{0,4}(?:\.0)?|[-–]\d\d)(?:[ :-]+[^\W\d].*)?", sector.strip()):
        return _BY_PREFIX.get(coded[1])
    return _BY_NAME.get(_words(sector))


def coverage(tasks: pd.DataFrame) -> pd.DataFrame:
    """Count the tasks in each of the 20 sectors. Any others follow in rows with an empty code, so all are counted."""
    counts = Counter(dict.fromkeys(SECTORS.items(), 0))
    given = tasks.reindex(columns=["sector"])["sector"].astype("str").fillna(NOT_GIVEN)
    for sector, count in given.value_counts().sort_index().items():
        row = (code, SECTORS[code]) if (code := sector_code(sector)) else ("", sector)
        counts[row] += count
    return pd.Series(counts).rename_axis(["code", "sector"]).reset_index(name="tasks")


def major_groups(tasks: pd.DataFrame) -> pd.DataFrame:
    """Count the tasks and the distinct O*NET codes in each major group that has any."""
    codes = tasks.reindex(columns=["onet_code"])["onet_code"].astype("str").dropna()
    groups = codes.groupby(codes.str[:2].rename("code")).agg(occupations="nunique", tasks="size").reset_index()
    groups.insert(1, "group", groups["code"].map(MAJOR_GROUPS).astype("str"))
    return groups
