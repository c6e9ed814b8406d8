"""SIMT functions of the Ascend 950."""
