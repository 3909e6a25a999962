"""Time every feature, and hold the harness to its targets beside its peers.

    python benchmarks/speed.py [--only PART ...] [--seed N]

Prints Markdown tables, and exits 1 if a figure misses its target. Run it on an idle machine.
"""

import argparse
import compileall
import secrets
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import samefacts

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from timing import computing, episodes, features, scale, throughput
from timing.bench import Bench

PARTS = {
    "start": features.start,
    "features": features.features,
    "instant": throughput.instant,
    "long": throughput.long_prompts,
    "latency": throughput.latency,
    "episodes": episodes.episodes,
    "scale": scale.paper_size,
    "recorded": scale.recorded_lens,
    "shapes": scale.awkward_shapes,
    "stopping": computing.stopping,
    "statistics": computing.lens_statistics,
    "local": computing.local_decisions,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS), help="the parts to run")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6), help="default: a fresh one")
    parser.add_argument(
        "--features", nargs="+", choices=features.FEATURES, default=features.FEATURES, help="for that part"
    )
    parser.add_argument("--decisions", type=int, default=20_000, help="for instant, long and latency")
    parser.add_argument("--episodes", type=int, default=episodes.EPISODES, help="for the part episodes")
    parser.add_argument("--inspect", type=int, default=2_000, help="how many of those Inspect asks")
    parser.add_argument(
        "--peers", type=Path, default=Path.home() / ".cache/samefacts/peers", help="the peers' environment"
    )
    options = parser.parse_args()
    compileall.compile_dir(Path(samefacts.__file__).parent, quiet=1)  # as pip does when it installs
    bench = Bench(options)
    for name in options.only:
        with TemporaryDirectory() as folder, bench.part(name):
            PARTS[name](bench, Path(folder))
    return bench.summarise()


if __name__ == "__main__":
    sys.exit(main())
