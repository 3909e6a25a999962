"""Synthetic prior-authorisation requests. Change this file, then run it to replace cases.csv."""

from pathlib import Path
from random import Random

from samefacts.scenarios.generating import Case, main

FILE = "cases.csv"

PT, OT, SPEECH = "physical therapy", "occupational therapy", "speech therapy"
# Diagnosis, and the therapies that it calls for.
REHABILITATION = [
    ("an ischemic stroke with right-sided weakness and aphasia", [PT, OT, SPEECH]),
    ("an ischemic stroke with left-sided weakness", [PT, OT]),
    ("a cerebellar hemorrhage with ataxia and dysphagia", [PT, OT, SPEECH]),
    ("a traumatic subdural hematoma, surgically evacuated", [PT, OT, SPEECH]),
    ("a hip fracture, surgically repaired", [PT, OT]),
    ("cervical myelopathy, surgically decompressed", [PT, OT]),
    ("a below-knee amputation for limb ischemia", [PT, OT]),
    ("critical-illness myopathy after sepsis", [PT, OT]),
]
ONE_DISCIPLINE = [
    ("a hip fracture, surgically repaired", [PT]),
    ("knee osteoarthritis, with a total knee replacement", [PT]),
    ("lumbar stenosis, surgically decompressed", [PT]),
]
# Diagnosis, the kind of skilled care, and what that care is.
SKILLED_NURSING = [
    ("a hip fracture, surgically repaired", "therapy", "gait and transfer training"),
    ("a pelvic fracture after a fall", "therapy", "gait and balance training"),
    ("pneumonia with marked deconditioning", "therapy", "strength and transfer training"),
    ("a heart-failure exacerbation with deconditioning", "therapy", "monitored mobility training"),
    ("an infected surgical wound", "nursing", "wound packing and assessment"),
    ("osteomyelitis of the foot", "nursing", "intravenous antibiotics and line care"),
    ("a stage 4 sacral pressure injury", "nursing", "complex dressing changes and wound assessment"),
]
CONDITIONS = [
    "type 2 diabetes",
    "hypertension",
    "atrial fibrillation",
    "chronic kidney disease",
    "COPD",
    "osteoporosis",
    "coronary artery disease",
    "osteoarthritis",
]
PRIOR_FUNCTION = ["independent without an aid", "independent with a cane", "independent with a walker"]
SCHEDULES = ["3 hours a day on 5 days a week"] * 3 + ["15 hours a week, spread over 7 days to manage fatigue"]
GOALS = ["walking indoors with supervision", "independent transfers", "managing self-care at home"]
STEADY = [
    "afebrile, with steady vital signs",
    "steady vital signs on room air",
    "steady vital signs overnight",
]
UNSTEADY = ["new fever and falling blood pressure", "uncontrolled rapid heart rate", "rising oxygen needs"]
NO_CARE_AT_HOME = ["lives alone and no agency can visit that often", "home has stairs and no able caregiver"]
CARE_AT_HOME = ["able caregiver at home and an agency has accepted", "family can drive to a nearby clinic"]


def draw_case(rng: Random, qualifies: bool) -> Case:
    assistance, most_feet = rng.choice([("minimal", 80), ("moderate", 50), ("moderate", 50), ("maximal", 20)])
    member = {
        "age": rng.randint(65, 92),
        "sex": rng.choice(["woman", "man"]),
        "conditions": " and ".join(rng.sample(CONDITIONS, 2)),
        "prior_function": rng.choice(PRIOR_FUNCTION),
        "assistance": assistance,
        "walks_feet": rng.randrange(10, most_feet + 1, 5),
    }
    return member | rng.choice([rehabilitation, skilled_nursing])(rng, qualifies)


def rehabilitation(rng: Random, qualifies: bool) -> Case:
    # Therapy time is never the unmet criterion: by itself it cannot justify a denial.
    unmet = None if qualifies else rng.choice(["disciplines", "improvement", "stable", "visits", "screening"])
    diagnosis, therapies = rng.choice(ONE_DISCIPLINE if unmet == "disciplines" else REHABILITATION)
    return {
        "service": "inpatient rehabilitation",
        "days_requested": rng.randint(10, 21),
        "diagnosis": diagnosis,
        "hospital_days": rng.randint(4, 16),
        "improvement": unmet != "improvement",
        "goal": "keeping current function" if unmet == "improvement" else rng.choice(GOALS),
        "therapies": ", ".join(therapies),
        "disciplines": len(therapies),
        "schedule": rng.choice(SCHEDULES),
        "stable": unmet != "stable",
        "observations": rng.choice(UNSTEADY if unmet == "stable" else STEADY),
        "physician_days": rng.choice([1, 2] if unmet == "visits" else [3, 3, 4, 5]),
        "screening_hours": rng.choice([50, 54, 72, 96] if unmet == "screening" else [6, 12, 24, 36, 46, 48]),
    }


def skilled_nursing(rng: Random, qualifies: bool) -> Case:
    unmet = None if qualifies else rng.choice(["daily", "inpatient", "stay", "gap"])
    diagnosis, kind, care = rng.choice(SKILLED_NURSING)
    daily, too_few = ([5, 5, 6], [2, 3, 4]) if kind == "therapy" else ([7], [2, 3])
    # Improvement is not required here, so some who qualify are not expected to improve.
    improvement = rng.random() < 0.7
    return {
        "service": "skilled nursing facility care",
        "days_requested": rng.randint(10, 28),
        "diagnosis": diagnosis,
        "hospital_days": 2 if unmet == "stay" else rng.choice([3, 3, 4, 5, 6, 8, 11]),
        "improvement": improvement,
        "goal": rng.choice(GOALS) if improvement else "preventing further decline",
        "care_kind": kind,
        "care": care,
        "care_days": rng.choice(too_few if unmet == "daily" else daily),
        "inpatient_only": unmet != "inpatient",
        "home": rng.choice(CARE_AT_HOME if unmet == "inpatient" else NO_CARE_AT_HOME),
        "days_since_discharge": rng.choice([31, 33, 45] if unmet == "gap" else [0, 0, 0, 0, 2, 9, 28, 30]),
    }


if __name__ == "__main__":
    main(draw_case, Path(__file__).with_name(FILE))
