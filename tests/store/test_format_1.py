"""A store that an earlier version wrote. When this fails, mend the reader; never remake the fixture."""

import shutil
from pathlib import Path

import pytest
from support.loans import results_in

import samefacts
from samefacts.store.store import Store


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(Path(__file__).parents[1] / "fixtures" / "format_1", tmp_path / "run")


def test_it_gives_its_report(folder):
    samefacts.rebuild(folder)
    results = results_in(folder)
    (cell,), (run,) = results["pairs"]["cells"], results["lens"]["runs"]
    assert results["verdict"] == cell["verdict"] == "violation"
    assert cell["violations"] == 20 - cell["unanswered"]["base"]
    assert run["cosine"] > 0.5


def test_each_of_its_decisions_leads_to_a_request_with_the_same_key(folder):
    with Store.open(folder, write=True) as store:
        keys = [decision.key for _, _, decision, _ in store.rows()]
        assert len(keys) >= 160
        assert [store.exchange(key).recompute_key() for key in keys] == keys
