"""Finds NVIDIA's headers, which the build needs and the product does not.

Usage: nvidia_headers.py [TOOLKIT]. It prints the folders to search, one to a line.
"""

import os
import sys
from pathlib import Path

# A header, and the wheel that has it.
WHEELS = {
    "cuda_runtime_api.h": "nvidia-cuda-runtime==13.0.96",
    "crt/host_defines.h": "nvidia-cuda-crt==13.0.88",
    "cupti.h": "nvidia-cuda-cupti==13.0.85",
    "nvtx3/nvToolsExt.h": "nvidia-nvtx==13.0.85",
    "cudnn.h": "nvidia-cudnn-cu13==9.19.0.56",
}


def folders_of(*roots: Path) -> list[Path]:
    parts = ("include", "extras/CUPTI/include")
    return [root / part for root in roots for part in parts if (root / part).is_dir()]


def missing_from(folders: list[Path]) -> list[str]:
    return [name for name in WHEELS if not any((folder / name).exists() for folder in folders)]


def is_cuda_13(folders: list[Path]) -> bool:
    headers = [folder / "cuda.h" for folder in folders if (folder / "cuda.h").exists()]
    return bool(headers) and "#define CUDA_VERSION 13" in headers[0].read_text(errors="replace")


def find() -> list[Path]:
    """The first whole set: in installed wheels, in a toolkit, or where tools/setup leaves one."""
    wheels = [Path(place, "nvidia", name) for place in sys.path for name in ("cu13", "cudnn")]
    toolkit = Path(os.environ.get("CUDA_HOME") or "/usr/local/cuda")
    cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    sets = [folders_of(*wheels), folders_of(toolkit), folders_of(cache / "cutrail/cuda-13")]
    return next((each for each in sets if not missing_from(each) and is_cuda_13(each)), [])


if __name__ == "__main__":
    named = "".join(sys.argv[1:])
    found = folders_of(Path(named)) if named else find()
    if missing_from(found):
        lack = f"{named} lacks {missing_from(found)[0]}" if named else "No headers were found"
        sys.exit(
            f"{lack}. Give -Dtoolkit a folder with those of CUDA 13, CUPTI, NVTX and cuDNN 9, "
            f"or run tools/setup, or: pip install {' '.join(WHEELS.values())}"
        )
    print(*found, sep="\n")
