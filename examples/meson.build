executable('heat',
  custom_target('heat.o',
    input: 'heat.cu',
    output: 'heat.o',
    command: [cuda_root / 'bin/nvcc', '-c', '-g', '-O2',
      '-Xcompiler=-fPIC,-fno-exceptions,-fno-threadsafe-statics', '@INPUT@', '-o', '@OUTPUT@']),
  link_language: 'c',
  dependencies: sim_cudart_dep['13'])

executable('slow_kernels', 'slow_kernels.c', dependencies: reader_dep)
