"""Usage: bundle.py FOLDER. Fills it with libunwind and all that it needs, under private names.

UNWINDER names the copy to take, if not the system's.
"""

import os
import platform
import shutil
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from tools.hardware.binaries import carry, locate, private_name
from tools.hardware.kit import Unusable

if __name__ == "__main__":
    folder, soname = Path(sys.argv[1]).resolve(), f"libunwind-{platform.machine()}.so.8"
    shutil.rmtree(folder, ignore_errors=True)
    try:
        source = Path(os.environ.get("UNWINDER") or locate(soname, Path(sys.executable)))
        carry(source, folder / private_name(soname), folder)
    except Unusable as error:
        sys.exit(str(error))
