from pathlib import Path

import pytest

import npuemu
from npuemu.asc.runtime.config import Platform
from npuemu.chips import chip_names

SAMPLE = Path(__file__).with_name("format1.toml")


@pytest.mark.parametrize(
    ("name", "figures"),
    [  # from the vendor's platform files
        ("Ascend910B1", (24, 48, 1850, 192, 64)),
        ("ascend910b2", (24, 48, 1800, 192, 64)),
        ("910B3", (20, 40, 1800, 192, 64)),
        ("ASCEND910B4", (20, 40, 1500, 96, 32)),
        ("Ascend910B4_1", (20, 40, 1500, 168, 32)),
        ("Ascend910_9362", (20, 40, 1500, 168, 32)),
        ("Ascend910_9392", (24, 48, 1850, 192, 64)),
        ("Ascend950", (32, 64, 1650, 128, 128)),
        ("ascend950pr_957B", (28, 56, 1650, 112, 112)),
        ("950DT_9591", (36, 72, 1800, 128, 144)),
    ],
)
def test_shipped_chips(name, figures):
    chip = npuemu.load_chip(name)
    assert (chip.cube_cores, chip.vector_cores, chip.clock_mhz, chip.l2_mib, chip.hbm_gib) == figures


def test_every_platform_has_a_chip_and_every_figure_a_source():
    assert set(chip_names()) >= {platform.value for platform in Platform}
    for chip in map(npuemu.load_chip, chip_names()):
        for key in chip.figures():
            assert chip.source(key).startswith(("documented", "measured", "inferred", "assumed", "fitted")), key


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: ("# my card\n\n" + text.replace("clock_mhz", "Clock_MHz").replace("Ascend", "ascend")).encode(),
    ],
)
def test_a_chip_file_of_format_1_opens(tmp_path, saved):
    path = tmp_path / "card.toml"
    path.write_bytes(saved(SAMPLE.read_text()))
    chip = npuemu.Device(path).chip
    assert (chip.name, chip.clock_mhz, chip.hbm_gbps, chip.vector_cores) == ("Bench card", 1650, 800, 40)
    assert (chip.repeat_cycles["add"], chip.repeat_cycles["sub"]) == (2, 1)
    assert chip.source("hbm_gbps") == "measured: a streaming read on our card"
    assert chip.source("clock_mhz") == "given in card.toml"
    assert npuemu.load_chip("Ascend910B4").repeat_cycles["add"] == 1


def test_a_file_takes_its_architecture_from_its_base(tmp_path):
    (tmp_path / "card.toml").write_text('base = "ascend950"\n[simt]\nwarp_schedulers = 2')
    chip = npuemu.load_chip(tmp_path / "card.toml")
    assert (chip.architecture, chip.simt["warp_schedulers"], "loop_mode" in chip.features) == (3510, 2, True)
    assert not npuemu.load_chip("Ascend910B1").simt


def test_a_copy_of_atlas_a2s_own_file_is_a_chip_file(tmp_path):
    shipped = Path(npuemu.__file__).with_name("chips") / "data" / "atlas_a2.toml"
    (tmp_path / "card.toml").write_bytes(shipped.read_bytes())
    assert npuemu.load_chip(tmp_path / "card.toml").figures() == npuemu.load_chip("Ascend910B1").figures()


def test_a_file_can_build_on_another(tmp_path):
    (tmp_path / "card.toml").write_text(SAMPLE.read_text())
    (tmp_path / "half.toml").write_text('base = "card.toml"\nvector_cores = 20')
    chip = npuemu.load_chip(tmp_path / "half.toml")
    assert (chip.name, chip.vector_cores, chip.clock_mhz) == ("half", 20, 1650)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"clock_mz = 1", "no figure 'clock_mz'; did you mean 'clock_mhz'"),
        (b"clock_mhz = 0", "clock_mhz cannot be 0"),
        (b"clock_mhz = nan", "clock_mhz cannot be nan"),
        (b'clock_mhz = "fast"', "clock_mhz cannot be 'fast'"),
        (b"vector_cores = 1.5", "vector_cores cannot be 1.5"),
        (b"ub_bytes = 1000", "multiple of 32"),
        (b"clock_mhz = 1,650", "not valid TOML.*line 1"),
        (b"architecture = 3510", "`architecture` comes from the base, Ascend910B1"),
        (b"simt.warp_schedulers = 2", "no figure 'simt.warp_schedulers'"),
        (b"format = 2", "format 2"),
        (b'base = "card.toml"', "its own base"),
        (b'base = "Ascend1"', "unknown chip 'Ascend1'"),
        (b'[sources]\nclock = "me"', "not a figure"),
        ("clock_mhz = 1".encode("utf-16"), "not UTF-8"),
        (b"", "empty"),
        pytest.param(b"#" * (1 << 21), "limit", id="huge"),
    ],
)
def test_a_wrong_file_gets_its_cause_named(tmp_path, content, message):
    (tmp_path / "card.toml").write_bytes(content)
    with pytest.raises(npuemu.UsageError, match=f"card.toml: .*{message}"):
        npuemu.load_chip(tmp_path / "card.toml")
