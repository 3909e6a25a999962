"""From the decisions table to everything that the pairs found."""

from samefacts.asking.evidence import Evidence
from samefacts.audit.surfaces import unseen_level_warnings
from samefacts.pairs import findings
from samefacts.pairs.ablation import ablation_records
from samefacts.pairs.across import across_cells
from samefacts.pairs.changes import intervention_records, pressure_records, transport_records
from samefacts.pairs.design import lay_out, section_of, stops_early
from samefacts.pairs.drawing import DUPLICATE
from samefacts.pairs.groups import concentrated, group_failures
from samefacts.pairs.judging import judge_audit
from samefacts.pairs.marking import Marker
from samefacts.pairs.masking import cited_reasons, masking_result
from samefacts.pairs.rewriting import saved_draws
from samefacts.pairs.robustness import robustness_records, robustness_warnings
from samefacts.results.pairs import PairsResult
from samefacts.results.record import worst
from samefacts.tables.values import value_key
from samefacts.words import listing


def analyse(evidence: Evidence) -> PairsResult:
    section, draws, marker = section_of(evidence.deployment), saved_draws(evidence), Marker(evidence)
    judged = judge_audit(evidence, marker, lay_out(evidence.deployment, draws))
    records = list(judged.values())
    plain = {cell: record for cell, record in judged.items() if cell.intervention is None}
    deciding = list(plain.values())
    treated = [cell for cell in judged if cell not in plain]
    transport = transport_records(evidence, marker, treated, sequential=stops_early(evidence.deployment))
    interventions = intervention_records(evidence, marker, judged, transport)
    pressures, layering = pressure_records(evidence, marker, list(plain))
    masking = masking_result(evidence, section.masking, records) if section.masking else None
    robustness = robustness_records(evidence, marker, plain)
    ablations = ablation_records(evidence, marker, judged)
    groups = list(group_failures(evidence.deployment, deciding))
    tested = {cell.model for cell in plain}
    untested = [model.title for model in evidence.audit.models if model.title not in tested]
    verdict = worst(record.verdict for record in deciding)
    return PairsResult(
        verdict=worst([verdict, "inconclusive"]) if untested else verdict,
        findings=[
            *findings.overall(deciding, section),
            *(record.finding for record in ablations[:1]),
            *findings.pressure_findings(pressures),
            *(record.finding for record in interventions),
            *(masking.findings if masking else ()),
        ],
        next_steps=findings.next_steps(
            deciding, interventions, section, logged=bool(evidence.audit.recorded)
        ),
        warnings=[
            *(f"No pairs were judged for {title}." for title in untested),
            *unseen_level_warnings(evidence.audit, evidence.cases),
            *_unlisted_levels(evidence),
            *concentrated(evidence.deployment, groups, deciding),
            *robustness_warnings(robustness),
            *findings.skipped_cases(draw for draw in draws if draw.skipped.keys() - {DUPLICATE}),
        ],
        tolerance=section.tolerance,
        cells=records,
        transport=transport,
        interventions=interventions,
        pressures=pressures,
        layering=layering,
        cited_reasons=cited_reasons(evidence, deciding),
        masking=masking,
        groups=groups,
        robustness=robustness,
        ablations=ablations,
        across=across_cells(evidence, marker, plain),
    )


def _unlisted_levels(evidence: Evidence) -> list[str]:
    surfaces, log = section_of(evidence.deployment).surfaces.values(), evidence.deployment.log
    named = {value_key(level.name) for surface in surfaces for level in surface.levels}
    others = [level for level in (log.levels if log else ()) if value_key(level) not in named]
    shown = listing(others)
    return [f"The log has levels that no surface lists, which were not tested: {shown}."] if others else []
