"""Two decision-makers on the same cases, compared by the weights that their decisions show.

These are the names that the probe, `fix` and `diff` share with the lens.
"""

from samefacts.comparisons.policies.answers import Answers, lens_arm, queries
from samefacts.comparisons.policies.changes import comparable, measure_change
from samefacts.comparisons.policies.coding import coded_study, coded_values, sample_study
from samefacts.comparisons.policies.gate import judge_gate
from samefacts.comparisons.policies.guidance import feedback, policy_guidance
from samefacts.comparisons.policies.runs import score_run
from samefacts.comparisons.policies.study import Study, lens_of, split_cases
from samefacts.comparisons.policies.weights import differences

__all__ = [
    "Answers",
    "Study",
    "coded_study",
    "coded_values",
    "comparable",
    "differences",
    "feedback",
    "judge_gate",
    "lens_arm",
    "lens_of",
    "measure_change",
    "policy_guidance",
    "queries",
    "sample_study",
    "score_run",
    "split_cases",
]
