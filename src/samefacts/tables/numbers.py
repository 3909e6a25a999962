"""Read numbers as people write them: 1,234.50, 1.234,50 €, (12), 35%."""

import numpy as np
import polars as pl

from samefacts.tables.raw import CORRECT_THE_CELL, KEEP_TEXT, UnclearColumn

_CODES = "USD|EUR|GBP|CHF|CAD|AUD|JPY|INR|SEK|NOK|DKK|PLN|DM|kr|zł"
_SIGN = rf"(?:[A-Z]{{0,2}}\p{{Sc}}|%|{_CODES})"
_BAND = r"^(?:[<>≤≥]=? ?\d+|\d+ ?(?:\+|(?:-|–|to) ?\d+|or (?:more|less|fewer)))$"
_FEW_LEVELS = 12
_EXACT_DIGITS = 15


def _grammar(decimal: str, thousands: str) -> str:
    marked = rf"(?:[{thousands}][0-9]{{2,3}})*[{thousands}][0-9]{{3}}"  # Also India's 12,34,567.
    grouped = rf"[1-9][0-9]{{0,2}}(?:{marked}|(?:[ '’][0-9]{{3}})+)"
    fraction = rf"[{decimal}][0-9]+(?:[eE][+-]?[0-9]{{1,2}})?"
    return rf"^[+-]?(?:(?:[0-9]+|{grouped})(?:{fraction}|[{decimal}]|[eE][+-][0-9]{{1,3}})?|{fraction})$"


_GRAMMARS = {".": _grammar(".", ","), ",": _grammar(",", ".")}


class Numerals:
    """The distinct values of a column, and which of them are numbers under each decimal mark."""

    def __init__(self, values: pl.Series) -> None:
        self.values = values
        self.signs = pl.repeat(None, len(values), dtype=pl.String, eager=True)
        self.digits = values
        if values.str.contains(r"[^0-9.,-]").any():
            plain = values.str.normalize("NFKC").str.replace("−", "-", literal=True)
            self.signs = plain.str.extract(_SIGN, 0)
            unsigned = plain.str.replace(rf"^([(+-]?){_SIGN} ?| ?{_SIGN}(\)?)$", "${1}${2}")
            # Accountants write (12) for a negative, and $ - for zero.
            self.digits = unsigned.str.replace(r"^\((.+)\)$", "-${1}").replace("-", "0")
        self.fits = {mark: self.digits.str.contains(grammar) for mark, grammar in _GRAMMARS.items()}
        self.is_number = self.fits["."] | self.fits[","]

    def shown_marks(self) -> set[str]:
        """Return each decimal mark that some value can only be read with."""
        marks = {mark for mark, other in (".,", ",.") if (self.fits[mark] & ~self.fits[other]).any()}
        if not marks:
            # Dollars and pounds are written with a decimal point, so $1,250 is not a dollar and a quarter.
            money = self.digits.filter(self.is_number & self.signs.is_in(["$", "£"]))
            marks = {"."} if money.str.contains(",", literal=True).any() else set()
        return marks

    def parse(self, counts: pl.Series, *, chosen: str | None, usual: str | None) -> pl.Series | None:
        """Return each value's number, or None if the column is not one of quantities.

        Args:
            counts: How many cells hold each value.
            chosen: The user's decimal mark.
            usual: The decimal mark to use when the column does not show its own.
        """
        if counts.filter(self.is_number).sum() * 2 <= counts.sum() or self._are_codes(counts):
            return None
        odd = self.values.filter(~self.is_number)
        if len(self.values) <= _FEW_LEVELS and len(odd) and odd.str.contains(_BAND).all():
            return None
        if len(odd):
            raise UnclearColumn(odd, "but most of the column is numbers", CORRECT_THE_CELL)

        mark = chosen or self._decimal_mark(counts, usual)
        if not self.fits[mark].all():
            cause = f"which is no number when the decimal mark is {mark!r}"
            setting = f"Correct the cell, set `decimal` to the file's mark, or {KEEP_TEXT}."
            raise UnclearColumn(self.values.filter(~self.fits[mark]), cause, setting)
        thousands = "," if mark == "." else "."
        numbers = self.digits.str.replace_many([thousands, " ", "'", "’", mark], ["", "", "", "", "."])
        numbers = numbers.cast(pl.Float64)
        self._check_one_unit(numbers, counts)
        return numbers

    def _are_codes(self, counts: pl.Series) -> bool:
        """Say whether the digits would be changed by reading them as numbers, as 02139 and 008.45 would."""
        whole = self.values.str.contains(r"^[0-9]+$")
        lengths = self.values.filter(whole).str.len_bytes()
        padded = whole & self.values.str.starts_with("0") & (self.values != "0")
        if (lengths > _EXACT_DIGITS).any() or self.values.str.contains(r"^0[0-9]+\.[0-9]+$").any():
            return True
        if not padded.any() or (self.is_number & ~whole).any():
            return False
        if lengths.n_unique() == 1 or counts.filter(padded).sum() * 20 >= counts.sum():
            return True
        cause = "whose leading zero suggests a code, in a column that otherwise looks like quantities"
        raise UnclearColumn(self.values.filter(padded), cause, f"Remove the zero, or {KEEP_TEXT}.")

    def _decimal_mark(self, counts: pl.Series, usual: str | None) -> str:
        if shown := self.shown_marks():
            return max(sorted(shown, reverse=True), key=lambda mark: counts.filter(self.fits[mark]).sum())
        marked = self.digits.str.contains("[.,]")
        if marked.any() and (usual is None or self._speaks_against(usual, marked)):
            cause = "where the mark may part the thousands or begin the decimals"
            setting = 'Say which mark begins the decimals: `decimal: ","` or `decimal: "."`.'
            raise UnclearColumn(self.values.filter(marked), cause, setting)
        return usual or "."

    def _speaks_against(self, decimal: str, marked: pl.Series) -> bool:
        """Say whether values such as 1.250, which fit either mark, would be odd with this one."""
        has_decimals = self.digits.str.contains(decimal, literal=True)
        ends_in_zero = has_decimals & self.digits.str.ends_with("0")
        # Money seldom has three decimals, though fuel may cost $3.459; nor do percentages reach thousands.
        odd_money = (self.signs != "%") & (ends_in_zero | (has_decimals & ~self.signs.is_in(["$", "£"])))
        odd_share = (self.signs == "%") & marked & ~has_decimals
        # A format that pads 1.25 to 1.250 would pad 950 too, and some value would need the third place.
        has_whole = (~marked & (self.digits != "0")).any()
        odd_padding = ends_in_zero.any() and (has_whole or ends_in_zero.equals(has_decimals))
        return odd_padding or (odd_money | odd_share).any()

    def _check_one_unit(self, numbers: pl.Series, counts: pl.Series) -> None:
        signs = self.signs.drop_nulls().unique(maintain_order=True)
        if signs.is_empty():
            return
        usual = max(signs, key=lambda sign: counts.filter(self.signs == sign).sum())
        other = (self.signs != usual).fill_null(False)
        if usual == "%":
            # Beside 35%, a bare 0.4 may be 0.4% or 40%.
            other |= self.signs.is_null() & numbers.abs().is_between(0, 1, closed="right")
        if other.any():
            setting = f"Write the whole column in one unit, or {KEEP_TEXT}."
            raise UnclearColumn(self.values.filter(other), f"while other cells are in {usual}", setting)


def narrowed(numbers: pl.Series) -> pl.Series:
    """Return stored numbers as Int64 where all are whole, as text where too long to be quantities."""
    sizes = np.abs(numbers.cast(pl.Float64).drop_nulls().to_numpy())
    too_long = (sizes >= 10**_EXACT_DIGITS).any()
    if numbers.dtype.is_integer():
        return numbers.cast(pl.String if too_long else pl.Int64)
    if numbers.dtype != pl.Float64:
        # By way of text, a 32-bit 0.1 stays 0.1.
        numbers = numbers.cast(pl.String).cast(pl.Float64)
    if np.isinf(sizes).any():
        infinite = numbers.filter(numbers.is_infinite()).unique()
        raise UnclearColumn(infinite, "which is not a finite number", "Correct or empty the cell.")
    numbers = numbers.fill_nan(None) if np.isnan(sizes).any() else numbers
    return numbers if too_long or (sizes % 1 > 0).any() else numbers.cast(pl.Int64)
