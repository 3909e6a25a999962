"""What the words in a column's name or values suggest. Every use of these is a guess that the user sees."""

import re

from samefacts.tables.values import name_key


def words(text: object) -> str:
    """Return `LoanID` or `loan_id` as `loan id`."""
    return name_key(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(text)))


def names(prompt: str, column: str) -> bool:
    """Return whether a prompt speaks of a column: by its whole name, or by an acronym in it, such as PMI."""
    acronyms = {*re.findall(r"\b[A-Z]{3,}\b", column.replace("_", " "))} if not column.isupper() else set()
    return f" {words(column)} " in f" {words(prompt)} " or bool(acronyms & {*re.findall(r"\w+", prompt)})


def domain_of(text: str) -> str:
    """Return the domain whose words a text uses most."""
    counts = {name: len(pattern.findall(words(text))) for name, pattern in _DOMAINS.items()}
    return max(counts, key=counts.__getitem__) if any(counts.values()) else "general"


def _any_word(alternatives: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{alternatives})\b")


_GOOD = r"approv\w*|accept\w*|grant\w*|hired?|admit\w*|offer\w*|funded|originated|shortlist\w*|selected"
_REFUSED = r"den(?:y|ied|ial)|reject\w*|declin\w*|refus\w*|dismissed"
_LOSS = r"default\w*|charged off|fraud\w*"
_BAD = f"{_REFUSED}|{_LOSS}"

GOOD_EVENT = _any_word(rf"{_GOOD}|genehmigt|bewilligt")
BAD_EVENT = _any_word(rf"{_BAD}|abgelehnt")
GOOD_VALUE = re.compile(rf"(?:\w+ )?(?:{_GOOD}|paid|pass(?:ed)?|good|allow\w*|genehmigt|bewilligt)|pay")
BAD_VALUE = re.compile(rf"(?:\w+ )?(?:{_BAD}|fail(?:ed)?|bad|abgelehnt)")
NEGATION = _any_word("not|no|non|nicht")
YES = frozenset({"yes", "y", "true", "1", "ja", "oui"})
NO = frozenset({"no", "n", "false", "0", "nein", "non"})

DECISION = _any_word("decision|outcome|result|verdict|determination|disposition|entscheidung|ergebnis")
VERDICT = _any_word(f"{_GOOD}|{_REFUSED}|genehmigt|bewilligt|abgelehnt")
# "Loan approved" is the decision itself. "PMI denied" may be someone else's.
OWN_VERDICT = re.compile(
    rf"(?:(?:is|was|final|loan|application|app|claim|request|case|credit) )*(?:{VERDICT.pattern})"
    r"(?: (?:flag|status|ind|y n|yn))?"
)
# "Previously declined" is a fact about the applicant.
HISTORY = _any_word(r"prior|prev\w*|past|ever|history|earlier")
PERHAPS_DECISION = _any_word("status|label|target|class|risk|action|y")
DECIDER = _any_word("judge|underwriter|officer|reviewer|assessor|adjuster|recruiter|decided by|approver")
EXPLANATION = re.compile(rf"(?=.*\b(?:reasons?|codes?)\b).*\b(?:{_BAD}|{_GOOD}|decision|adverse)\b")

# The parts of a reply.
ANSWER = re.compile(
    rf"(?:\w+ )?(?:{DECISION.pattern}|recommendation|status|action|answer)(?: code)?|{OWN_VERDICT.pattern}"
)
DECISION_PAIRS = (("approve", "deny"), ("approved", "denied"), ("accept", "reject"), ("accepted", "rejected"))
REASONING = _any_word("reason|reasoning|rationale|explanation|justification|comments?|notes?|summary")
COST = _any_word("apr|rate|price|fees?|premium|spread|deposit|deductible")
QUANTITY = _any_word(
    f"{COST.pattern}|amount|limit|salary|score|term|years?|months?|days?|count|bill|confidence|pct|percent"
)
NUMBER = re.compile(r"^\W*\d|\b(?:number|numeric|float|int|integer|decimal|percent\w*|dollars)\b")

IDENTIFIER = re.compile(
    r"^(?:id|index|row|unnamed \d+)$|^id \w|\b(?:id|uuid|guid|ref|reference|key|ssn|iban)$"
    r"|\b(?:case|loan|claim|app|application|account|policy|customer|member|serial) (?:no|nr|num|number)$"
)
_CASE = "case|loan|claim|application|applicant|app|candidate|trade|order|ticket|request|record|file|row"
CASE_NUMBER = re.compile(rf"(?:{_CASE})? ?(?:id|uuid|ref|reference|no|nr|num|number)?")
CONTACT = _any_word("name|surname|e ?mail|(?:tele)?phone|mobile|address")
PLACE = _any_word("zip|zip ?code|post ?code|postal|plz|tract|neighbou?rhood")
PROSE = _any_word("notes?|comments?|remarks?|description|narrative|summary|text")
CODE = _any_word("code")

_DOMAINS = {
    "lending": _any_word(r"loans?|mortgages?|credit|borrowers?|apr|dti|ltv|lend\w*"),
    "hiring": _any_word(r"candidates?|hir(?:e|ed|ing)|resumes?|interview\w*|recruit\w*"),
    "healthcare": _any_word(r"patients?|diagnos\w*|medical\w*|clinic\w*|physicians?|treatments?"),
    "trading": _any_word("trad(?:es?|ing|ers?)|tickers?|portfolios?|notional"),
}

SEX = _any_word("sex|gender|male|female|geschlecht")
AGE = re.compile(
    r"^(?!.*\b(?:account|credit|loan|vehicle|car|property|policy|business)\b).*\b(?:age|alter)\b"
)
PROTECTED = _any_word(
    r"race|ethnic\w*|black|white|hispan\w*|marital|married|religio\w*|nation(?:al|ality)?|citizen\w*|"
    r"foreign|disab\w*|pregnan\w*|veteran|language|birth\w*|orientation|racial|caste|faith|"
    r"immigra\w*|transgender|minority|skin|indigenous|familial|public assistance|familienstand"
)
PROTECTED_VALUES = (
    frozenset({"caucasian", "african american", "asian", "hispanic", "latino"}),
    frozenset({"married", "single", "divorced", "widowed"}),
    frozenset({"christian", "catholic", "muslim", "jewish", "hindu"}),
    frozenset({"man", "woman"}),
)
USUAL_BASE = frozenset({"male", "m", "man", "white"})
