"""The figures that describe one chip. `data/atlas_a2.toml` says what each means."""

from typing import Annotated

import msgspec

Rate = Annotated[float, msgspec.Meta(ge=1e-3, le=1e9)]
Delay = Annotated[float, msgspec.Meta(ge=0, le=1e9)]
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
Count = Annotated[int, msgspec.Meta(ge=1, le=1024)]
Capacity = Annotated[int, msgspec.Meta(ge=32, le=64 << 20, multiple_of=32)]


class Chip(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """Sizes, rates and latencies of one chip, and where each figure comes from."""

    name: str
    architecture: int = 2201
    """The vendor's `__NPU_ARCH__`: 2201 for Atlas A2 and A3, 3510 for the Ascend 950."""
    features: frozenset[str] = frozenset(
        {"image_load", "l0_fill", "l0a_transpose", "load_boundary", "scratch_in_ub", "sparse_mmad"}
    )
    """The instructions and modes that only some architectures have."""
    clock_mhz: Rate
    cube_cores: Count
    vector_cores: Count

    ub_bytes: Capacity
    l1_bytes: Capacity
    l0a_bytes: Capacity
    l0b_bytes: Capacity
    l0c_bytes: Capacity
    bias_table_bytes: Capacity
    fixpipe_buffer_bytes: Capacity = 2048
    l2_mib: Delay
    hbm_gib: Rate

    hbm_gbps: Rate
    l2_gbps: Rate
    hbm_turnaround: Delay
    hbm_queueing: Delay
    l2_queueing: Delay
    l2_spread: Share
    misaligned_requests: Delay
    same_line_ns: Delay
    gm_read_ns: Delay
    gm_write_ns: Delay
    fixpipe_write_ns: Delay
    miss_ns: Delay
    gm_copy_min_cycles: Rate
    nd2nz_row_cycles: Delay
    local_copy_gap_cycles: Delay
    local_copy_latency_cycles: Delay
    img2col_latency_cycles: Delay

    vector_min_cycles: Rate
    vector_latency_cycles: Delay
    vector_tail_cycles: Delay
    ub_bank_groups: Count = 16
    ub_group_banks: Count = 3
    ub_bank_run_bytes: Capacity = 65536
    ub_group_reads: Count = 1
    bank_clash_cycles: Delay
    cube_gap_cycles: Delay
    cube_accumulate_cycles: Delay
    cube_latency_cycles: Delay

    issue_cycles: Rate
    arithmetic_cycles: Delay
    queue_call_cycles: Delay
    matmul_step_cycles: Delay
    matmul_fetch_cycles: Delay
    scalar_ub_cycles: Rate
    scalar_hit_ns: Rate
    scalar_miss_ns: Rate
    scalar_cache_bytes: Capacity
    flag_cycles: Delay
    cross_core_cycles: Delay

    launch_ns: Delay
    dispatch_ns: Delay

    gm_requests: dict[str, Rate]
    queue_depth: dict[str, Count]
    bytes_per_cycle: dict[str, Rate]
    repeat_cycles: dict[str, Rate]
    extra_latency_cycles: dict[str, Delay]
    cube_k_per_cycle: dict[str, Rate]
    simt: dict[str, Delay] = {}
    """Empty if the chip has no SIMT unit."""
    register_vector: dict[str, Delay] = {}
    """Empty if the chip has no register-vector unit."""
    sources: dict[str, str]

    def __repr__(self) -> str:
        return f"<Chip {self.name}>"

    def cycles(self, nanoseconds: float) -> float:
        return nanoseconds * self.clock_mhz / 1000

    def figures(self) -> dict[str, float]:
        """Every figure by its key. An entry of a table is `table.entry`."""
        figures: dict[str, float] = {}
        for key, value in msgspec.structs.asdict(self).items():
            if key in ("name", "architecture", "features", "sources"):
                continue
            if isinstance(value, dict):
                figures.update({f"{key}.{entry}": figure for entry, figure in value.items()})
            else:
                figures[key] = value
        return figures

    def source(self, key: str) -> str:
        """Where a figure comes from. The entries of a table share its source unless they have their own."""
        return self.sources.get(key) or self.sources[key.partition(".")[0]]
