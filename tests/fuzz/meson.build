# tests/fuzz/run configures a build for this.
executable('kineto_fuzzer', 'kineto_fuzzer.c', dependencies: analysis_dep,
  link_args: '-fsanitize=fuzzer')
