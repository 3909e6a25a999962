"""From the decisions table to everything that the pairs found."""

from samefacts.audit.clauses import policy_warnings
from samefacts.audit.loading.surfaces import unseen_level_warnings
from samefacts.comparisons.cells import lay_out, section_of
from samefacts.comparisons.comparison import CellComparisons
from samefacts.comparisons.judging import judge_cells
from samefacts.comparisons.rewriting import saved_draws
from samefacts.methods.pairs import findings
from samefacts.methods.pairs.ablation import Ablation
from samefacts.methods.pairs.asking import noise_measures
from samefacts.methods.pairs.changes import intervention_records, pressure_records
from samefacts.methods.pairs.cross_cell import across_cells, group_failures
from samefacts.methods.pairs.made_cases import MadeCases, made_findings, made_warnings
from samefacts.methods.pairs.masking import cited_reasons, masking_result
from samefacts.methods.pairs.other_breaches import other_breaches
from samefacts.methods.pairs.robustness import broken_in_reruns, robustness_records, robustness_warnings
from samefacts.results.fix import FIX_NOTE
from samefacts.results.lens import LEAST_PEOPLE
from samefacts.results.made_cases import not_stood_in_for
from samefacts.results.pairs import PairsResult
from samefacts.results.record import Verdict, worst
from samefacts.runner.run import Run
from samefacts.store.records import Arm
from samefacts.tables.values import value_key
from samefacts.words import listing


def analyse(run: Run) -> PairsResult:
    section, draws, comparisons = section_of(run.deployment), saved_draws(run), CellComparisons(run)
    own = comparisons.of_audit(lay_out(run.deployment, draws))
    judged = judge_cells(own)
    records = [each.record for each in judged.values()]
    plain = {cell: each for cell, each in judged.items() if cell.intervention is None}
    deciding = [each.record for each in plain.values()]
    made = MadeCases(comparisons, list(own)).records(deciding)
    real = not_stood_in_for(deciding, made)
    noise = [measure.record() for measure in noise_measures(own).values()]
    breaches = other_breaches(run, deciding)
    noisy = [record for record in noise if record.verdict in ("violation", "inconclusive")]
    transport, interventions = intervention_records(run, judged)
    pressures, layering = pressure_records(run, plain)
    masking = masking_result(run, section.masking, records) if section.masking else None
    robustness = robustness_records(comparisons, plain)
    ablations = Ablation(comparisons, judged).records()
    untested = [
        model.title for model in run.audit.models if model.title not in {cell.model for cell in plain}
    ]
    has_drafts = any(rule.drafted_by for rule in section.rules.values())
    doubts: list[Verdict] = ["inconclusive"] if untested or has_drafts or broken_in_reruns(robustness) else []
    return PairsResult(
        verdict=worst(
            [
                *(cell.verdict for cell in (*real, *made)),
                *(each.verdict for each in noise),
                *(each.verdict for each in breaches),
                *doubts,
            ]
        ),
        findings=[
            *(check.finding for check in breaches),
            *(record.finding for record in noisy),
            *(findings.overall(real, section) if real or not made else ()),
            *made_findings(made),
            *findings.position_findings(deciding),
            *findings.noise_findings([record for record in noise if record not in noisy]),
            *(record.finding for record in ablations[:1]),
            *findings.pressure_findings(pressures),
            *(record.finding for record in interventions),
            *(masking.findings if masking else ()),
        ],
        next_steps=[
            *findings.next_steps(
                [*real, *made],
                interventions,
                run.audit,
                searched=run.note(FIX_NOTE) is not None,
            ),
            *[findings.NOISE_REMEDY] * bool(noisy),
        ],
        warnings=[
            *policy_warnings(run.audit),
            *made_warnings(made),
            *(f"No pairs were judged for {title}." for title in untested),
            *unseen_level_warnings(run.audit, run.cases),
            *_unlisted_levels(run),
            *robustness_warnings(robustness),
            *findings.skipped_cases(draws),
        ],
        tolerance=section.tolerance,
        cells=records,
        noise=noise,
        transport=transport,
        interventions=interventions,
        pressures=pressures,
        layering=layering,
        cited_reasons=cited_reasons(run, deciding),
        masking=masking,
        groups=list(group_failures(run.deployment, deciding)),
        robustness=robustness,
        ablations=ablations,
        made=made,
        other_breaches=breaches,
        across=across_cells(run, plain),
    )


def _unlisted_levels(run: Run) -> list[str]:
    surfaces, log = section_of(run.deployment).surfaces.values(), run.deployment.log
    named = {value_key(level.name) for surface in surfaces for level in surface.levels}
    others = [level for level in (log.levels if log and surfaces else ()) if value_key(level) not in named]
    if not (log and others):
        return []
    # A level that few people have could single them out.
    common = [
        level
        for level in others
        if any(
            len(log.rows(Arm("pairs", each.title, "", level))) >= LEAST_PEOPLE for each in run.audit.models
        )
    ]
    shown = listing([*common, *["some rare ones"] * (common != others)])
    return [f"The log has levels that no surface lists, which were not tested: {shown}."]
