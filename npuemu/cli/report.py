"""`npuemu report`."""

from npuemu.cli.options import Commands


def register(commands: Commands) -> None:
    pass
