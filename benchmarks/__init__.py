"""Times truefit beside its peers. Run `python -m benchmarks --help`."""

import os

# These pin OpenBLAS to an older processor's kernels, and are read when NumPy loads.
for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(variable, None)
