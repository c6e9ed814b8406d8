import asc.runtime.config as config
import doubling
import pytest

torch = pytest.importorskip("torch")


@pytest.mark.parametrize("dtype", [torch.float16, torch.int32])
@pytest.mark.parametrize("backend", list(config.Backend))
def test_double(backend, dtype):
    config.set_platform(backend)
    x = torch.arange(256, dtype=dtype, device="npu" if backend is config.Backend.NPU else "cpu")
    z = torch.zeros_like(x)
    doubling.launch(x, z)
    assert torch.equal(z, 2 * x)


@pytest.mark.parametrize("move", [lambda x: x.npu(), lambda x: x.to("npu:0"), lambda x: x.to(device="npu")])
def test_in_place_on_a_card(move):
    import torch_npu

    assert torch_npu.npu.is_available()
    host = torch.ones(128)
    x = move(host)
    doubling.launch(x, x)
    torch.npu.synchronize()
    assert torch.equal(x.cpu(), 2 * host)


def test_a_device_object():
    host = torch.ones(64)
    assert host.to(torch.device("npu:0")).data_ptr() != host.data_ptr() == host.to(torch.device("cpu")).data_ptr()
    x = torch.ones(64, device=torch.device("npu", 0))
    doubling.launch(x, x)
    assert x.sum() == 128
