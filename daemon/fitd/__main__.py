"""`python -m fitd`."""

import sys

from fitd.cli import main

sys.exit(main())
