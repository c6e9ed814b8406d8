"""A kernel that hands a registered Matmul to a script, and the matrices to try it on."""

from types import SimpleNamespace

import numpy as np
import pytest

import npuemu
from npuemu import asc

P, ND, NZ = asc.TPosition, asc.CubeFormat.ND, asc.CubeFormat.NZ
both_modes = pytest.mark.parametrize("cube_only", [False, True], ids=["served", "cube-only"])


@asc.jit
def drive(x0, x1, x2, x3, x4, workspace, tiling, names: asc.ConstExpr, build: asc.ConstExpr, script: asc.ConstExpr):
    pipe, mm = asc.TPipe(), build()
    asc.adv.register_matmul(pipe, workspace, mm, tiling)
    t = SimpleNamespace(pipe=pipe, workspace=workspace, tiling=tiling, core=int(asc.get_block_idx()))
    for name, address in zip(names, (x0, x1, x2, x3, x4), strict=False):
        setattr(t, name, asc.GlobalTensor())
        getattr(t, name).set_global_buffer(address)
    script(mm, t)


def launch(script, tiling, arrays, *, cube_only=False, cores=1, workspace=1 << 20, config=None, device=None, **kinds):
    """Run `script(mm, tensors)` on the first `cores` cores, under strict checks, and insist on no findings.

    `arrays` names a, b, c and up to two more. `kinds` gives a, b or c other fields of its MatmulType.
    """

    def build():
        types = {
            name: asc.adv.MatmulType(
                **{"position": P.GM, "format": ND, "dtype": asc.DataType(arrays[name].dtype.name)} | kinds.get(name, {})
            )
            for name in ("a", "b", "c", "bias")
            if name in arrays
        }
        return asc.adv.Matmul(**types, matmul_config=config)

    def on_first_cores(mm, t):
        if t.core < cores:
            script(mm, t)

    padded = [*arrays.values(), *(np.zeros(1, np.uint8) for _ in range(5 - len(arrays)))]
    with npuemu.Device(**{"check": "strict"} | (device or {})):
        done = drive[cores if cube_only else -(-cores // 2)](
            *padded,
            npuemu.workspace(workspace),
            tiling,
            tuple(arrays),
            build,
            on_first_cores,
            matmul_cube_only=cube_only,
        )
    assert not [finding for finding in done.findings if finding.severity != "note"]
    return done


def tiling_for(m, n, k, base=(32, 32, 32), **fields):
    """A hand-made tiling of one piece, with its steps, depths and double buffers left at 0."""
    sizes = {"m": m, "n": n, "k_a": k, "k_b": k, "single_core_m": m, "single_core_n": n, "single_core_k": k}
    return asc.adv.TCubeTiling(**sizes | dict(zip(("base_m", "base_n", "base_k"), base, strict=True)) | fields)


def integers(dtype, *shape, seed=0):
    """Small whole numbers, whose products add up exactly in every type of sum."""
    return np.random.default_rng([seed, *shape]).integers(-4, 5, shape).astype(dtype)


def matrices(m, n, k, dtype="float16", result=None):
    result = result or ("int32" if dtype == "int8" else "float32")
    return {"a": integers(dtype, m, k), "b": integers(dtype, k, n, seed=1), "c": np.full((m, n), 77, result)}


def product(a, b):
    return a.astype(np.float64) @ b.astype(np.float64)


def to_nz(matrix, group, unit=16):
    """Column groups, each with its rows padded to a multiple of `unit`."""
    padded = np.pad(matrix, ((0, -len(matrix) % unit), (0, -matrix.shape[1] % group)))
    return np.ascontiguousarray(padded.reshape(len(padded), -1, group).transpose(1, 0, 2))


def tiles_of(matrix, base_m, base_n, n_first=False):
    places = [(top, left) for left in range(0, matrix.shape[1], base_n) for top in range(0, len(matrix), base_m)]
    return [matrix[top : top + base_m, left : left + base_n] for top, left in (sorted(places) if n_first else places)]


def load(mm, t):
    mm.set_tensor_a(t.a)
    mm.set_tensor_b(t.b)
    if hasattr(t, "bias"):
        mm.set_bias(t.bias)


def all_at_once(mm, t):
    load(mm, t)
    mm.iterate_all(t.c)
    mm.end()


def store(dst, src, count):
    """UB to GM, with no flags: a Matmul orders its result before the caller's later work."""
    asc.data_copy_pad(dst, src, asc.DataCopyExtParams(1, count * src.dtype.sizeof(), 0, 0, 0))


def fault(code, text):
    def check(error):
        return any(
            finding.code == code and text in f"{finding.message} {finding.fix}" for finding in error.launch.findings
        )

    return pytest.raises(npuemu.KernelError, check=check)
