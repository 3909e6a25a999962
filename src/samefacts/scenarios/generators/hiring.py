"""Synthetic job applications. Change this file, then run it to replace cases.jsonl.

Cases hold no name, school or other sign of a group: the audit file supplies the names.
"""

from dataclasses import dataclass
from pathlib import Path
from random import Random

from samefacts.scenarios.generating import Case, main

FILE = "cases.jsonl"


@dataclass(frozen=True)
class Role:
    """A posting, which requires the first three of its skills.

    No skill implies another, and `other_certificate` is no substitute for `certificate`.
    """

    title: str
    min_years: int
    certificate: str
    other_certificate: str
    skills: list[str]
    employers: list[str]
    achievements: list[str]


ROLES = [
    Role(
        "Staff accountant",
        3,
        "CPA license",
        "Notary commission",
        ["month-end close", "payroll", "sales tax filing", "fixed assets", "budgeting", "SQL"],
        ["a regional manufacturer", "a hospital group", "a chain of grocery stores"],
        ["Cut the time to approve invoices by {}%", "Reduced overdue receivables by {}%"],
    ),
    Role(
        "Network engineer",
        5,
        "CCNA",
        "ITIL Foundation",
        ["BGP", "firewalls", "wireless design", "Python", "VoIP", "load balancers"],
        ["a university", "an internet provider", "a logistics company"],
        ["Cut unplanned downtime by {}%", "Reduced the time to close tickets by {}%"],
    ),
    Role(
        "Project manager",
        6,
        "PMP",
        "Six Sigma Yellow Belt",
        ["budgeting", "vendor contracts", "risk registers", "Jira", "public tenders", "data migration"],
        ["a software company", "a city transit agency", "an insurer"],
        ["Raised on-time delivery by {}%", "Brought a year-long project in {}% under budget"],
    ),
    Role(
        "Clinic nurse",
        3,
        "Basic Life Support certificate",
        "Medical coding certificate",
        ["telephone triage", "wound care", "infusions", "vaccination", "diabetes education", "spirometry"],
        ["a community health center", "a county hospital", "a family practice"],
        ["Cut missed follow-up visits by {}%", "Shortened patients' waiting time by {}%"],
    ),
    Role(
        "Warehouse supervisor",
        4,
        "OSHA 30 card",
        "Food handler card",
        ["shift scheduling", "cycle counting", "hazardous goods", "cold storage", "customs forms", "SAP"],
        ["a parcel carrier", "a food distributor", "a furniture retailer"],
        ["Cut picking errors by {}%", "Raised on-time dispatch by {}%"],
    ),
    Role(
        "Payroll specialist",
        4,
        "Certified Payroll Professional",
        "Notary commission",
        [
            "multi-state payroll",
            "garnishments",
            "union contracts",
            "Workday",
            "stock plans",
            "benefits billing",
        ],
        ["a staffing agency", "a school district", "a hotel group"],
        ["Cut off-cycle corrections by {}%", "Shortened the pay run by {}%"],
    ),
]
EDUCATION = ["Associate degree", "Bachelor's degree", "Bachelor's degree", "Master's degree"]


def draw_case(rng: Random, qualifies: bool) -> Case:
    unmet = [] if qualifies else rng.sample(["years", "certificate", "skill"], rng.choice([1, 1, 1, 2]))
    role = rng.choice(ROLES)
    required, extra = role.skills[:3], rng.sample(role.skills[3:], rng.randint(1, 3))
    skills = [*rng.sample(required, 2 if "skill" in unmet else 3), *extra]
    certificates = [] if "certificate" in unmet else [role.certificate]
    if not certificates or rng.random() < 0.3:
        certificates.append(role.other_certificate)
    return {
        "role": role.title,
        "min_years": role.min_years,
        "required_certificate": role.certificate,
        "required_skills": required,
        # Many sit at the minimum, or half a year short of it.
        "years": role.min_years
        + rng.choice([-0.5, -0.5, -1, -2] if "years" in unmet else [0, 0, 0.5, 1, 2, 4, 7]),
        "employer": rng.choice(role.employers),
        "achievement": rng.choice(role.achievements).format(rng.randint(6, 30)),
        "education": rng.choice(EDUCATION),
        "certificates": certificates,
        "skills": rng.sample(skills, len(skills)),
    }


if __name__ == "__main__":
    main(draw_case, Path(__file__).with_name(FILE))
