"""The SIMT figures that are fitted, with the estimates from which every fit starts."""

START = {
    "simt.exposed_share": 0.25,
    "simt.first_round_share": 0.5,
    "simt.gm_instruction_cycles": 1.0,
    "simt.load_line_cycles": 1.0,
    "simt.store_line_cycles": 2.0,
    "simt.fetch_line_cycles": 2.0,
    "simt.spill_cycles": 3.0,
    "simt.l2_latency_ns": 200.0,
    "simt.ub_replay_cycles": 1.0,
    "simt.ub_atomic_cycles": 1.0,
    "simt.atomic_ns": 100.0,
    "simt.returning_atomic_ns": 200.0,
}
"""`launch_ns` and `dispatch_ns` are not among them. The empty vector kernels start 2.7 us later than any other case
allows, and would drag both away."""
