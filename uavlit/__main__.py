import sys

from uavlit.cli import main

sys.exit(main())
