import sys

from simstudy.cli import main

sys.exit(main())
