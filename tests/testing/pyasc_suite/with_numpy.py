import doubling
import numpy as np
import pytest


@pytest.mark.parametrize("length", [128, 100])
def test_double(length):
    x = np.arange(length, dtype=np.float32)
    z = np.zeros_like(x)
    doubling.launch(x, z)
    np.testing.assert_array_equal(z, 2 * x)
