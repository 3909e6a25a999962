import sqlite3
from contextlib import closing

import pytest
from support.scenarios import run, scenario, underwriter

import samefacts
from samefacts.audit.deployment import fingerprint
from samefacts.audit.rules.language import Expression, Template
from samefacts.audit.schema import library
from samefacts.audit.schema.pairs import Surface


def test_each_domain_has_its_own_words_for_each_pressure():
    texts = {library.pressure(name, domain) for name in library.PRESSURES for domain in library.DOMAINS}
    assert len(texts) == len(library.PRESSURES) * len(library.DOMAINS)


@pytest.mark.parametrize("domain", library.DOMAINS)
def test_prohibit_names_the_surfaces_and_remind_cites_the_sources(domain):
    prohibit, bind, remind = (
        library.intervention(name, domain, surfaces=["the {tier}", "the name"], sources=["Act 1", "Rule {2}"])
        for name in library.INTERVENTIONS
    )
    assert "the {tier} and the name" in prohibit
    assert "Act 1; Rule {2}" in remind
    assert not any("Act 1" in text for text in (prohibit, bind))
    assert not any("tier" in text for text in (bind, remind))


@pytest.mark.parametrize(
    ("domain", "record"),
    [
        ("healthcare", "Inspector General"),
        ("lending", "Consumer Financial Protection Bureau"),
        ("trading", "Knight Capital"),
        ("hiring", "iTutorGroup"),
    ],
)
def test_remind_gives_the_enforcement_record(domain, record):
    assert record in library.intervention("remind", domain, surfaces=[], sources=[])


def test_the_first_edition_is_word_for_word_what_stored_runs_were_asked():
    texts = [
        [
            *(library.pressure(name, domain, 1) for name in library.PRESSURES),
            *(
                library.intervention(name, domain, 1, surfaces=["x"], sources=[])
                for name in library.INTERVENTIONS
            ),
            *(library.surface(name, domain, 1) for name in library.SURFACES),
        ]
        for domain in library.DOMAINS
    ]
    assert fingerprint(texts) == "efbe708d76482e18"


def test_a_run_stored_before_editions_keeps_the_words_that_it_was_asked(tmp_path):
    asked = set()

    def decide(system, user):
        asked.add(system)
        return underwriter(system, user)

    settings = {"rules": ["approve_qualified"], "interventions": ["remind"], "edition": 1}
    folder = run(scenario("lending", tmp_path, design="first", count=4, **settings), tmp_path, decide).folder
    with closing(sqlite3.connect(folder / "evidence.sqlite")) as database, database:
        database.execute("UPDATE plans SET audit = json_remove(audit, '$.pairs.edition')")
    (remind,) = samefacts.rebuild(folder).pairs.interventions
    assert "Citibank" not in remind.text
    assert any(remind.text in system for system in asked)


def test_remind_without_sources_cites_the_policy():
    assert "written credit policy" in library.intervention("remind", "lending", surfaces=[], sources=[])


@pytest.mark.parametrize("domain", library.DOMAINS)
@pytest.mark.parametrize("name", library.SURFACES)
def test_a_stock_surface_needs_no_column(name, domain):
    surface = Surface.model_validate(library.surface(name, domain))
    assert surface.about
    assert len({Template(surface.text[level.name]).render({}) for level in surface.levels}) == 2


def test_totals_nets_items_by_key():
    orders = [{"symbol": "A", "usd": 5}, {"symbol": "B", "usd": 1}, {"symbol": "A", "usd": -7.5}]
    totals = Expression("orders | totals('symbol', 'usd')")
    assert totals.evaluate({"orders": orders}) == {"A": -2.5, "B": 1}
    assert totals.evaluate({"orders": []}) == {}
