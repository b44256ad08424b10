"""Makes a folder that runs the check on a machine with nothing of ours installed."""

import json
import platform
import shutil
import tempfile
from pathlib import Path

from .binaries import carry, is_binary, newest_glibc, tool
from .kit import HERE, MANIFEST, Kit, Unusable

MAX_BYTES = 50 << 20


def commit() -> str:
    try:
        return tool("git", "-C", HERE, "describe", "--always", "--dirty").strip()
    except Unusable:
        return "unknown"


def fill(kit: Kit, folder: Path) -> None:
    programs = filter(is_binary, [*kit.scenarios.iterdir(), *kit.probes.iterdir()])
    for binary in [kit.command, kit.recorder, *programs]:
        carry(binary, folder / "build" / binary.relative_to(kit.build), folder / "lib")
    unwanted = shutil.ignore_patterns("__pycache__", "probes", "meson.build")
    shutil.copytree(HERE, folder / HERE.name, ignore=unwanted)
    shutil.copytree(kit.torch_jobs, folder / "torch-jobs", ignore=unwanted)
    shutil.copy(HERE.parent / "gpu-check", folder)
    manifest = {"commit": commit(), "machine": platform.machine(), "glibc": newest_glibc(folder)}
    (folder / MANIFEST).write_text(json.dumps(manifest) + "\n")


def pack(kit: Kit, folder: Path) -> int:
    """Returns its size. An earlier pack is replaced, but only once the new one is whole."""
    if kit.manifest:
        raise Unusable("this is a packed copy already; copy the folder")
    if folder.exists() and any(folder.iterdir()) and not (folder / MANIFEST).exists():
        raise Unusable(f"{folder} is neither empty nor an earlier pack")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        draft = Path(scratch, "pack")
        fill(kit, draft)
        size = sum(path.stat().st_size for path in draft.rglob("*"))
        if size >= MAX_BYTES:
            raise Unusable(
                f"the pack would take {size >> 20} MiB, and {MAX_BYTES >> 20} is the limit"
            )
        folder.mkdir(exist_ok=True)
        for part in draft.iterdir():
            if (folder / part.name).exists():
                (folder / part.name).rename(Path(scratch, f"old-{part.name}"))
            part.rename(folder / part.name)
    return size
