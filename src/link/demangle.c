#include "link/demangle.h"

#include <libiberty/demangle.h>
#include <stdlib.h>

#include "base/text.h"

/* The default limit refuses the long template names of real kernels. This one bounds the stack. */
enum {
    MAX_SYMBOL_LENGTH = 16 << 10
};

static const char *demangle_with(struct pool *pool, const char *symbol, int options)
{
    char *readable = text_starts_with(symbol, "_Z") && strlen(symbol) <= MAX_SYMBOL_LENGTH
                         ? cplus_demangle_v3(symbol, options | DMGL_NO_RECURSE_LIMIT)
                         : NULL;
    const char *interned = pool_text(pool, readable ? readable : symbol);
    free(readable);
    return interned;
}

const char *demangle(struct pool *pool, const char *symbol)
{
    return demangle_with(pool, symbol, DMGL_PARAMS | DMGL_ANSI);
}

const char *demangle_function_name(struct pool *pool, const char *symbol)
{
    return demangle_with(pool, pool_intern(pool, symbol, strcspn(symbol, ".")), DMGL_ANSI);
}
