"""The tests start Python hundreds of times, so they cache bytecode even where the environment has turned that off.

Many container images do, and uv compiles nothing when it installs. Each start would then compile every library anew.
"""

import os
import sys

sys.dont_write_bytecode = False
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
