sim_libraries += {
  'name': 'cuda',
  'soname': 'libcuda.so.1',
  'version': '',
  'headers': ['cuda.h', 'cudaProfiler.h', 'simgpu.h'],
  'header_args': ['-D__CUDA_API_VERSION_INTERNAL'],
  'exports': ['cu*', 'simgpu_*'],
  'sources': [],
  'link_args': ['-Wl,-Bsymbolic-functions'],
}
