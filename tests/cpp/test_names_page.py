"""docs/cpp_names.md follows the headers, and the headers follow the kernel language."""

import re
import runpy
from pathlib import Path

from npuemu import asc
from npuemu.cpp.rewrite import INCLUDE
from npuemu.cpp.values import named

tool = runpy.run_path(str(Path(__file__).parents[2] / "docs/make_cpp_names.py"))
HEADERS = "".join(path.read_text() for path in INCLUDE.rglob("*.*"))

# The headers have these as plain C++, or through an adapter.
OTHERWISE = """
    adv.concat adv.get_basic_config adv.get_ib_share_norm_config adv.get_matmul_api_tiling adv.get_mdl_config
    adv.get_mm_config adv.get_normal_config adv.get_special_basic_config adv.get_special_mdl_config
    adv.register_matmul adv.power adv.rmsnorm adv.softmax ascend_is_aic ascend_is_aiv ceildiv ext.broadcast
    get_arch_version get_block_idx get_block_num get_data_block_size_in_bytes get_mrg_sort_result
    get_store_atomic_config get_sub_block_idx get_sub_block_num get_sys_workspace get_task_ratio printf
    static_assert
"""
PYTHONS_OWN = "array check_local_memory_ia inline jit property static_range"
OF_950 = """
    ext.alloc_mutex_id ext.data_copy_l1_to_ub ext.data_copy_pad ext.fixpipe_to_ub ext.mutex_lock ext.mutex_unlock
    ext.nd_dma_copy ext.nd_dma_dci ext.release_mutex_id ext.reset_loop_mode_para ext.set_loop_mode_para
"""


def test_the_page_is_up_to_date():
    assert tool["PAGE"].read_text(encoding="utf-8") == tool["page"](), "run python docs/make_cpp_names.py"


def test_every_call_that_a_header_names_exists():
    ops = set(re.findall(r'\b(?:call|keep|made|ask<[^()]*>|scratch|NPUEMU_\w+)\((?:\w+, )?"(\w[\w.:]*)"', HEADERS))
    assert len(ops) > 200
    assert [op for op in ops if not callable(named(op))] == []


def test_every_call_of_the_kernel_language_has_a_header():
    modules = {"": asc, "adv.": asc.adv, "ext.": asc.ext}
    paths = [prefix + name for prefix, module in modules.items() for name in module.__all__]
    calls = {path for path in paths if callable(named(path)) and not isinstance(named(path), type | asc.DataType)}
    lacking = {call for call in calls if f'"{call}"' not in HEADERS}
    assert lacking <= set(f"{OTHERWISE} {PYTHONS_OWN} {OF_950}".split())
