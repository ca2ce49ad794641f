import sys

from polykaryon_cli.main import main

sys.exit(main())
