"""Prints the driver's version and devices as JSON. It is a process of its own because a sick
driver can hang."""

import ctypes
import json
import sys


def main() -> None:
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        sys.exit("NVIDIA's driver, libcuda.so.1, is not installed")

    def call(function: str, *arguments: object) -> None:
        if status := getattr(driver, function)(*arguments):
            sys.exit(f"{function} gave error {status}")

    version, device, count = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
    name = ctypes.create_string_buffer(256)
    call("cuInit", 0)
    call("cuDriverGetVersion", ctypes.byref(version))
    call("cuDeviceGet", ctypes.byref(device), 0)
    call("cuDeviceGetName", name, len(name), device)
    call("cuDeviceGetCount", ctypes.byref(count))
    print(json.dumps({"name": name.value.decode(), "driver": version.value, "count": count.value}))


if __name__ == "__main__":
    main()
