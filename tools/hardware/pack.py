"""Makes a folder that runs the check on a machine with nothing of ours installed."""

import json
import platform
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from .kit import HERE, MANIFEST, Kit, Unusable, version_key

MAX_BYTES = 50 << 20
# glibc's own parts and NVIDIA's libraries come from the other machine.
NOT_CARRIED = re.compile(
    r"ld-linux.*|lib(c|m|dl|rt|pthread|util|cuda|cudart|cupti|cublas\w*|cudnn|nccl)\.so\.\d+"
)
# The one library that the recorder loads by name and needs us to bring.
DLOPENED = re.compile(rb"(libunwind-\w+\.so\.\d+)\0")


def tool(*command: object) -> str:
    words = [str(word) for word in command]
    try:
        return subprocess.run(words, capture_output=True, text=True, check=True).stdout
    except FileNotFoundError:
        raise Unusable(f"packing needs {words[0]}; run tools/setup") from None
    except subprocess.CalledProcessError as error:
        raise Unusable(f"{' '.join(words)} failed: {error.stderr.strip()}") from None


def private_name(soname: str) -> str:
    """A name that no job asks the loader for, so that it never gets our copy in place of its own.
    It is as long as the old one, so it can replace that inside a binary."""
    return "cut" + soname.removeprefix("lib")


def locate(soname: str, user: Path) -> Path:
    if match := re.search(rf"\s{re.escape(soname)} => (/.*) \(", tool("ldd", user)):
        return Path(match[1])
    path = Path(tool("cc", f"-print-file-name={soname}").strip())
    if not path.is_absolute():
        raise Unusable(f"{user.name} needs {soname}, which is not installed; run tools/setup")
    return path


def carry(source: Path, target: Path, libraries: Path) -> None:
    """Copies a binary, and into `libraries` all that it needs, directly or not."""
    target.parent.mkdir(parents=True, exist_ok=True)
    content = source.read_bytes()
    linked = tool("patchelf", "--print-needed", source).split()
    linked = [soname for soname in linked if not NOT_CARRIED.fullmatch(soname)]
    is_library = target.parent == libraries
    loaded = [] if is_library else [name.decode() for name in DLOPENED.findall(content)]
    for soname in loaded:
        content = content.replace(soname.encode(), private_name(soname).encode())
    target.write_bytes(content)
    target.chmod(0o755)

    if is_library:
        tool("patchelf", "--set-soname", target.name, target)
    for soname in linked:
        tool("patchelf", "--replace-needed", soname, private_name(soname), target)
    if linked or loaded:
        steps = len(target.parent.relative_to(libraries.parent).parts)
        tool("patchelf", "--set-rpath", f"$ORIGIN/{'../' * steps}{libraries.name}", target)
    for soname in linked + loaded:
        if not (libraries / private_name(soname)).exists():
            carry(locate(soname, source), libraries / private_name(soname), libraries)


def is_binary(path: Path) -> bool:
    if not path.is_file() or path.suffix in (".o", ".a"):
        return False
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def newest_glibc(folder: Path) -> str:
    binaries = [path for path in folder.rglob("*") if is_binary(path)]
    versions: list[str] = re.findall(r"Name: GLIBC_([\d.]+)", tool("readelf", "-V", *binaries))
    return max(versions, key=version_key)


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
