import sys

from uavlit.cli import run

sys.exit(run())
