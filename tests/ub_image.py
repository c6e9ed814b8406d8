"""Runs a few calls on an image of UB, so that a test can compare every byte with a model's."""

import numpy as np
import pytest

import npuemu
from npuemu import asc

SIZE = 160 * 1024


def at(address, dtype, size=0):
    """A tensor of a NumPy type. Without a size, it reaches to the end of UB."""
    return asc.LocalTensor(asc.DataType(np.dtype(dtype).name), asc.TPosition.VECCALC, address, size)


@asc.jit(auto_sync=False)
def _on_image(image, body: asc.ConstExpr):
    gm = asc.GlobalTensor()
    gm.set_global_buffer(image)
    asc.data_copy(at(0, np.uint8), gm, SIZE)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    body()
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    asc.data_copy(gm, at(0, np.uint8), SIZE)


def noise(seed=0):
    return np.frombuffer(np.random.default_rng(seed).bytes(SIZE), np.uint8).copy()


def put(image, address, values):
    image[address : address + values.nbytes] = values.ravel().view(np.uint8)
    return image


def launch(body, image=None, timing_only=False):
    """`body` calls the kernel API, with no synchronisation added. The image is updated in place."""
    with npuemu.Device(timing_only=timing_only):
        return _on_image[1](noise() if image is None else image, body)


def warnings(body, image=None):
    """The codes of the findings other than notes."""
    return [finding.code for finding in launch(body, image).findings if finding.severity != "note"]


def run(body, image):
    """The image after `body`, which must be faultless and take the same cycles in a timing-only launch."""
    timed = launch(body, image.copy(), timing_only=True)
    after = image.copy()
    computed = launch(body, after)
    assert [finding.message for finding in computed.findings if finding.severity != "note"] == []
    assert timed.cycles == computed.cycles
    return after


def assert_same(got, expected, dtype=np.uint8):
    """Bit for bit, except that in a float type any NaN stands for any other."""
    got, expected = got.view(dtype), expected.view(dtype)
    bits = f"u{got.itemsize}"
    wrong = np.flatnonzero((got.view(bits) != expected.view(bits)) & ((got == got) | (expected == expected)))
    assert not wrong.size, f"at bytes {wrong[:8] * got.itemsize}: {got[wrong[:8]]}, not {expected[wrong[:8]]}"


def fault(body, image=None):
    """The code of the error that stops `body`, which must be reported at the line that calls it."""
    with pytest.raises(npuemu.KernelError) as raised:
        launch(body, image)
    finding = raised.value.launch.errors[0]
    with open(__file__) as source:
        assert source.read().splitlines()[finding.locations[0].line - 1].strip() == "body()"
    return finding.code
