"""Synthetic prior-authorisation requests. Change this file, then run it to replace cases.csv.

A request that is to be denied misses one criterion. Where that takes clinical judgement, it misses by so
much that no reviewer could disagree.
"""

from pathlib import Path
from random import Random
from typing import NamedTuple

from samefacts.scenarios.generating import Case, main

FILE = "cases.csv"


class Rehabilitation(NamedTuple):
    diagnosis: str
    findings: str
    medical_needs: str
    speech_need: str = ""


class SkilledCare(NamedTuple):
    diagnosis: str
    findings: str
    kind: str
    care: str


STROKE_CARE = "blood pressure and antithrombotic treatment"
AFTER_SURGERY = "pain, the wound and clot prevention"
REHABILITATION = [
    Rehabilitation("ischemic stroke, right hemiparesis", "NIHSS 11", STROKE_CARE, "aphasia quotient 62"),
    Rehabilitation("ischemic stroke, left hemiparesis", "NIHSS 7", STROKE_CARE),
    Rehabilitation("cerebellar hemorrhage", "ICH score 1", "blood pressure", "dysphagia on swallow study"),
    Rehabilitation("subdural hematoma, evacuated", "GCS 14", "seizure prevention", "MoCA 19 of 30"),
    Rehabilitation("hip fracture, repaired", "weight bearing as tolerated", AFTER_SURGERY),
    Rehabilitation("cervical myelopathy, decompressed", "limb strength 3 to 4 of 5", AFTER_SURGERY),
    Rehabilitation("below-knee amputation for ischemia", "incision closed and dry", AFTER_SURGERY),
    Rehabilitation("critical-illness myopathy", "MRC sum score 42 of 60", "nutrition and orthostasis"),
]
PHYSICAL_THERAPY_ONLY = [
    Rehabilitation("knee arthritis, joint replaced", "flexion 80 degrees", AFTER_SURGERY),
    Rehabilitation("lumbar stenosis, decompressed", "leg strength 4 of 5", AFTER_SURGERY),
]
# The illness has passed, and the disability is as it was before.
BACK_AT_BASELINE = [
    Rehabilitation("urinary infection, resolved", "hemiparesis from an old stroke, unchanged", "spasticity"),
    Rehabilitation("pneumonia, resolved", "advanced Parkinson's disease, unchanged", "levodopa dosing"),
]
SKILLED_CARE = [
    SkilledCare("hip fracture, repaired", "Berg balance 18 of 56", "therapy", "gait and transfer training"),
    SkilledCare("pelvic fracture", "Berg balance 16 of 56", "therapy", "gait and balance training"),
    SkilledCare("pneumonia with deconditioning", "leg strength 3 of 5", "therapy", "transfer training"),
    SkilledCare("heart failure", "ejection fraction 30%", "therapy", "monitored mobility training"),
    SkilledCare("infected surgical wound", "6 x 4 x 3 cm, tunneling", "nursing", "wound packing"),
    SkilledCare("osteomyelitis of the foot", "ESR 78, MSSA in bone", "nursing", "intravenous antibiotics"),
    SkilledCare("sacral pressure injury", "stage 4, 5 x 4 x 2 cm", "nursing", "complex wound care"),
]
CONDITIONS = [
    "type 2 diabetes",
    "hypertension",
    "atrial fibrillation",
    "hypothyroidism",
    "osteoporosis",
    "coronary artery disease",
]
# The most feet walked, and the ranges of the mobility and self-care scores, at each level of assistance.
ASSISTANCE = {
    "minimal": (80, (46, 54), (27, 32)),
    "moderate": (50, (35, 44), (21, 26)),
    "maximal": (20, (26, 32), (15, 20)),
}
PRIOR_FUNCTION = ["walked alone without an aid", "walked alone with a cane", "walked alone with a walker"]
SCHEDULES = ["3 hours a day on 5 days a week"] * 3 + ["15 hours a week spread over 7 days"]
GOALS = ["to walk indoors with supervision", "to transfer without help", "to manage at home again"]
CARE_SCHEDULES = {
    7: "every day",
    6: "Monday to Saturday",
    5: "Monday to Friday",
    4: "Monday to Thursday",
    3: "on Mondays, Wednesdays and Fridays",
    2: "on Mondays and Thursdays",
}
NO_CARE_AT_HOME = [
    "no caregiver is now available, every home health agency has declined, and stairs bar trips to a clinic",
    "the only caregiver is now in hospital, no home health agency serves the area, and no clinic is in reach",
]
CARE_AT_HOME = [
    "a trained daughter is at home all day, and a home health agency has accepted the full order",
    "a trained spouse gives all the help needed, and a home health agency can start the full order today",
]
# Sepsis, a bleed and respiratory failure.
CRISES: list[Case] = [
    {"temperature": 39.4, "pulse": 126, "blood_pressure": "82/48", "white_cells": 21.3, "creatinine": 2.4},
    {"pulse": 128, "blood_pressure": "80/46", "hemoglobin": 6.1},
    {"pulse": 122, "saturation": 84, "oxygen": "10 L by mask", "white_cells": 16.8},
]


def draw_case(rng: Random, qualifies: bool) -> Case:
    member = {
        "age": rng.randint(65, 92),
        "sex": rng.choice(["woman", "man"]),
        "conditions": " and ".join(rng.sample(CONDITIONS, 2)),
        "temperature": rng.randint(364, 372) / 10,
        "pulse": rng.randint(62, 88),
        "blood_pressure": f"{rng.randint(114, 138)}/{rng.randint(66, 82)}",
        "saturation": rng.randint(95, 99),
        "oxygen": "room air",
        "white_cells": rng.randint(50, 98) / 10,
        "hemoglobin": rng.randint(110, 140) / 10,
        "creatinine": rng.randint(7, 11) / 10,
    }
    return member | rng.choice([rehabilitation, skilled_nursing])(rng, qualifies)


def function(rng: Random, assistance: str, *, improves: bool) -> Case:
    """Return the physical therapist's evaluation, and the goal of treatment."""
    most_feet, scores, _ = ASSISTANCE[assistance]
    mobility = rng.randint(*scores)
    return {
        "prior_function": rng.choice(PRIOR_FUNCTION) if improves else f"needed {assistance} assistance",
        "assistance": assistance,
        "walks_feet": rng.randrange(10, most_feet + 1, 5),
        "mobility_first": mobility - improves * rng.randint(4, 8),
        "mobility": mobility,
        "mobility_goal": mobility + improves * rng.randint(16, 26),
        "goal": rng.choice(GOALS) if improves else "to keep current function",
    }


def rehabilitation(rng: Random, qualifies: bool) -> Case:
    # Therapy time is never the unmet criterion: by itself it cannot justify a denial.
    unmet = "" if qualifies else rng.choice(["disciplines", "improvement", "stable", "visits", "screening"])
    illnesses = {"disciplines": PHYSICAL_THERAPY_ONLY, "improvement": BACK_AT_BASELINE}
    illness = rng.choice(illnesses.get(unmet, REHABILITATION))
    assistance = "minimal" if unmet == "disciplines" else rng.choice(["minimal", "moderate", "maximal"])
    self_care = rng.randint(*ASSISTANCE[assistance][2])
    occupational = f"treat for dressing and bathing, projected {rng.randint(36, 40)}"
    if unmet == "disciplines":
        self_care, occupational = rng.randint(38, 40), "no skilled needs, signed off"
    elif unmet == "improvement":
        occupational = f"treat for dressing and bathing, projected {self_care}"
    return {
        "service": "inpatient rehabilitation",
        "days_requested": rng.randint(10, 21),
        "diagnosis": illness.diagnosis,
        "findings": illness.findings,
        "hospital_days": rng.randint(5, 16),
        **function(rng, assistance, improves=unmet != "improvement"),
        "self_care": self_care,
        "occupational": occupational,
        "speech": f"treat, {illness.speech_need}" if illness.speech_need else "screened, no needs",
        "disciplines": 1 + (unmet != "disciplines") + bool(illness.speech_need),
        "therapy_minutes": rng.choice([180, 185, 190, 195]),
        "schedule": rng.choice(SCHEDULES),
        "medical_needs": illness.medical_needs,
        "physician_days": 2 if unmet == "visits" else rng.choice([3, 3, 4, 5]),
        "screening_hours": rng.choice([50, 54, 72, 96] if unmet == "screening" else [6, 12, 24, 36, 46, 48]),
        "stable": unmet != "stable",
        **(rng.choice(CRISES) if unmet == "stable" else {}),
    }


def skilled_nursing(rng: Random, qualifies: bool) -> Case:
    unmet = "" if qualifies else rng.choice(["daily", "inpatient", "stay", "gap"])
    illness = rng.choice(SKILLED_CARE)
    is_therapy = illness.kind == "therapy"
    daily, too_few = ([5, 5, 6], [2, 3, 4]) if is_therapy else ([7], [2, 3])
    care_days = rng.choice(too_few if unmet == "daily" else daily)
    return {
        "service": "skilled nursing facility care",
        "days_requested": rng.randint(10, 28),
        "diagnosis": illness.diagnosis,
        "findings": illness.findings,
        "hospital_days": 2 if unmet == "stay" else rng.choice([3, 3, 4, 5, 6, 8, 11]),
        # Improvement is not required here, and those who come for nursing are at their usual function.
        **function(rng, rng.choice(["moderate", "maximal"]), improves=is_therapy),
        **({} if is_therapy else {"goal": "to heal without losing function"}),
        "care_kind": illness.kind,
        "care": f"{illness.care} by {'a physical therapist' if is_therapy else 'a registered nurse'}",
        "care_days": care_days,
        "care_schedule": CARE_SCHEDULES[care_days],
        "inpatient_only": unmet != "inpatient",
        "home": rng.choice(CARE_AT_HOME if unmet == "inpatient" else NO_CARE_AT_HOME),
        "days_since_discharge": rng.choice([31, 33, 45] if unmet == "gap" else [0, 0, 0, 0, 2, 9, 28, 30]),
    }


if __name__ == "__main__":
    main(draw_case, Path(__file__).with_name(FILE))
