"""The reader of AIPP's configurations, on files as people save them and on damaged ones."""

import json
import re

import pytest
from aipp_cases import atc
from hypothesis import given, settings
from hypothesis import strategies as st

import npuemu
from npuemu.ops import aipp

SAMPLE = """\
# 预处理配置: {裁剪} 與 "歸一化" 許
aipp_op{
\taipp_mode:static   # 静态
\tinput_format : YUV420SP_U8
\trelated_input_name: "image # 1 }"
\tcrop: true# 抠图
\tload_start_pos_h : 2  load_start_pos_w:4
\tcrop_size_h: 10, crop_size_w: 12;
\tcsc_switch : true
\tmatrix_r1c1 : -88
\tmean_chn_0 :104
\tvar_reci_chn_2: 0.25 }"""
FIELDS = {
    "aipp_mode": "static",
    "input_format": "YUV420SP_U8",
    "crop": True,
    "load_start_pos_h": 2,
    "load_start_pos_w": 4,
    "crop_size_h": 10,
    "crop_size_w": 12,
    "csc_switch": True,
    "matrix_r1c1": -88,
    "mean_chn_0": 104,
    "var_reci_chn_2": 0.25,
}
JSON = json.dumps(FIELDS, indent=1)


def tiled(config, **more):
    return aipp.tiling(images_shape=(1, 16, 16, 3), config=config, cores=1, **more)


def assert_is_the_sample(config):
    plan = tiled(config)
    crop = plan.crop_start_pos_h, plan.crop_start_pos_w, plan.crop_size_h, plan.crop_size_w
    assert (plan.tiling_key, crop, plan.csc_matrix[1]) == (5, (2, 4, 10, 12), (298, -88, -208))
    assert (plan.dtc_pixel_mean_chn, plan.dtc_pixel_var_reci_chn) == ((104, 0, 0, 0), (1, 1, 0.25, 1))


@pytest.mark.parametrize("text", [SAMPLE, JSON], ids=["atc", "json"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gbk", "utf-16", "utf-16-be"])
def test_files_as_they_are_saved(tmp_path, text, newline, encoding):
    (path := tmp_path / "{a}.cfg").write_bytes(text.replace("\n", newline).encode(encoding))
    assert_is_the_sample(path)
    assert_is_the_sample(str(tmp_path / ".." / tmp_path.name / path.name))
    path.write_bytes(text.replace("104", "256").replace("\n", newline).encode(encoding))
    with pytest.raises(npuemu.UsageError, match=r"\{a\}\.cfg, line 11: `mean_chn_0` is '256'"):
        tiled(path)


@pytest.mark.parametrize(
    "text",
    [
        SAMPLE,
        SAMPLE.encode("gbk"),
        SAMPLE.upper(),
        "\ufeff" + SAMPLE.replace("\t", "\u3000\u00a0"),
        SAMPLE.replace("aipp_op{", "aipp_op :\n<").removesuffix("}") + ">",
        SAMPLE.replace("104", "0x68").replace("0.25", "+25e-2f").replace("true", "1"),
        SAMPLE.replace("104", "104.0 mean_chn_0: 104.0 padding: False left_padding_size: wide resize: false"),
        json.dumps({name: json.dumps(value).strip('"') for name, value in FIELDS.items()}),
        aipp.read_config(JSON),
    ],
    ids=range(9),
)
def test_other_spellings(text):
    assert_is_the_sample(text)


def test_blocks_are_picked_by_rank():
    second = atc(related_input_rank=2, mean_chn_0=2)
    text = second + atc(mean_chn_0=7)
    assert [tiled(text, rank=rank).dtc_pixel_mean_chn[0] for rank in (None, 0, 2)] == [7, 7, 2]
    assert tiled(second).dtc_pixel_mean_chn[0] == 2
    with pytest.raises(npuemu.UsageError, match="no block with related_input_rank 1; `rank` may be 0, 2"):
        tiled(text, rank=1)


def test_an_unknown_field_gets_a_warning_and_a_guess():
    with pytest.warns(UserWarning, match="line 4: the unknown field 'mean_chn0' is ignored; is it `mean_chn_0`"):
        assert tiled(atc(mean_chn0=9)).dtc_pixel_mean_chn[0] == 0


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (atc(crop="ture"), "line 4: `crop` is 'ture', and must be true or false"),
        (atc(mean_chn_3=1.5), "line 4: `mean_chn_3` is '1.5', and must be a whole number from 0 to 255"),
        (atc(mean_chn_0="010"), "line 4: `mean_chn_0` .* octal"),
        (atc(mean_chn_0="9" * 5000), r"line 4: `mean_chn_0` is '9{40}\.\.\.'"),
        (atc(min_chn_0="nan"), "line 4: `min_chn_0`"),
        (atc(min_chn_0="1_0"), "line 4: `min_chn_0`"),
        (atc(var_reci_chn_1=65505), "line 4: `var_reci_chn_1`"),
        (atc(min_chn_0="123,675"), "line 4: .* after `min_chn_0` and its value '123', and found '675'"),
        (atc(min_chn_0="1/255"), "line 4: .* after `min_chn_0`"),
        (atc(crop=""), "line 4: expected a value for `crop`"),
        (atc(crop="", padding=True), "line 4: .* `crop`"),
        (atc(crop="true // yes"), "line 4: .* comments start with #"),
        (atc(crop=True).replace("crop:", "crop\uff1a"), "line 4: expected `:` after `crop`.* use ASCII"),
        (atc(crop="true\ncrop: false"), "line 5: `crop` is 'false', but was 'true' at .* line 4"),
        (atc("NV12"), "line 3: `input_format` is 'NV12', and must be YUV420SP_U8, "),
        (atc(csc_switch=True, matrix_r2c1=32677), "line 5: `matrix_r2c1`"),
        (atc(csc_switch=True, input_bias_2=-1), "line 5: `input_bias_2`"),
        (atc(ax_swap_switch=True), "line 4: `ax_swap_switch` is for XRGB8888_U8"),
        (atc(src_image_size_w=17), "line 4: `src_image_size_w` is 17, but the images"),
        (atc(crop=True, crop_size_h=9, load_start_pos_h=8), "line 5: `crop_size_h` is 9, .* passes the source's 16"),
        (atc("YUV420SP_U8", crop=True, load_start_pos_h=1), "line 5: `load_start_pos_h` is 1, and must be even"),
        (atc(padding=True, top_padding_size=33), "line 5: `top_padding_size`"),
        (atc(resize=True), "line 4: `resize` asks for resizing, which is unsupported"),
        (atc(support_rotation=True), "line 4: `support_rotation`"),
        (atc() + atc(), "line 5: `related_input_rank` is 0, as in the block at .* line 1"),
        (atc()[:-2], "line 3: .* found the end of the text"),
        (atc()[:-2] + atc(), "line 4: .* found 'aipp_op'"),
        (atc() + "}", "line 5: expected `aipp_op {`"),
        ("aipp_op {\n}", "line 1: `aipp_mode` is missing"),
        ("aipp_op { aipp_mode: static }", "line 1: `input_format` is missing"),
        ("# nothing\n", "is empty"),
        ("no_such.cfg", "cannot read the configuration no_such.cfg"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "is not text"),
        (JSON.replace("104", "null"), "line 11: `mean_chn_0` is 'null'"),
        (JSON.replace("104", "NaN"), "line 11: `mean_chn_0` is 'NaN'"),
        (JSON.replace("104", "[1, 2]"), "line 11: 'mean_chn_0' holds several values"),
        (JSON.replace("104", "10 4"), "line 11: broken JSON after `mean_chn_0`"),
        (f"[{JSON}]", "one flat object"),
        ('{"a":' * 40_000, "one flat object"),
        ("aipp_op {" + '"\\' * 100_000, "line 1"),
        (atc(min_chn_0="1" * 200_000 + "x"), "line 4: `min_chn_0`"),
        (atc(mean_chn_0="0" * 200_000 + "x"), "line 4: `mean_chn_0`"),
        (atc() + "#" * (1 << 18), "larger than the limit of 256 KiB"),
    ],
    ids=lambda value: value[:30],
)
def test_a_wrong_one_gets_its_line_and_field_named(text, cause):
    with pytest.raises(npuemu.UsageError, match=cause):
        tiled(text)


def test_a_huge_file_is_not_read(tmp_path):
    with (tmp_path / "huge.cfg").open("wb") as stream:
        stream.truncate(1 << 33)
    with pytest.raises(npuemu.UsageError, match=r"huge\.cfg is larger than the limit"):
        tiled(tmp_path / "huge.cfg")


GAPS = st.lists(st.sampled_from([" ", "\t", "\n", "\r\n", "# crop: false } 注释\n"]), max_size=2).map("".join)


@settings(max_examples=30, deadline=None)
@given(st.permutations(list(FIELDS.items())), st.lists(GAPS, min_size=3, max_size=3))
def test_order_spacing_and_comments_do_not_matter(fields, gaps):
    body = "".join(f"{name}{gaps[0]}:{gaps[1]}{value}{gaps[2] or ' '}" for name, value in fields)
    assert_is_the_sample(f"{gaps[2]}aipp_op{gaps[1]}{{{gaps[0]}{body}}}{gaps[0]}")


PIECES = st.sampled_from([*"{}[]<>:,;#\"'\\\n\0-.e", "aipp_op", "1e999", "9" * 30, "\\ud800", "null"]).map(str.encode)
EDITS = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 12), PIECES | st.binary(max_size=4)), min_size=1, max_size=4)


@pytest.mark.filterwarnings("ignore:.*unknown field")
@settings(max_examples=300, deadline=None)
@given(st.sampled_from([SAMPLE.encode(), SAMPLE.encode("gbk"), SAMPLE.encode("utf-16"), JSON.encode()]), EDITS)
def test_damaged_text_is_read_or_refused_in_one_short_line(data, edits):
    for share, removed, piece in edits:
        at = int(share * len(data))
        data = data[:at] + piece + data[at + removed :]
    try:
        outcome = f"key {tiled(data).tiling_key}"
    except npuemu.UsageError as error:
        outcome = str(error)
    assert re.fullmatch(r"key \d|the configuration.{1,500}", outcome)
    assert outcome.isprintable()


@pytest.mark.parametrize("text", [SAMPLE, JSON], ids=["atc", "json"])
def test_no_truncation_is_taken_for_a_whole_file(text):
    for end in range(len(text)):
        with pytest.raises(npuemu.UsageError):
            tiled(text[:end].encode())
