"""`python -m benchmarks [NAME ...]` measures those modules, or all, and prints Markdown tables."""

import sys
from importlib import import_module
from pathlib import Path

everything = [
    path.stem
    for path in sorted(Path(__file__).parent.glob("[a-z]*.py"))
    if "\ndef measure(" in path.read_text()
]
for name in sys.argv[1:] or everything:
    print(f"\n## {name}\n\n| What | Target | Measured | Detail |\n|---|---|---|---|", flush=True)
    for figure in import_module(f"benchmarks.{name}").measure():
        print(figure.row(), flush=True)
