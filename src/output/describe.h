/* One-line descriptions of linked things, shared by the reports and exports. */
#pragma once

#include "base/pool.h"
#include "link/linked.h"

/* "aten::linear > aten::addmm" */
const char *describe_operator(struct pool *pool, const struct operator_path *path);
/* "train.py:41". With `base`, a file under that folder is given relative to it. */
const char *describe_source(struct pool *pool, const struct source *source, const char *base);
/* "conv_fwd fp16 NHWC x[16,128,64,64] w[256,128,3,3]" */
const char *describe_cudnn_problem(struct pool *pool, const struct cudnn_choice *choice);
/* "engine 62 (tile_size=2, stages=3)", or "algorithm winograd" */
const char *describe_cudnn_engine(struct pool *pool, const struct cudnn_choice *choice);
/* A demangled name without the parts that every kernel shares. */
const char *describe_kernel(struct pool *pool, const char *name);

/* Names for cuDNN's numbers, which fall back to the number itself. */
const char *describe_knob(struct pool *pool, int64_t type);
text_list describe_notes(struct pool *pool, uint64_t bits, const char *(*name_of)(unsigned note));
