import sys

from kdtui.cli.main import main

sys.exit(main())
