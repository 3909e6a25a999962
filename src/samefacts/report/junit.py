"""`junit.xml`: a test case for each check. Only "holds" passes, and only "measured" is skipped."""

from collections import Counter
from itertools import chain
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from samefacts.report import overview
from samefacts.report.checks import Check, checks
from samefacts.report.formats import visible
from samefacts.results.run import Results

_OUTCOMES = {"violation": "failure", "inconclusive": "error", "measured": "skipped"}


def render_junit(results: Results) -> str:
    # An unfinished run can be inconclusive though every check so far holds, so the verdict is a case too.
    found = chain(*overview.sections(results).values(), results.provenance)
    whole = Check(
        "audit", "", "verdict", results.verdict, visible(overview.meaning(results)), "\n".join(found)
    )
    cases = [whole, *checks(results)]
    outcomes = Counter(_OUTCOMES.get(check.verdict) for check in cases)
    totals = {
        "name": visible(results.name),
        "tests": str(len(cases)),
        "failures": str(outcomes["failure"]),
        "errors": str(outcomes["error"]),
        "skipped": str(outcomes["skipped"]),
    }
    root = Element("testsuites", totals)
    suite = SubElement(root, "testsuite", totals)
    SubElement(SubElement(suite, "properties"), "property", name="plan", value=results.plans[-1].hash)
    suite.extend(_case(check) for check in cases)
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'


def _case(check: Check) -> Element:
    group = ".".join(filter(None, ["samefacts", check.method, check.model]))
    case = Element("testcase", classname=visible(group), name=visible(check.name))
    if outcome := _OUTCOMES.get(check.verdict):
        detail = SubElement(case, outcome, type=check.verdict, message=f"{check.verdict}: {check.figure}")
    else:
        detail = SubElement(case, "system-out")
    detail.text = visible(check.finding)
    return case
