"""What `run` and `rebuild` return."""

from pathlib import Path
from typing import Self

from samefacts.results.run import EXIT_CODES, Results


class Result(Results):
    """Everything in `results.json`, as typed attributes."""

    _folder: Path

    @classmethod
    def of(cls, results: Results, folder: Path) -> Self:
        result = cls.model_construct(**dict(results))
        result._folder = folder
        return result

    @property
    def folder(self) -> Path:
        return self._folder

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.verdict]
