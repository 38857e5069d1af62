"""How often is one real network, trained on two disjoint triples of seeds, called different from itself?

python benchmarks/self_comparison.py [--pairs 20] [OVERRIDE ...]
"""

import argparse

from forecastlab.cli.config import Composer
from forecastlab.core.run import make_run
from forecastlab.core.spec import RunSpec, data_source
from forecastlab.runs.candidate import Candidate
from forecastlab.selection.comparisons import compare_candidates
from forecastlab.selection.ranking import rank


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=20)
    parser.add_argument("overrides", nargs="*")
    arguments = parser.parse_args()
    settings = Composer().settings(["model=diffusion_road", "data.stops=12", "trainer.epochs=5", *arguments.overrides])
    panel, different = data_source(settings["data"]).load(), 0
    for first in range(0, 6 * arguments.pairs, 6):
        specs = (RunSpec.of(settings | {"seed": seed}, panel) for seed in range(first, first + 6))
        runs = [make_run(spec) for spec in specs]
        a, b = Candidate("a", {}, runs[:3]), Candidate("b", {}, runs[3:])
        pair = compare_candidates(rank("self", "self", "", {}, [a, b], runs[0])).between(a, b)
        assert pair.testable
        different += pair.verdict != "cannot tell"
        print(f"Seeds {first}-{first + 5}: difference {pair.difference.value:+.4f}, p {pair.p_adjusted:.3f}")
    print(f"Called different: {different} of {arguments.pairs}")


if __name__ == "__main__":
    main()
