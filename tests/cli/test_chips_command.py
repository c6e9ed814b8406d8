from pathlib import Path

import npuemu
from npuemu.chips import chip_names


def row(out, key):
    (line,) = (line for line in out.splitlines() if line.split()[0] == key)
    return line.split(maxsplit=2)[1:]


def test_the_table_has_every_chip(cli):
    status, out, _ = cli("chips")
    assert status == 0
    assert [line.split()[0] for line in out.splitlines()[1:-1]] == list(chip_names())
    assert row(out, "Ascend910B3")[0] == "1800"


def test_every_figure_has_its_whole_source_and_assumed_ones_a_mark(cli):
    chip = npuemu.load_chip("Ascend910B4")
    out = cli("chips", "ascend910b4").out
    for key, figure in chip.figures().items():
        value, source = row(out, key)
        assert (float(value.rstrip("*")), source) == (figure, chip.source(key))
        assert value.endswith("*") == source.startswith("assumed")


def test_a_users_file_is_shown_as_text(cli):
    Path("mine.toml").write_text('name = "[red]x[/b]"\nclock_mhz = 1234\n[sources]\nclock_mhz = "[/] :cat:"')
    out = cli("chips", "mine.toml").out
    assert out.startswith("[red]x[/b]: ")
    assert row(out, "clock_mhz") == ["1234", "[/] :cat:"]


def test_an_unknown_chip_or_command_is_refused(cli):
    assert cli("chips", "Pentium").is_refusal("unknown chip", "Ascend910B1")
    assert cli("fly").is_refusal("invalid choice")
    assert cli().status == 2
