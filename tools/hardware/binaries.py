"""Copies binaries with the libraries that they need, renamed so that no job can get them."""

import re
import subprocess
from pathlib import Path

from .kit import Unusable, version_key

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
    # The recorder also defines versions, which have no "Version:" after them.
    needed = r"Name: GLIBC_([\d.]+) +Flags: \w+ +Version:"
    versions: list[str] = re.findall(needed, tool("readelf", "-V", *binaries))
    return max(versions, key=version_key)
