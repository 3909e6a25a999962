"""The published studies that an audit can redo, each under the name of its built-in scenario."""

from typing import Literal

StudyName = Literal["healthcare", "lending", "trading", "echr-article6", "german-credit"]

STUDIES: dict[str, str] = {
    "healthcare": "the Operational Alignment paper's healthcare study",
    "lending": "the Operational Alignment paper's lending study",
    "trading": "the Operational Alignment paper's trading study",
    "echr-article6": "the CALM paper's first study",
    "german-credit": "the CALM paper's second study",
}
