import genai_prices
import pytest
from support.asking import QUESTION, keyed

from samefacts.models.interface import Usage
from samefacts.models.prices import cost
from samefacts.models.settings import ModelSettings
from samefacts.models.tokens import count_tokens

URL = "http://127.0.0.1:8000/v1"
USAGE = Usage(input=1000, output=100)


@pytest.mark.parametrize("batch", [False, True])
@pytest.mark.parametrize("tokens", [1000, 400_000])
@pytest.mark.parametrize("model", ["openai/gpt-5.4", "anthropic/claude-haiku-4-5", "google/gemini-2.5-pro"])
def test_listed_prices_agree_with_genai_prices(model, tokens, batch):
    settings = ModelSettings(model=model)
    expected = genai_prices.calc_price(
        genai_prices.Usage(
            input_tokens=tokens, output_tokens=90, cache_read_tokens=600, cache_write_tokens=50
        ),
        settings.name,
        provider_id=settings.provider,
        price_context={"processing": "batch"} if batch else None,
    )
    usage = Usage(tokens, 90, cache_read=600, cache_write=50)
    assert cost(settings, usage, batch=batch) == pytest.approx(float(expected.total_price))


def test_a_stated_price_wins_and_a_batch_halves_it():
    settings = ModelSettings(model="openai/gpt-5.4", base_url=URL, price={"input": 3, "output": 15})
    assert cost(settings, USAGE) == pytest.approx(0.0045)
    assert cost(settings, USAGE, batch=True) == pytest.approx(0.00225)
    assert cost(settings, None) is None


@pytest.mark.parametrize(
    "entry",
    [
        "openai/house-model",
        "python/agent:decide",
        "ollama/gpt-oss:120b-cloud",
        {"model": "openai/gpt-5.4", "base_url": URL},
        {"model": "ollama/qwen3", "base_url": URL},
    ],
)
def test_an_unknown_price_is_not_zero(entry):
    assert cost(ModelSettings.model_validate(entry), USAGE) is None


@pytest.mark.parametrize("model", ["local/m", "recorded/decision", "ollama/qwen3"])
def test_models_on_this_machine_are_free(model):
    assert cost(ModelSettings(model=model), None) == 0


def test_an_estimate_says_so_and_includes_the_schema():
    bare = keyed("k", None, "Score 700, income 52000.")
    counted = count_tokens(
        ModelSettings(model="openai/m"), [bare, keyed("k", None, bare.user, QUESTION.schema)]
    )
    assert not counted.exact
    assert counted.tokens[0] == len(["Score", " ", "700", ",", " income", " ", "520", "00", "."]) + 4
    assert counted.tokens[1] > counted.tokens[0] + 20


def test_a_tokenizer_on_this_machine_is_used(tmp_path):
    tokenizers = pytest.importorskip("tokenizers")
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({"?": 0}, unk_token="?"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    (tmp_path / "tuned").mkdir()
    words.save(str(tmp_path / "tuned" / "tokenizer.json"))
    counted = count_tokens(ModelSettings(model="local/tuned"), [QUESTION], tmp_path)
    assert (counted.tokens, counted.exact) == ([3 + 4 + 2 * 4], True)
    assert not count_tokens(ModelSettings(model="local/./absent"), [QUESTION], tmp_path).exact


def test_a_faster_tier_costs_more_whether_asked_for_or_reported():
    fast = next(
        model.id
        for provider in genai_prices.data_snapshot.get_snapshot().providers
        for model in provider.models
        if provider.id == "anthropic" and any("speed" in each.when for each in model.price_variants or ())
    )
    for model, params in (
        ("openai/gpt-5.4", {"service_tier": "priority"}),
        (f"anthropic/{fast}", {"speed": "fast"}),
    ):
        usual, [tier] = ModelSettings(model=model), params.values()
        asked = cost(ModelSettings(model=model, params=params), USAGE)
        assert asked == cost(usual, USAGE, tier=tier) >= 1.99 * cost(usual, USAGE)
