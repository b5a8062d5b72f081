"""Entry point of `python -m deepsky`."""

import sys

from .cli import main

sys.exit(main())
