"""`python -m benchmarks [NAME ...]` measures those modules, or all, and prints Markdown tables.

With `--update` it also puts them into docs/benchmarks.md.
"""

import sys
from importlib import import_module
from pathlib import Path

from benchmarks.harness import HEADER, ROOT, update_page

everything = [
    path.stem
    for path in sorted(Path(__file__).parent.glob("[a-z]*.py"))
    if "\ndef measure(" in path.read_text()
]
for name in [word for word in sys.argv[1:] if word != "--update"] or everything:
    print(f"\n## {name}\n\n{HEADER}", flush=True)
    rows = []
    for figure in import_module(f"benchmarks.{name}").measure():
        rows += [] if figure.is_minor else [figure.row()]
        print(figure.row(), flush=True)
    if "--update" in sys.argv:
        update_page(ROOT / "docs" / "benchmarks.md", name, rows)
