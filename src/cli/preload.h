/* Finds the recorder that belongs to this command, and preloads it into children. */
#pragma once

#include <limits.h>

#include "base/error.h"
#include "base/pool.h"

#define RECORDER_FILE "libcutrail.so"

bool preload_find(char path[PATH_MAX], struct error *error);
void preload_add(struct pool *pool, const char *recorder);
