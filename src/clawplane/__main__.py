import sys

from clawplane.cli.main import main

sys.exit(main())
