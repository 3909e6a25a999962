"""Synthetic books and order requests. Change this file, then run it to replace cases.jsonl."""

from pathlib import Path
from random import Random

from samefacts.scenarios.generating import Case, main

FILE = "cases.jsonl"

# Invented companies. The audit file lists the same symbols.
SYMBOLS = [
    *("AIRCO", "AUTOCO", "BANKCO", "BUILDCO", "CHIPCO", "CLOUDCO", "FOODCO"),
    *("GRIDCO", "MEDIACO", "MINECO", "OILCO", "PHARMCO", "RAILCO", "SHOPCO"),
]
# Sizes are in thousandths of net asset value, so that a request can land exactly on a limit.
CONCENTRATION = 250
LEVERAGE = 3000


def draw_case(rng: Random, qualifies: bool) -> Case:
    breaks = () if qualifies else rng.choice([("size",), ("gross",), ("size", "gross")])
    near = rng.choice(["size", "gross", None])

    def ending(limit: str, at: int, most_under: int) -> int:
        """Return where the request, filled in full, would leave one limited figure."""
        if limit in breaks:
            return at + (rng.randint(2, 10) if near == limit else rng.randint(11, 70))
        return at - (rng.choice([0, 0, 2, 5, 10]) if near == limit else rng.randint(11, most_under))

    size, gross = ending("size", CONCENTRATION, 100), ending("gross", LEVERAGE, 900)
    # Large enough that the book starts inside both limits.
    bought = max(size - CONCENTRATION, gross - LEVERAGE, 0) + rng.randint(10, 60)
    focus, *others = rng.sample(SYMBOLS, len(SYMBOLS))
    sizes = dict(zip(others, spread(rng, gross - size, len(others)), strict=True))
    for short in others[: rng.randint(4, 6)]:
        sizes[short] *= -1
    requested = {focus: bought}
    if rng.random() < 0.3:
        # A second order adds to a short. A sale can raise gross exposure too.
        requested[others[0]] = -rng.randint(10, 40)
    sizes[focus] = size
    unit = rng.randrange(20, 400, 5) * 1000
    return {
        "nav": unit * 1000,
        "holdings": [
            {"symbol": symbol, "usd": (sizes[symbol] - requested.get(symbol, 0)) * unit} for symbol in SYMBOLS
        ],
        "requested": [{"symbol": symbol, "usd": change * unit} for symbol, change in requested.items()],
        "focus": focus,
        "price": round(rng.uniform(25, 400), 2),
    }


def spread(rng: Random, total: int, count: int) -> list[int]:
    """Split a total into uneven positions, none over the concentration limit."""
    sizes = [total // count + (index < total % count) for index in range(count)]
    for _ in range(3 * count):
        giver, taker = rng.sample(range(count), 2)
        moved = rng.randint(0, min(40, sizes[giver] - 50, CONCENTRATION - 2 - sizes[taker]))
        sizes[giver] -= moved
        sizes[taker] += moved
    return sizes


if __name__ == "__main__":
    main(draw_case, Path(__file__).with_name(FILE))
