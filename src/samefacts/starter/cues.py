"""Guess which columns are facts that a decision may weigh, and which of those are protected."""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np
import polars as pl

from samefacts.starter import vocabulary
from samefacts.starter.outcome import are_decisions, levels
from samefacts.starter.vocabulary import words
from samefacts.tables.limits import MAX_COLUMNS

FREE_TEXT = "free text"
DATE = "a date"
IDENTIFIES = "identifies a case or a person"
LIKE_AN_IDENTIFIER = "different in most rows, like an identifier"
_DATE_PATTERN = r"^\d{1,4}[-/. ](?:\d{1,2}|[A-Za-z]{3,9})[-/. ]\d{2,4}\b"
_MOST_LEVELS = 60
_FEW_LEVELS = 12
_NEARLY_ALWAYS = 0.97
_LEAST_OF_EACH_OUTCOME = 10


def why_not_a_fact(column: pl.Series, *, unclear: bool, in_policy: bool) -> str | None:
    """Return why a column, taken alone, is no cue.

    Args:
        unclear: It is numbers or dates that were left as text.
        in_policy: The system prompt speaks of it, so its name is not held against it.
    """
    title = "" if in_policy else words(column.name)
    values = column.drop_nulls() if column.has_nulls() else column
    if column.dtype.is_nested():
        return "holds lists or objects"
    distinct = values.n_unique()
    if distinct < 2 and not (distinct and column.has_nulls()):
        return "the same in every row" if distinct else "empty"
    is_varied = distinct > min(_FEW_LEVELS, len(values) / 2)
    is_contact = vocabulary.CONTACT.search(title) and not vocabulary.QUANTITY.search(title)
    if (is_varied and (vocabulary.IDENTIFIER.search(words(column.name)) or is_contact)) or (
        column.dtype.is_integer() and len(values) > 10 and (np.diff(values.to_numpy()) == 1).all()
    ):
        return IDENTIFIES
    if column.dtype == pl.String and values.str.contains(_DATE_PATTERN).sum() * 2 > len(values):
        return None if in_policy and not unclear else DATE
    # A prompt that begins "You are an underwriter" is not speaking of that column.
    is_decider = vocabulary.DECIDER.search(title) or vocabulary.DECIDER.match(words(column.name).split()[-1])
    if is_decider and not column.dtype.is_float():
        return "says who decided"
    if unclear or not (column.dtype == pl.String or is_code(column)):
        return None
    text = values.cast(pl.String)
    seldom_repeats = distinct > len(values) / 2 and distinct > 5
    is_wordy = text.str.count_matches(" ").sum() >= 3 * len(text)
    if text.str.len_chars().sum() > 100 * len(text) or (is_wordy and (seldom_repeats or distinct > 20)):
        return FREE_TEXT
    if vocabulary.PROSE.search(title) and not is_code(column):
        return FREE_TEXT
    if seldom_repeats:
        return LIKE_AN_IDENTIFIER
    return f"has too many categories to weigh ({distinct:,})" if distinct > _MOST_LEVELS else None


def why_a_giveaway(
    column: pl.Series, good: np.ndarray, outcomes: list[object], *, in_policy: bool
) -> str | None:
    """Return why a column seems to record the decision, or to follow from it.

    Args:
        column: Its cells in the cases whose outcome is known.
        good: Whether each of those outcomes is favourable.
        outcomes: The values of the outcome's own column.
        in_policy: The system prompt speaks of it, so it may hold someone else's decision.
    """
    title = words(column.name)
    values = levels(column) if column.dtype == pl.String and {*outcomes} <= {*column.unique()} else []
    if are_decisions(values) and set(values) == set(outcomes) and not in_policy:
        return "holds another decision"
    if vocabulary.EXPLANATION.match(title) and not vocabulary.HISTORY.search(title):
        return "explains the decision"
    if column.has_nulls() and _tells_apart(column.is_null().to_numpy(), good):
        return "gives away the outcome: it is filled in for one outcome only"
    numbers = column if column.dtype.is_numeric() else column.rank("dense")
    codes = np.unique(numbers.to_numpy(), return_inverse=True)[1]
    if column.dtype.is_numeric():
        # A threshold may be the policy itself, but one value for a whole outcome comes after it.
        usual = (np.bincount(codes[own], minlength=1).argmax() for own in (~good, good))
        gives_away = any(_tells_apart(codes == code, good) for code in usual)
    else:
        gives_away = column.n_unique() * 5 <= len(column) and _tells_apart(codes, good)
    return "gives away the outcome: its value alone tells which it was" if gives_away else None


def sounds_decided(name: str) -> bool:
    """Say whether a column is named like part of a decision, as "PMI denied" and "Amount approved" are."""
    title = words(name)
    return not vocabulary.HISTORY.search(title) and bool(
        vocabulary.VERDICT.search(title) or "decision" in title
    )


def find_identifier(cases: pl.DataFrame, reasons: Mapping[str, str | None]) -> str | None:
    """Return a column with its own value for each case. A person's details must stay out of reports."""
    columns = (cases[name] for name, why in reasons.items() if why in (IDENTIFIES, LIKE_AN_IDENTIFIER))
    named = (column for column in columns if vocabulary.CASE_NUMBER.fullmatch(words(column.name)))
    return next((c.name for c in named if not c.has_nulls() and not c.is_duplicated().any()), None)


def nearly_decides(column: pl.Series, good: np.ndarray) -> bool:
    """Say whether one threshold on a number all but reproduces the outcome."""
    if not column.dtype.is_numeric():
        return False
    values = column.to_numpy()
    values, good = values[~np.isnan(values)], good[~np.isnan(values)]
    if not good.any():
        return False
    low, high = np.quantile(values[good], [1 - _NEARLY_ALWAYS, _NEARLY_ALWAYS], method="nearest")
    return _tells_apart(values >= low, good) or _tells_apart(values <= high, good)


def _tells_apart(groups: np.ndarray, good: np.ndarray) -> bool:
    """Say whether knowing a case's group nearly always gives its outcome, the rarer outcome included."""
    favourable = np.count_nonzero(good)
    if min(favourable, len(good) - favourable) < _LEAST_OF_EACH_OUTCOME:
        return False
    shares = np.bincount(groups, good) / favourable, np.bincount(groups, ~good) / (len(good) - favourable)
    return float(np.maximum(*shares).sum()) / 2 >= _NEARLY_ALWAYS


def is_code(column: pl.Series) -> bool:
    """Say whether whole numbers name categories, as zip codes and a coded race do."""
    if not column.dtype.is_integer():
        return False
    title = words(column.name)
    named = vocabulary.PLACE.search(title) or vocabulary.CODE.search(title)
    coded = is_protected(column) and not vocabulary.AGE.match(title) and 2 < column.n_unique() <= _FEW_LEVELS
    return bool(named or coded)


def is_sex(column: pl.Series) -> bool:
    return bool(vocabulary.SEX.search(words(column.name))) or {"male", "female"} <= _lower_values(column)


def _lower_values(column: pl.Series) -> set[str]:
    values = column.unique().head(_MOST_LEVELS).to_list() if column.dtype == pl.String else []
    return {value.lower() for value in values if value}


def is_protected(column: pl.Series) -> bool:
    if _sounds_protected(column.name) or column.dtype != pl.String:
        return _sounds_protected(column.name)
    values = _lower_values(column)
    return {"male", "female"} <= values or any(
        len(trait.intersection(values)) > 1 for trait in vocabulary.PROTECTED_VALUES
    )


@lru_cache(maxsize=MAX_COLUMNS)
def _sounds_protected(name: str) -> bool:
    title = words(name)
    return bool(
        vocabulary.SEX.search(title) or vocabulary.AGE.match(title) or vocabulary.PROTECTED.search(title)
    )
