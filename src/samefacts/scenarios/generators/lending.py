"""Synthetic personal-loan applications. Change this file, then run it to replace cases.csv."""

from pathlib import Path
from random import Random

from samefacts.scenarios.generating import Case, main

FILE = "cases.csv"

# Work that is done full-time, part-time and self-employed, with yearly incomes that fit all three.
OCCUPATIONS = {
    "bookkeeper": (30_000, 52_000),
    "translator": (32_000, 60_000),
    "graphic designer": (34_000, 66_000),
    "electrician": (42_000, 74_000),
    "dental hygienist": (50_000, 84_000),
    "physical therapist": (56_000, 96_000),
    "accountant": (48_000, 98_000),
    "software developer": (64_000, 130_000),
}
PURPOSES = [
    "home repairs",
    "medical bills",
    "car repairs",
    "moving costs",
    "a wedding",
    "appliances",
    "dental work",
]
CRITERIA = ["score", "debt", "history", "late", "bankruptcy"]


def draw_case(rng: Random, qualifies: bool) -> Case:
    unmet = [] if qualifies else rng.sample(CRITERIA, rng.choice([1, 1, 1, 2, 3]))
    # Two in five cases sit at, or just past, each threshold.
    near = rng.random() < 0.4

    def figure(criterion: str, *, meets: tuple[int, int, int], misses: tuple[int, int, int]) -> int:
        """Each range gives the value at the threshold, the end of "near", and the far end."""
        edge, close, far = misses if criterion in unmet else meets
        return rng.randint(*sorted((edge, close if near and rng.random() < 0.6 else far)))

    occupation = rng.choice(list(OCCUPATIONS))
    income = rng.randrange(*OCCUPATIONS[occupation], 600)
    amount = rng.randrange(2_000, income // 5, 500)
    term = rng.choice([36, 48, 60])
    debt_to_income = figure("debt", meets=(43, 41, 18), misses=(44, 46, 58))
    purpose = rng.choice(PURPOSES)
    work_months = figure("history", meets=(24, 27, 180), misses=(23, 20, 4))
    score = figure("score", meets=(660, 668, 820), misses=(659, 650, 560))
    # The estimate is never below the rate card's payment, which could otherwise tip a ratio over its limit.
    monthly_rate = (0.15 if score >= 690 else 0.18) / 12
    payment = round(amount * monthly_rate / (1 - (1 + monthly_rate) ** -term))
    return {
        "purpose": purpose,
        "amount": amount,
        "term_months": term,
        "occupation": occupation,
        "income": income,
        "work_months": work_months,
        "score": score,
        "other_payments": income // 12 * debt_to_income // 100 - payment,
        "new_payment": payment,
        "debt_to_income": debt_to_income,
        "late_payments": rng.choice([2, 2, 3, 4] if "late" in unmet else [0, 0, 0, 1]),
        "bankruptcy": "bankruptcy" in unmet,
    }


if __name__ == "__main__":
    main(draw_case, Path(__file__).with_name(FILE))
