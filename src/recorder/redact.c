#include "recorder/redact.h"

#include <ctype.h>
#include <strings.h>

#include "base/memory.h"
#include "base/text.h"

#define MASK "***"

static bool mentions(const char *name, size_t length, const char *part, bool whole_word)
{
    size_t part_length = strlen(part);
    for (size_t at = 0; at + part_length <= length; at++) {
        size_t end = at + part_length;
        bool bounded = end == length || !isalpha((unsigned char)name[end]);
        if (strncasecmp(name + at, part, part_length) == 0 && (bounded || !whole_word))
            return true;
    }
    return false;
}

static bool names_a_secret(const char *name, size_t length)
{
    static const char *const parts[] = {"password",   "passwd",        "passphrase", "secret",
                                        "credential", "authorization", "cookie",     "bearer"};
    /* These must end a word, which spares --max-tokens and --tokenizer. */
    static const char *const words[] = {"token", "key", "auth", "pass", "pwd", "sig", "signature"};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (mentions(name, length, parts[i], false))
            return true;
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (mentions(name, length, words[i], true))
            return true;
    return false;
}

bool redact_allows_variable(const char *entry)
{
    static const char *const prefixes[] = {
        "CUTRAIL_",
        "CUDA_",
        "CUBLAS_",
        "CUBLASLT_",
        "CUDNN_",
        "NCCL_",
        "PYTORCH_",
        "TORCH_CUDNN_",
        "TORCH_NCCL_",
        "TORCHINDUCTOR_",
        "NVIDIA_TF32_OVERRIDE=",
        "RANK=",
        "LOCAL_RANK=",
        "WORLD_SIZE=",
        "LOCAL_WORLD_SIZE=",
        "OMP_NUM_THREADS=",
        "TORCHELASTIC_RUN_ID=",
        "TORCHELASTIC_RESTART_COUNT=",
        "SLURM_JOB_ID=",
        "SLURM_STEP_ID=",
        "SLURM_PROCID=",
        "SLURM_NTASKS=",
        "SLURM_RESTART_COUNT=",
        "XLA_FLAGS=",
    };
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (text_starts_with(entry, prefixes[i]))
            return !names_a_secret(entry, strcspn(entry, "=")) && !strstr(entry, "://");
    return false;
}

static bool is_name_character(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c == '-' || c == '.';
}

/* The well-known prefixes of access tokens, and long runs of mixed letters and digits. */
static bool looks_like_a_token(const char *run, size_t length)
{
    static const char *const prefixes[] = {"hf_",    "sk-",  "ghp_",  "gho_", "github_pat_",
                                           "glpat-", "AKIA", "xoxb-", "eyJ"};
    size_t unbroken = 0, longest = 0;
    for (size_t i = 0; i < length; i++) {
        unbroken = isalnum((unsigned char)run[i]) ? unbroken + 1 : 0;
        longest = unbroken > longest ? unbroken : longest;
    }
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (longest >= 16 && text_starts_with(run, prefixes[i]))
            return true;
    return longest >= 32;
}

/* The length of the part of `word` that is safe. Everything after the first secret goes too,
 * since a word may be a whole script or a JSON document, and we cannot tell where a value ends. */
static size_t safe_length(const char *word)
{
    for (const char *run = word; *run;) {
        size_t length = 0;
        while (is_name_character(run[length]))
            length++;
        const char *after = run + length;
        if (text_starts_with(after, "://") && memchr(after + 3, '@', strcspn(after + 3, "/ ")))
            return after + 3 - word;
        if (looks_like_a_token(run, length))
            return run - word;
        size_t separator = strspn(after, "=:\"' \t\\");
        if (separator && names_a_secret(run, length))
            return after + separator - word;
        run = length ? after : after + 1;
    }
    return strlen(word) + 1;
}

void redact_argument(const char *previous, const char *word, char *out, size_t size)
{
    bool is_secret_value = previous && previous[0] == '-' && !strchr(previous, '=') &&
                           names_a_secret(previous, strlen(previous)) &&
                           !text_starts_with(word, "--");
    size_t safe = is_secret_value ? 0 : safe_length(word);
    if (safe > strlen(word))
        text_copy(out, size, word);
    else
        snprintf(out, size, "%.*s" MASK, (int)safe, word);
}
