"""Names for the three kinds of array that the statistics pass around."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Rows = NDArray[np.intp]  # positions of rows, or a whole-number code for each row
