# shellcheck shell=bash
# Assembles $cache/cuda-12 and $cache/cuda-13: trees of links with include/, lib/ and bin/, taken
# from an installed toolkit where there is one and from NVIDIA's wheels for whatever it lacks.
# Source it after common.sh.
# shellcheck disable=SC2154

# A file that proves a component is present, then the wheel that provides it.
cuda12_components=(
    include/cuda_runtime_api.h nvidia-cuda-runtime-cu12==12.8.90
    include/crt/host_defines.h nvidia-cuda-nvcc-cu12==12.8.93
    include/cupti.h nvidia-cuda-cupti-cu12==12.8.90
)
cuda13_components=(
    include/cuda_runtime_api.h nvidia-cuda-runtime==13.0.96
    include/crt/host_defines.h nvidia-cuda-crt==13.0.88
    include/nv/target nvidia-cuda-cccl==13.0.85
    include/cupti.h nvidia-cuda-cupti==13.0.85
    include/cuda_profiler_api.h nvidia-cuda-profiler-api==13.0.85
    include/nvtx3/nvToolsExt.h nvidia-nvtx==13.0.85
    include/nvml.h nvidia-nvml-dev==13.0.87
    bin/nvcc nvidia-cuda-nvcc==13.0.88
    nvvm/bin/cicc nvidia-nvvm==13.0.88
    include/cublas_v2.h nvidia-cublas==13.1.0.3
    include/cudnn.h nvidia-cudnn-cu13==9.19.0.56
    include/nccl.h nvidia-nccl-cu13==2.28.9
)

# link_tree FROM TO: adds links to FROM's files, keeping those that TO already has.
link_tree() {
    local part
    for part in include bin nvvm lib lib64; do
        [[ -d $1/$part ]] || continue
        mkdir -p "$2/${part%64}"
        cp -Rs --backup=none --update "$(realpath "$1/$part")/." "$2/${part%64}" 2>/dev/null || true
    done
}

# assemble_cuda_root MAJOR VERSION COMPONENT...: a toolkit counts if its CUDA_VERSION is VERSION.
assemble_cuda_root() {
    local target=$cache/cuda-$1 toolkit=${CUDA_HOME:-/usr/local/cuda} version=$2 wheels=() folder
    shift 2
    [[ $(cat "$target/components" 2>/dev/null) == "$*" && -e $target/$1 ]] && return
    local components=$*
    rm -rf "$target"
    mkdir -p "$target"
    if grep -qs "define CUDA_VERSION $version" "$toolkit/include/cuda.h"; then
        link_tree "$toolkit" "$target"
        link_tree "$toolkit/extras/CUPTI" "$target"
    fi
    for (( ; $#; )); do
        [[ -e $target/$1 ]] || wheels+=("$2")
        shift 2
    done
    if ((${#wheels[@]})); then
        say "about to unpack NVIDIA's wheels into $target: ${wheels[*]}"
        "$cache/venv-build/bin/python" -m pip install --quiet --no-deps \
            --target "$target/wheels" "${wheels[@]}"
        for folder in "$target"/wheels/nvidia/*/; do
            link_tree "$folder" "$target"
        done
    fi
    echo "$components" >"$target/components"
}

install_cuda_roots() {
    assemble_cuda_root 12 12080 "${cuda12_components[@]}"
    assemble_cuda_root 13 13000 "${cuda13_components[@]}"
}
