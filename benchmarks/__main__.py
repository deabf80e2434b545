"""Run the named benchmarks, or all of them, and print their tables as Markdown."""

import importlib
import pkgutil
import sys

import benchmarks

everything = [
    module.name
    for module in pkgutil.iter_modules(benchmarks.__path__)
    if module.name not in ("__main__", "harness")
]
for name in sys.argv[1:] or everything:
    module = importlib.import_module(f"benchmarks.{name}")
    print(f"## {name}\n\n{module.__doc__}\n")
    print("| case | simstudy | baseline | ratio | target | met |\n" + "| --- " * 6 + "|")
    for *cells, met in module.run():
        print("| " + " | ".join([*cells, "yes" if met else "**no**"]) + " |", flush=True)
    print()
