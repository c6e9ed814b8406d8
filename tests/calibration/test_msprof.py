"""The reader of the profiler's files. The samples have the vendor's columns in its order, and made-up numbers."""

import csv
import io
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from npuemu import UsageError, load_chip
from npuemu.calibration import sheet
from npuemu.calibration.msprof import read_measurements

SAMPLES = Path(__file__).with_name("samples")
SUMMARY, PAIR = SAMPLES / "op_summary_1.csv", SAMPLES / "one_launch"
HEAD = "Op Name,Task Duration(us),Block Dim\n"


def saved(text, change=lambda rows: rows, **dialect):
    stream = io.StringIO()
    csv.writer(stream, **dialect).writerows(change(list(csv.reader(io.StringIO(text)))))
    return stream.getvalue()


def localised(rows, grouping, mark):
    def cell(text):
        if number := re.fullmatch(r"(\d+)(\.\d+)?\t?", text):
            return f"{int(number[1]):,}".replace(",", grouping) + (number[2] or "").replace(".", mark)
        return text

    return [list(map(cell, row)) for row in rows]


VARIANTS = {
    "bom and crlf": lambda text: saved(text).encode("utf-8-sig"),
    "utf-16 with tabs": lambda text: saved(text, delimiter="\t").encode("utf-16"),
    "gbk title": lambda text: ("性能数据\n\n" + text + ",,\n\n").encode("gbk"),
    "decimal commas": lambda text: saved(text, lambda rows: localised(rows, ".", ","), delimiter=";").encode(),
    "quoted decimal commas": lambda text: saved(text, lambda rows: localised(rows, "\u00a0", ",")).encode(),
    "thousands": lambda text: saved(text, lambda rows: localised(rows, ",", "."), quoting=csv.QUOTE_ALL).encode(),
    "start time kept as text": lambda text: re.sub(r"(\d)\.(?=\d+[;\r])", r"\1,", saved(text, delimiter=";")).encode(),
    "total row": lambda text: (text + "Total,,5" + "," * (text.split("\n")[0].count(",") - 2)).encode(),
    "upper case": lambda text: saved(text, lambda rows: [[name.upper() for name in rows[0]], *rows[1:]]).encode(),
    "rows reversed": lambda text: saved(text, lambda rows: rows[:1] + rows[:0:-1]).encode(),
    "columns reversed": lambda text: saved(
        text, lambda rows: [(row + [""] * (len(rows[0]) - len(row)))[::-1] for row in rows]
    ).encode(),
    "no last column": lambda text: saved(text, lambda rows: [row[: len(rows[0]) - 1] for row in rows]).encode(),
}


def contents(*paths):
    return [replace(row, file=None, line=0, series="") for row in read_measurements(paths)]


def test_op_summary():
    add, on_cpu, matmul = read_measurements([SUMMARY])
    assert (add.name, add.block_dim, add.duration_us, add.line) == ("add", 8, 12.48, 2)
    assert {pipe: time for pipe, time in add.pipes.items() if time} == {
        "aiv_vec": 2.1,
        "aiv_scalar": 0.525,
        "aiv_mte2": 8.4,
        "aiv_mte3": 4.2,
    }
    assert (on_cpu.block_dim, on_cpu.pipes) == (0, {})
    assert (matmul.pipes["aic_mac"], matmul.shapes) == (1000, "1024,512;512,2048")
    assert matmul.cycles_per_us == {"aic": 1800, "aiv": 1800}


def test_cores_are_averaged_by_kind_and_multiplied_by_the_rounds():
    (launch,) = read_measurements([PAIR / "PipeUtilization.csv", PAIR / "OpBasicInfo.csv", PAIR])
    assert (launch.name, launch.duration_us, launch.block_dim, launch.clock_mhz) == ("fused_mix_aic", 21.16, 2, 1650)
    times = launch.pipe_times(load_chip("Ascend910B1"))
    assert (times["aic_mac"], times["aiv_vec"], times["aic_mte2"], times["aiv_mte2"]) == (10, 3, 14.5, 5)
    times = launch.pipe_times(load_chip("Ascend910B1", cube_cores=1, vector_cores=2))
    assert (times["aic_mac"], times["aiv_vec"]) == (20, 6)


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_trip_through_a_spreadsheet_changes_nothing(variant, tmp_path):
    for file in (SUMMARY, *PAIR.iterdir()):
        (tmp_path / file.name).write_bytes(VARIANTS[variant](file.read_text()))
    assert contents(tmp_path) == contents(PAIR, SUMMARY)


def test_folders_are_read_in_the_order_of_their_numbers(tmp_path):
    for number in (10, 2):
        folder = tmp_path / "fused" / str(number)
        folder.mkdir(parents=True)
        shutil.copy(PAIR / "PipeUtilization.csv", folder / "PipeUtilization_20250102.csv")
        (folder / "OpBasicInfo_20250101.csv").write_text(f"{HEAD}fused,{number},2\n")
    assert [(row.duration_us, row.pipes["aic_mac"]) for row in read_measurements([tmp_path])] == [(2, 10), (10, 10)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("PK\3\4", "workbook"),
        ("a,b\n1,2\n", "not from the profiler"),
        (HEAD, "no rows"),
        ("Op Name,Task Duration(ms),Block Dim\nk,1,8\n", r"no column `Task Duration\(us\)`"),
        (HEAD.strip() + ",block dim\nk,1,8,4\n", "twice"),
        (HEAD + "k,fast,8\n", "line 2: 'fast' under `Task Duration.* not a number"),
        (HEAD + ",1,8\n", "line 2: it has no `Op Name`"),
        (HEAD + "k,-1,8\n", "line 2: '-1'"),
        (HEAD + "k,1e999,8\n", "line 2: '1e999'"),
        (HEAD + "k,1,8.5\n", "line 2: '8.5' .* whole"),
        (HEAD + "k,1,5,8\n", "line 2: it has 4 cells under 3"),
        (HEAD + 'k,"1,234",8\n', "line 2: .* could be 1.234 or 1234"),
        (HEAD.replace(",", ";") + "k;1.234;8\n", "line 2: .* could be 1.234 or 1234"),
        (HEAD.replace(",", ";") + "k;1,5;8\nk;1.5;8\n", "line 3: .* another decimal mark"),
        ((PAIR / "PipeUtilization.csv").read_text(), "needs the OpBasicInfo.csv"),
    ],
    ids=lambda value: value[-20:],
)
def test_refusals_name_the_file_and_the_cause(text, message, tmp_path):
    (tmp_path / "mine.csv").write_text(text)
    with pytest.raises(UsageError, match=f"mine.csv.*{message}"):
        read_measurements([tmp_path / "mine.csv"])


@pytest.mark.parametrize(
    ("rows", "message"),
    [("k,1,1\n", "line 5: it is not a core"), ("k,1,20\n", "rows for 6 cores"), ("k,1,2\nk,1,2\n", "not a pair")],
)
def test_files_of_different_launches_are_not_paired(rows, message, tmp_path):
    (tmp_path / "OpBasicInfo.csv").write_text(HEAD + rows)
    with pytest.raises(UsageError, match=message):
        read_measurements([tmp_path, PAIR / "PipeUtilization.csv"])


def test_missing_and_oversized_input(tmp_path, monkeypatch):
    monkeypatch.setattr(sheet, "MAX_FILE_BYTES", 100)
    for path, message in ((tmp_path, "holds no"), (tmp_path / "none.csv", "cannot read"), (SUMMARY, "limit")):
        with pytest.raises(UsageError, match=message):
            read_measurements([path])
