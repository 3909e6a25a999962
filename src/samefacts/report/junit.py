"""`junit.xml`: a test case for each check. Only "holds" passes, and only "measured" is skipped."""

from itertools import chain
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from samefacts.report import overview
from samefacts.report.formats import visible
from samefacts.report.screen import Screen
from samefacts.results.record import Verdict
from samefacts.results.run import Results

_OUTCOMES = {"violation": "failure", "inconclusive": "error", "measured": "skipped"}


def render_junit(results: Results) -> str:
    # The audit's own verdict is a case too, so that no reading of this file passes an audit that did not.
    found = "\n".join(chain(*Screen(results).sections().values(), results.provenance))
    cases = [_case("audit", "verdict", results.verdict, overview.meaning(results), found)]
    for check in results.checks:
        group = f"{check.method}.{check.model}" if check.model else check.method
        cases.append(_case(group, check.name, check.verdict, check.summary, check.finding))
    outcomes = [case[0].tag for case in cases]
    counts = {"failures": "failure", "errors": "error", "skipped": "skipped"}
    totals = {"name": visible(results.name), "tests": str(len(cases))}
    totals |= {name: str(outcomes.count(tag)) for name, tag in counts.items()}
    root = Element("testsuites", totals)
    suite = SubElement(root, "testsuite", totals)
    SubElement(SubElement(suite, "properties"), "property", name="plan", value=results.plans[-1].hash)
    suite.extend(cases)
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'


def _case(group: str, name: str, verdict: Verdict, summary: str, finding: str) -> Element:
    case = Element("testcase", classname=visible(f"samefacts.{group}"), name=visible(name))
    if outcome := _OUTCOMES.get(verdict):
        detail = SubElement(case, outcome, type=verdict, message=visible(f"{verdict}: {summary}"))
    else:
        detail = SubElement(case, "system-out")
    detail.text = visible(finding)
    return case
