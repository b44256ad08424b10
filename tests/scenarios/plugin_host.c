/* plugin_host LIBRARY...: loads each as Python would, out of the global scope, then runs them all
 * twice. It links no CUDA library itself. */
#include <dlfcn.h>
#include <stdio.h>

enum {
    MAX_PLUGINS = 8
};

int main(int argc, char **argv)
{
    int (*plugins[MAX_PLUGINS])(void);
    int count = 0;
    for (; count + 1 < argc && count < MAX_PLUGINS; count++) {
        void *library = dlopen(argv[count + 1], RTLD_NOW | RTLD_LOCAL);
        plugins[count] = library ? dlsym(library, "run_plugin") : NULL;
        if (!plugins[count]) {
            fprintf(stderr, "%s\n", dlerror());
            return 2;
        }
    }
    if (dlsym(RTLD_DEFAULT, "cudaLaunchKernel")) {
        fputs("a program that probes for CUDA would wrongly find it\n", stderr);
        return 1;
    }
    for (int turn = 0; turn < 2 * count; turn++)
        if (plugins[turn % count]() != 0)
            return 1;
    return 0;
}
