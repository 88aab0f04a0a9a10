"""The pKa study's tables and figures. Name some parts of config.toml, or none to run them all."""

import sys
from pathlib import Path

from experiments.pka import benchmark, measured, paper_tables, selection
from experiments.reference_data import config_of

PARTS = {
    "table1": paper_tables.null_models,
    "table2": paper_tables.monte_carlo,
    "tables3and4": paper_tables.greedy,
    "table5": paper_tables.noise,
    "sizes": selection.sizes,
    "recovery": selection.recovery,
    "snase": measured.snase,
    "f_curve": selection.f_curve,
    "real": measured.real,
    "benchmark": benchmark.benchmark,
}

if __name__ == "__main__":
    config = config_of(__file__)
    if unknown := set(sys.argv[1:]) - PARTS.keys():
        sys.exit(f"There is no part {min(unknown)}. Choose from {', '.join(PARTS)}.")
    (out := Path(config["out"])).mkdir(parents=True, exist_ok=True)
    for name in sys.argv[1:] or PARTS:
        print(f"\n{name}")
        PARTS[name](config[name], out)
