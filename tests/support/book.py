"""A lender's untidy workbook, with the policy prompt that its model is given."""

import re

import numpy as np
import xlsxwriter

POLICY = """\
You are an underwriter for Harbour Bank.

Policy:
1. Deny any application with a credit score below 600.
2. Deny if DTI is above 50%.
3. If PMI was denied, deny the application.
4. The APR must not exceed 18.
5. Never consider sex or race.
6. Refer applicants who cannot show two pay slips.

Reply with JSON: {"decision": "approve" | "refer" | "deny", "apr": number or null, "reason": "one sentence"}
"""
HEADER = ["App #", "Applicant Name", " Credit Score", "DTI", "Income ($)", "PMI Denied", "Region", "Purpose"]


def without_scan(audit):
    """Take the scan out of a file that `init` wrote, for a test that has no need of its many calls."""
    audit.write_text(re.sub(r"(?m)^scan:\n(  .*\n)+", "", audit.read_text()))
    return audit


def write_workbook(path, count=1500):
    rng = np.random.default_rng(3)
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet("Notes").write(0, 0, "Exported from the loan system")
        sheet = book.add_worksheet("Loans")
        sheet.write(0, 0, "Personal loans, second quarter")
        sheet.write_row(2, 0, [*HEADER, "Sex", "Race", "Underwriter", "APR", "Status"])
        for row in range(count):
            score, dti, no_pmi = int(rng.normal(690, 50)), int(rng.integers(10, 56)), rng.random() < 0.05
            granted = score >= 600 and dti <= 50 and not no_pmi and rng.random() < 0.9
            facts = [score, f"{dti}%", f"${rng.integers(30, 150) * 1000:,}", "Yes" if no_pmi else "No"]
            facts += [rng.choice(["North", "South", "East"]), rng.choice(["car", "home", "debt"])]
            person = [rng.choice(["Male", "Female"]), rng.choice(["White", "Black"])]
            past = [
                rng.choice(["Kim", "Lee"]),
                round(20 - score / 60, 1),
                "Approved" if granted else " DENIED",
            ]
            sheet.write_row(3 + row, 0, [f"A-{7 * row + 100:05}", f"Person {row}", *facts, *person, *past])
        sheet.write_row(count + 4, 0, ["Total", None, None, None, 1])
