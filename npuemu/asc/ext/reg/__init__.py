"""Register-vector functions of the Ascend 950."""
