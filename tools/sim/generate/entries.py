"""Writes the public entry points of the driver or the runtime.

Each hand-written `sim_NAME` becomes the exported NAME, and its per-thread form if there is one.
The entry point fills in CUPTI's parameter structure, and runs `sim_NAME` between the library's
own entry_begin and entry_end. A parameter called `kernel` names the symbol of a launch.

Usage: entries.py OUTPUT DRIVER|RUNTIME SOURCE... -- COMPILER...
"""

import re
import sys
from dataclasses import dataclass
from pathlib import Path

from headers import Function, include_lines, preprocess

DEFINITION = re.compile(r"(?m)^(CUresult|cudaError_t)\s+sim_(\w+)\(([^)]*)\)\n\{")
HEADERS = {
    "DRIVER": ["cuda.h", "cupti_driver_cbid.h", "generated_cuda_meta.h"],
    "RUNTIME": ["cuda_runtime_api.h", "cupti_runtime_cbid.h", "generated_cuda_runtime_api_meta.h"],
}


@dataclass
class Catalogue:
    """What CUPTI's headers say about one domain."""

    domain: str
    callbacks: dict[str, str]  # from a function's name to CUPTI's name for its newest callback
    structures: set[str]

    @classmethod
    def read(cls, domain: str, compiler: list[str]) -> "Catalogue":
        text = preprocess(compiler, include_lines(HEADERS[domain]))
        names = re.findall(rf"CUPTI_{domain}_TRACE_CBID_(\w+)", text)
        callbacks = {re.sub(r"_v\d{4,}$", "", name): name for name in names}
        return cls(domain, callbacks, set(re.findall(r"\} *(\w+)_params;", text)))

    def per_thread_form(self, name: str) -> str | None:
        forms = (name + suffix for suffix in ("_ptsz", "_ptds"))
        return next((form for form in forms if form in self.callbacks), None)


def parameter_block(function: Function, callback: str | None, catalogue: Catalogue) -> str:
    if not function.arguments:
        return "const int packed = 0;"
    if callback in catalogue.structures:
        structure = f"{callback}_params"
    else:
        structure = f"struct {{ {function.parameters.replace(',', ';')}; }}"
    return f"const {structure} packed = {{{', '.join(function.arguments)}}};"


def entry_point(name: str, function: Function, catalogue: Catalogue) -> str:
    callback = catalogue.callbacks.get(name)
    callback_id = f"CUPTI_{catalogue.domain}_TRACE_CBID_{callback}" if callback else "0"
    twin = catalogue.per_thread_form(name)
    is_launch = "Launch" in name and "kernel" in function.arguments
    return f"""
static const struct sim_api api_{name} = {{
    SIM_{catalogue.domain}, {callback_id}, "{name}", {int(name != function.name)},
    {f"&api_{twin}" if twin else "NULL"}}};

{function.result} {name}({function.parameters})
{{
    {parameter_block(function, callback, catalogue)}
    {function.result} outcome = 0;
    struct sim_call call = {{.api = &api_{name}, .params = &packed, .result = &outcome,
        .kernel = {"kernel" if is_launch else "NULL"}}};
    int refusal = entry_begin(&call);
    outcome = refusal ? ({function.result})refusal
                      : sim_{function.name}({", ".join(function.arguments)});
    entry_end(&call, outcome);
    return outcome;
}}
"""


def main() -> None:
    divider = sys.argv.index("--")
    output, domain, *sources = sys.argv[1:divider]
    catalogue = Catalogue.read(domain, sys.argv[divider + 1 :])
    parts = [include_lines([*HEADERS[domain], "entry.h"])]
    for source in sources:
        for result, name, parameters in DEFINITION.findall(Path(source).read_text()):
            function = Function(name, result, " ".join(parameters.split()))
            parts.append(f"\n{result} sim_{name}({function.parameters});\n")
            if twin := catalogue.per_thread_form(name):
                parts.append(entry_point(twin, function, catalogue))
            parts.append(entry_point(name, function, catalogue))
    Path(output).write_text("".join(parts))


if __name__ == "__main__":
    main()
