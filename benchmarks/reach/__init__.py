"""How much of a release's Python the suite runs, and how many random bugs in it the suite catches.

    python -m benchmarks.reach TREE --out DIR [--mutants 100] [--seed 0] [-n 2] [-- PYTEST_ARGS]

A line is a statement inside a function of the packages in `lines.PACKAGES`. The first call runs the
suite on a marked copy of the tree, and saves which test ran which line. Later calls with the same
DIR reuse that.

Each mutant changes one line that the suite ran. It meets only the tests that ran this line, and of
those only as many as fit into --seconds, so the share that is caught is a lower bound. Some mutants
change no behaviour: read the survivors, which are printed.
"""
