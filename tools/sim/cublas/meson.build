# cuBLAS's header needs types that CUDA 12's copy of this one lacks.
cublas_args = sim_api_args + ['-include', cuda_root / 'include/library_types.h']

sim_libraries += {
  'name': 'cublasLt',
  'soname': 'libcublasLt.so.@0@',
  'headers': ['cublasLt.h'],
  'exports': ['cublasLt*'],
  'sources': files('lt.c', 'product.c') + sim_work,
  'c_args': cublas_args,
}

sim_libraries += {
  'name': 'cublas',
  'soname': 'libcublas.so.@0@',
  'headers': ['cublas_v2.h'],
  'exports': ['cublas*'],
  'sources': files('gemm.c', 'handle.c', 'product.c', 'vector.c') + sim_work,
  'c_args': cublas_args,
}
