#include <criterion/criterion.h>

#include "base/memory.h"
#include "recorder/redact.h"

Test(redact, arguments)
{
    static const char *const cases[][3] = {
        {"--hf-token", "abc", "***"},
        {"--password", "-abc", "***"},
        {"--use-auth-token", "--fast", "--fast"},
        {NULL, "--wandb_api_key=abc", "--wandb_api_key=***"},
        {NULL, "logger.apiKey=abc", "logger.apiKey=***"},
        {NULL, "AWS_SECRET_ACCESS_KEY=abc", "AWS_SECRET_ACCESS_KEY=***"},
        {NULL, "postgres://me:abc@db/x", "postgres://***"},
        {NULL, "https://h/data?sig=abc&x=1", "https://h/data?sig=***"},
        {NULL, "{\"lr\": 1, \"token\": \"abc\"}", "{\"lr\": 1, \"token\": \"***"},
        {"-H", "Authorization: Bearer abc", "Authorization: ***"},
        {"-c", "train --token abc", "train --token ***"},
        {"--login", "hf_abcdefghijklmnopqrstu", "***"},
        {NULL, "id=0123456789abcdef0123456789abcdef", "id=***"},
        {"--max-tokens", "2048", "2048"},
        {NULL, "--tokenizer=gpt2", "--tokenizer=gpt2"},
        {NULL, "s3://bucket/data", "s3://bucket/data"},
        {NULL, "--token", "--token"},
        {NULL, "hf_models/train.py", "hf_models/train.py"},
        {NULL, "", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char out[128];
        redact_argument(cases[i][0], cases[i][1], out, sizeof out);
        cr_expect_str_eq(out, cases[i][2]);
    }
}

Test(redact, variables)
{
    cr_assert(redact_allows_variable("CUDA_VISIBLE_DEVICES=0"));
    cr_assert(redact_allows_variable("RANK=1"));
    cr_assert_not(redact_allows_variable("RANKING=1"));
    cr_assert_not(redact_allows_variable("HOME=/home/me"));
    cr_assert_not(redact_allows_variable("NCCL_PLUGIN_SECRET=x"));
    cr_assert_not(redact_allows_variable("TORCHINDUCTOR_REDIS_URL=redis://me:x@cache"));
}
