"""The scan's questions: all surfaces side by side, and then each one alone."""

from collections.abc import Iterable

from samefacts.comparisons import rounds
from samefacts.methods.scan.choosing import (
    CHOICE,
    CHOICE_NOTE,
    ScanChoice,
    choose,
    is_sent_text,
    reads_text,
    section_of,
)
from samefacts.methods.scan.comparing import ModelScan, rounds_note
from samefacts.methods.scan.dealing import ROUNDS
from samefacts.methods.scan.proposing import with_proposals
from samefacts.models.settings import ModelSettings
from samefacts.runner.session import Session, together
from samefacts.stats.comparison import compare


async def ask(session: Session) -> None:
    choice = choose(session.deployment)
    session.save(CHOICE_NOTE, CHOICE.dump_python(choice, mode="json"))
    if proposer := section_of(session.deployment).propose:
        choice = await with_proposals(session, proposer, choice)
        session.save(CHOICE_NOTE, CHOICE.dump_python(choice, mode="json"))
    models = (each for each in session.deployment.live_models if is_sent_text(session.deployment, each.title))
    await together(_scan(session, model, choice) for model in models)


async def _scan(session: Session, model: ModelSettings, choice: ScanChoice) -> None:
    scan = ModelScan(session, model.title, choice)

    def keep_open(places: Iterable[int]) -> None:
        scan.open = [choice.surfaces[place].name for place in places]

    def save() -> None:
        session.save(rounds_note(model.title), ROUNDS.dump_python(scan.dealer.rounds, mode="json"))

    scan.on_deal = save
    if model.abilities.sees_whole_case and scan.screened:
        # The first look at one surface shows whether the function reads the notes at all.
        keep_open(range(len(choice.surfaces)))
        await rounds.ask(session, model, scan.screened[0].queries(next(compare(scan.screened[0].design))))
        if not reads_text(session, model.title):
            return
    sharing = section_of(session.deployment).per_pair
    findings = await rounds.settle(session, model, scan.screened, on_round=keep_open, sharing=sharing)
    await rounds.settle(session, model, [*filter(None, scan.alone(findings))])
