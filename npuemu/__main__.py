import sys

from npuemu.cli import main

if __name__ == "__main__":
    sys.exit(main())
