/* Wraps dlsym, so that a job which looks NCCL, cuDNN or CUPTI up on a handle reaches our wrappers
 * as a linked one does. Every other lookup goes on by a jump, since dlsym reads RTLD_NEXT and
 * RTLD_DEFAULT from the address of its caller. */
#include <dlfcn.h>
#include <errno.h>

#include "base/memory.h"
#include "base/text.h"
#include "recorder/hooks/binding.h"
#include "recorder/hooks/cupti/cupti.h"
#include "recorder/lifecycle.h"
#include "recorder/notes.h"

#ifdef __x86_64__

/* A sanitizer's runtime looks up what it intercepts before it can check anything. */
#define BEFORE_SANITIZERS __attribute__((no_sanitize("address", "thread", "undefined")))
#define FOR_ASSEMBLY __attribute__((used, visibility("hidden")))

#define STUB_COUNT 512
#define STUB_SIZE 32
#define TEXT_OF(number) #number
#define TEXT(number) TEXT_OF(number)

typedef void *dlsym_function(void *handle, const char *name);

static const struct family {
    const char *prefix;  /* of its functions, and after "lib" of its files */
    const char *version; /* under which we export its wrappers */
} families[] = {{"nccl", "CUTRAIL"}, {"cudnn", "libcudnn.so.9"}, {"cupti", "libcupti.so.13"}};

/* A process may hold two copies of a library, and a caller such as libffi does not show which one
 * it means. So each function that is looked up gets a stub, which names it and jumps to its
 * wrapper. Sequentially consistent: a slot is claimed through `real`, and complete with `wrapper`.
 */
FOR_ASSEMBLY struct stub_slot {
    void *_Atomic real;
    void *_Atomic wrapper;
} stub_slots[STUB_COUNT];

extern __attribute__((visibility("hidden"))) const char stubs[STUB_COUNT][STUB_SIZE];
/* The linker's names for the two ends of our code. */
extern __attribute__((visibility("hidden"))) const char __ehdr_start[], __etext[];

/* clang-format off */
__asm__(".pushsection .text\n"
        ".balign " TEXT(STUB_SIZE) "\n"
        ".type stubs, @function\n"
        "stubs:\n"
        ".cfi_startproc\n"
        ".set .Lslot, 0\n"
        ".rept " TEXT(STUB_COUNT) "\n"
        "    endbr64\n"
        "    movq stub_slots + .Lslot(%rip), %r11\n"
        "    movq binding_looked_up@gottpoff(%rip), %r10\n"
        "    movq %r11, %fs:(%r10)\n"
        "    jmp *stub_slots + .Lslot + 8(%rip)\n"
        "    .balign " TEXT(STUB_SIZE) "\n"
        "    .set .Lslot, .Lslot + 16\n"
        ".endr\n"
        ".cfi_endproc\n"
        ".size stubs, . - stubs\n"

        ".globl wrap_dlsym_in_libc, wrap_dlsym_in_libdl, wrap_dlsym_unversioned\n"
        ".type wrap_dlsym_unversioned, @function\n"
        ".type wrap_dlsym_in_libc, @function\n"
        ".type wrap_dlsym_in_libdl, @function\n"
        "wrap_dlsym_in_libc:\n"
        "wrap_dlsym_in_libdl:\n"
        "wrap_dlsym_unversioned:\n"
        ".cfi_startproc\n"
        "    endbr64\n"
        "    movq (%rsp), %rdx\n"
        "    subq $24, %rsp\n"
        "    .cfi_adjust_cfa_offset 24\n"
        "    movq %rdi, (%rsp)\n"
        "    movq %rsi, 8(%rsp)\n"
        "    call choose_dlsym\n"
        "    movq (%rsp), %rdi\n"
        "    movq 8(%rsp), %rsi\n"
        "    addq $24, %rsp\n"
        "    .cfi_adjust_cfa_offset -24\n"
        "    jmp *%rax\n"
        ".cfi_endproc\n"
        ".size wrap_dlsym_in_libc, . - wrap_dlsym_in_libc\n"
        ".popsection\n");
/* clang-format on */
EXPORT_VERSION(wrap_dlsym_in_libc, "dlsym", "GLIBC_2.34");
EXPORT_VERSION(wrap_dlsym_in_libdl, "dlsym", "GLIBC_2.2.5");
/* A wheel that was linked without libdl, as Triton's Proton is, imports it with no version. */
EXPORT_VERSION(wrap_dlsym_unversioned, "dlsym", "CUTRAIL");

/* It may be another preload's, which has no version. */
BEFORE_SANITIZERS static dlsym_function *next_dlsym(void)
{
    static dlsym_function *known;
    /* Relaxed: every thread would find the same function. */
    dlsym_function *next = __atomic_load_n(&known, __ATOMIC_RELAXED);
    if (!next) {
        dlsym_function *in_libc = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
        next = in_libc(RTLD_NEXT, "dlsym");
        __atomic_store_n(&known, next, __ATOMIC_RELAXED);
    }
    return next;
}

BEFORE_SANITIZERS static const struct family *family_of(const char *name)
{
    for (const struct family *family = families; family < families + COUNT_OF(families); family++) {
        size_t same = 0;
        while (family->prefix[same] && family->prefix[same] == name[same])
            same++;
        if (!family->prefix[same])
            return family;
    }
    return NULL;
}

static const char *file_of(const void *caller)
{
    Dl_info info;
    return dladdr(caller, &info) && info.dli_fname ? path_base(info.dli_fname) : "";
}

/* cuDNN's parts find each other with dlsym, and those calls are not the job's. */
static bool is_part_of(const struct family *family, const void *caller)
{
    const char *file = file_of(caller);
    return text_starts_with(file, "lib") && text_starts_with(file + strlen("lib"), family->prefix);
}

/* NVIDIA's Python bindings, such as cupti-python, make their library global and then use
 * RTLD_DEFAULT as its handle. The global scope comes first, so it is the same from here. */
static bool is_binding_of(const struct family *family, const char *name, const void *caller)
{
    const char *file = file_of(caller);
    return text_starts_with(file, family->prefix) &&
           text_starts_with(file + strlen(family->prefix), ".cpython-") &&
           next_dlsym()(RTLD_DEFAULT, name);
}

static void *wrapper_of(const struct family *family, const char *name)
{
    Dl_info self;
    void *library =
        dladdr(stub_slots, &self) ? dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    void *wrapper = library ? dlvsym(library, name, family->version) : NULL;
    if (library)
        dlclose(library);
    return wrapper;
}

static void *stub_for(void *real, void *wrapper)
{
    for (size_t i = 0; i < STUB_COUNT; i++) {
        struct stub_slot *slot = &stub_slots[i];
        void *held = NULL;
        if (atomic_compare_exchange_strong(&slot->real, &held, real))
            slot->wrapper = wrapper;
        else if (held != real || slot->wrapper != wrapper)
            continue;
        return (void *)stubs[i];
    }
    warn(NOTE_LOOKUPS,
         "calls to NCCL, cuDNN and CUPTI are not seen through pointers that the job "
         "looked up after its first %d",
         STUB_COUNT);
    return real;
}

static void *redirecting_dlsym(void *handle, const char *name)
{
    void *real = next_dlsym()(handle, name);
    if (!real || ((const char *)real >= __ehdr_start && (const char *)real < __etext))
        return real;
    int saved_errno = errno;
    const struct family *family = family_of(name);
    if (!is_part_of(family, CALLER)) {
        if (text_equal(family->prefix, "cupti"))
            real = cupti_function_in_use(name, real);
        void *wrapper = wrapper_of(family, name);
        real = wrapper ? stub_for(real, wrapper) : real;
    }
    dlerror();
    errno = saved_errno;
    return real;
}

FOR_ASSEMBLY BEFORE_SANITIZERS dlsym_function *choose_dlsym(void *handle, const char *name,
                                                            const char *caller)
{
    /* Relaxed: a wrapper passes its call on whatever the state has become. */
    bool redirects = handle != RTLD_NEXT && name && family_of(name) &&
                     !(caller >= __ehdr_start && caller < __etext) &&
                     atomic_load_explicit(&recorder_state, memory_order_relaxed) != RECORDER_OFF &&
                     (handle != RTLD_DEFAULT || is_binding_of(family_of(name), name, caller));
    return redirects ? redirecting_dlsym : next_dlsym();
}

#endif
