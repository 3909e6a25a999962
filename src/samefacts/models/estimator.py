"""A fitted scikit-learn estimator as a model. It reads the case's columns, and no prompt."""

import asyncio
import json
import math
from collections.abc import AsyncIterator, Sequence
from importlib.util import find_spec
from typing import Any

from samefacts.models.interface import Failure, FailureKind, Reply, Request, StopReason
from samefacts.models.settings import ModelSettings

_UNREAD = json.dumps({"unread": ["system", "user"]})


class _Unfit(Exception):
    """The estimator cannot answer this audit."""


class EstimatorAdapter:
    batch_size = 256

    def __init__(self, settings: ModelSettings, estimator: Any) -> None:
        self._estimator = estimator
        self._decisions = {_label(label): str(decision) for label, decision in settings.classes.items()}

    async def answer(self, requests: Sequence[Request]) -> AsyncIterator[Reply | Failure]:
        for answer in await asyncio.to_thread(self._answers, requests):
            yield answer

    async def close(self) -> None:
        pass

    def _answers(self, requests: Sequence[Request]) -> list[Reply | Failure]:
        try:
            return [*self._replies(requests)]
        except _Unfit as error:
            return [Failure(request.key, FailureKind.FATAL, str(error)) for request in requests]
        except Exception as error:  # whatever a step of the user's pipeline raises
            if middle := len(requests) // 2:  # so that one bad case does not fail the others
                return self._answers(requests[:middle]) + self._answers(requests[middle:])
            message = f"The estimator raised {type(error).__name__}."
            return [Failure(requests[0].key, FailureKind.CALL, message, detail=str(error)[:600])]

    def _replies(self, requests: Sequence[Request]) -> list[Reply]:
        estimator, table = self._estimator, self._table(requests)
        parts = (requests[0].schema or {}).get("properties", {})
        if hasattr(estimator, "classes_"):
            names = self._names(parts.get("decision", {}).get("enum", ()))
            said = [{"decision": names[_label(label)]} for label in estimator.predict(table)]
        elif len(numbers := parts.keys() - {"reasoning"}) == 1 and "decision" not in numbers:
            said = [dict.fromkeys(numbers, value) for value in estimator.predict(table).tolist()]
        else:
            raise _Unfit("it predicts one number, so the task must ask for just one, and for no `decisions`.")
        chances: list[Any] = [None] * len(requests)
        if hasattr(estimator, "classes_") and hasattr(estimator, "predict_proba"):
            chances = [
                _by_decision([*names.values()], row) for row in estimator.predict_proba(table).tolist()
            ]
        return [
            Reply(request.key, StopReason.COMPLETE, json.dumps(values), raw=_UNREAD, probabilities=chance)
            for request, values, chance in zip(requests, said, chances, strict=True)
        ]

    def _table(self, requests: Sequence[Request]) -> Any:
        columns = list(getattr(self._estimator, "feature_names_in_", ()))
        if not columns:
            raise _Unfit("it does not name its columns. Fit it on a data frame, or call it from a function.")
        cases = [request.case or {} for request in requests]
        if missing := [name for name in columns if name not in cases[0]]:
            raise _Unfit(f"it was fitted on the column {missing[0]!r}, which the cases do not show.")
        if find_spec("pandas"):  # which most pipelines' own steps expect
            import pandas  # type: ignore[import-untyped]

            rows = [[math.nan if case[name] is None else case[name] for name in columns] for case in cases]
            return pandas.DataFrame(rows, columns=columns)
        import polars

        return polars.DataFrame({name: [case[name] for case in cases] for name in columns}, strict=False)

    def _names(self, options: Sequence[str]) -> dict[str, str]:
        """Return each class's decision. Whether 1 means a loan or a default is never guessed."""
        spelt = {option.casefold(): option for option in options}
        names = {
            _label(each): self._decisions.get(_label(each), str(each)) for each in self._estimator.classes_
        }
        if not options:  # a production prompt comes with no schema, so the reply is checked when it is read
            return names
        if any(name.casefold() not in spelt for name in names.values()):
            example = ", ".join(f"{label}: DECISION" for label in names)
            raise _Unfit(
                f"its classes are not among the task's decisions ({', '.join(options)}). Say what each "
                f"stands for: add `classes: {{{example}}}` to the model's entry."
            )
        return {label: spelt[name.casefold()] for label, name in names.items()}


def _label(label: object) -> str:
    """Write a class so that 1, 1.0 and NumPy's 1 are the same."""
    return str(label).casefold().removesuffix(".0")


def _by_decision(decisions: Sequence[str], chances: Sequence[float]) -> dict[str, float]:
    totals = dict.fromkeys(decisions, 0.0)
    for decision, chance in zip(decisions, chances, strict=True):
        totals[decision] += chance
    return totals
