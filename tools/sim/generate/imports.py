"""Writes hidden definitions of the driver's functions that call through dlopen and dlsym.
With them a stand-in, like NVIDIA's libraries, imports nothing that a preload could intercept.

Usage: imports.py OUTPUT COMPILER...
"""

import re
import sys
from pathlib import Path

from headers import Function, preprocess, prototypes

PREAMBLE = """\
#define __CUDA_API_VERSION_INTERNAL
#pragma GCC visibility push(hidden)
#include <cuda.h>
#include "simgpu.h"
#include "sim_tracing.h"
#include "driver_loader.h"
"""


def forwarder(function: Function) -> str:
    name = function.name
    target = f'((__typeof__(&{name}))sim_driver_function(&cache, "{name}"))'
    call = f"{target}({', '.join(function.arguments)})"
    return (
        f"{function.result} {name}({function.parameters})\n"
        "{\n"
        "    static void *_Atomic cache;\n"
        f"    {'' if function.result == 'void' else 'return '}{call};\n"
        "}\n"
    )


def main() -> None:
    output, *compiler = sys.argv[1:]
    functions = prototypes(preprocess(compiler, PREAMBLE)).values()
    wanted = [f for f in functions if re.match(r"cu[A-Z]|simgpu_", f.name)]
    Path(output).write_text(PREAMBLE + "".join(map(forwarder, wanted)))


if __name__ == "__main__":
    main()
