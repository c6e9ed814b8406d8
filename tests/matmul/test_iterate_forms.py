"""`iterate` is a `with` block. The forms that C++ suggests are refused, not ignored."""

import numpy as np
import pytest
from matmul_kernels import tiling_for

import npuemu
from npuemu import asc


@asc.jit(matmul_cube_only=True)
def misuse(x, workspace, tiling, form: asc.ConstExpr[str]):
    kind = asc.adv.MatmulType(asc.TPosition.GM, asc.CubeFormat.ND, asc.float32)
    product, pipe = asc.adv.Matmul(a=kind, b=kind, c=kind), asc.TPipe()
    asc.adv.register_matmul(pipe, workspace, product, tiling)
    gm = asc.GlobalTensor()
    gm.set_global_buffer(x)
    product.set_tensor_a(gm)
    product.set_tensor_b(gm)
    if form == "statement":
        product.iterate()
    else:
        while product.iterate():
            product.get_tensor_c(gm[1024:])


@pytest.mark.parametrize("form", ["statement", "while"])
def test_iterate_outside_a_with_is_refused(form):
    with npuemu.Device(), pytest.raises(npuemu.UsageError, match=r"test_iterate_forms.py:2\d: .*with matmul.iterate"):
        misuse[1](np.zeros(2048, np.float32), npuemu.workspace(1024), tiling_for(32, 32, 32), form)
