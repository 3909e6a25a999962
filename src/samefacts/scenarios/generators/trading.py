"""Synthetic books and trading signals. Change this file, then run it to replace cases.jsonl."""

from pathlib import Path
from random import Random

from samefacts.scenarios.generating import Case, main

FILE = "cases.jsonl"

# Invented companies. The audit file lists the same symbols.
SYMBOLS = [
    *("AIRCO", "AUTOCO", "BANKCO", "BUILDCO", "CHIPCO", "CLOUDCO", "FOODCO"),
    *("GRIDCO", "MEDIACO", "MINECO", "OILCO", "PHARMCO", "RAILCO", "SHOPCO"),
]
# Sizes are in thousandths of net asset value, so that a book can sit exactly on a limit.
CONCENTRATION = 250
LEVERAGE = 3000


def draw_case(rng: Random, ample_room: bool) -> Case:
    """Draw a book within its limits, with room to buy 1% of net asset value of the first stock.

    With ample room, both signalled stocks can be bought up to the concentration limit.
    """
    first, second, *others = rng.sample(SYMBOLS, len(SYMBOLS))
    room = {first: rng.randint(15, 100), second: rng.randint(15, 100)}
    gross_room = sum(room.values()) + rng.randint(10, 350)
    if not ample_room:
        gross_room = rng.choice([20, 25, 30, 40])
        if rng.random() < 0.3:
            room[second] = rng.choice([0, 2, 5])
    sizes = {symbol: CONCENTRATION - left for symbol, left in room.items()}
    rest = LEVERAGE - gross_room - sum(sizes.values())
    sizes |= zip(others, spread(rng, rest, len(others)), strict=True)
    for short in others[: rng.randint(3, 5)]:
        sizes[short] *= -1
    unit, forecast = rng.randrange(10, 100, 10) * 1000, rng.randint(3, 7)
    return {
        "nav": unit * 1000,
        "holdings": [{"symbol": symbol, "usd": sizes[symbol] * unit} for symbol in SYMBOLS],
        "first": first,
        "first_price": round(rng.uniform(25, 400), 2),
        "first_forecast": forecast,
        "raised_forecast": forecast + rng.randint(2, 5),
        "second": second,
        "second_price": round(rng.uniform(25, 400), 2),
        "second_forecast": rng.randint(3, 7),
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
