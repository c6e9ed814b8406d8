"""The discrete-event machine: devices, launches, cores, pipes and flags.

It knows no particular instruction beyond flags, barriers and scalar accesses, and tells listeners what ran.
"""
