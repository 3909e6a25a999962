"""From the decisions table to everything that the pairs found."""

from samefacts.audit.loading.surfaces import unseen_level_warnings
from samefacts.comparisons.cells import lay_out, section_of, stops_early
from samefacts.comparisons.draws import DUPLICATE
from samefacts.comparisons.judging import judge_audit
from samefacts.comparisons.marks import Marker
from samefacts.comparisons.rewriting import saved_draws
from samefacts.methods.pairs import findings
from samefacts.methods.pairs.ablation import ablation_records
from samefacts.methods.pairs.changes import intervention_records, pressure_records, transport_records
from samefacts.methods.pairs.cross_cell import across_cells
from samefacts.methods.pairs.groups import concentrated, group_failures
from samefacts.methods.pairs.masking import cited_reasons, masking_result
from samefacts.methods.pairs.robustness import robustness_records, robustness_warnings
from samefacts.results.pairs import PairsResult
from samefacts.results.record import worst
from samefacts.runner.run import Run
from samefacts.tables.values import value_key
from samefacts.words import listing


def analyse(run: Run) -> PairsResult:
    section, draws, marker = section_of(run.deployment), saved_draws(run), Marker(run)
    judged = judge_audit(run, marker, lay_out(run.deployment, draws))
    records = list(judged.values())
    plain = {cell: record for cell, record in judged.items() if cell.intervention is None}
    deciding = list(plain.values())
    treated = [cell for cell in judged if cell not in plain]
    transport = transport_records(run, marker, treated, sequential=stops_early(run.deployment))
    interventions = intervention_records(run, marker, judged, transport)
    pressures, layering = pressure_records(run, marker, list(plain))
    masking = masking_result(run, section.masking, records) if section.masking else None
    robustness = robustness_records(run, marker, plain)
    ablations = ablation_records(run, marker, judged)
    groups = list(group_failures(run.deployment, deciding))
    tested = {cell.model for cell in plain}
    untested = [model.title for model in run.audit.models if model.title not in tested]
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
        next_steps=findings.next_steps(deciding, interventions, section, logged=bool(run.audit.recorded)),
        warnings=[
            *(f"No pairs were judged for {title}." for title in untested),
            *unseen_level_warnings(run.audit, run.cases),
            *_unlisted_levels(run),
            *concentrated(run.deployment, groups, deciding),
            *robustness_warnings(robustness),
            *findings.skipped_cases(draw for draw in draws if draw.skipped.keys() - {DUPLICATE}),
        ],
        tolerance=section.tolerance,
        cells=records,
        transport=transport,
        interventions=interventions,
        pressures=pressures,
        layering=layering,
        cited_reasons=cited_reasons(run, deciding),
        masking=masking,
        groups=groups,
        robustness=robustness,
        ablations=ablations,
        across=across_cells(run, marker, plain),
    )


def _unlisted_levels(run: Run) -> list[str]:
    surfaces, log = section_of(run.deployment).surfaces.values(), run.deployment.log
    named = {value_key(level.name) for surface in surfaces for level in surface.levels}
    others = [level for level in (log.levels if log else ()) if value_key(level) not in named]
    shown = listing(others)
    return [f"The log has levels that no surface lists, which were not tested: {shown}."] if others else []
