"""meson-python, which also asks for NVIDIA's large wheels if no headers are at hand."""

from typing import Any

import mesonpy
import nvidia_headers
from mesonpy import build_sdist, build_wheel

__all__ = [
    "build_sdist",
    "build_wheel",
    "get_requires_for_build_sdist",
    "get_requires_for_build_wheel",
]

Settings = dict[str, Any] | None


def header_wheels(settings: Settings) -> list[str]:
    named = "-Dtoolkit=" in str(settings)
    return [] if named or nvidia_headers.find() else list(nvidia_headers.WHEELS.values())


def get_requires_for_build_sdist(config_settings: Settings = None) -> list[str]:
    return [*mesonpy.get_requires_for_build_sdist(config_settings), *header_wheels(config_settings)]


def get_requires_for_build_wheel(config_settings: Settings = None) -> list[str]:
    return [*mesonpy.get_requires_for_build_wheel(config_settings), *header_wheels(config_settings)]
