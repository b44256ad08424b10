/* The engines and legacy algorithms. Indices and knobs are ones that real cuDNN 9.19 proposes for
 * an H100; speeds, and the differences between versions, are invented. */
#include "engines.h"

#include "library.h"

enum {
    /* Older versions have no tensor-core engine for a 16-bit convolution that is 3D or dilated. */
    VERSION_WITH_FAST_3D = 91500,
    /* Older versions lack engine 62, the fastest for a 16-bit forward convolution. */
    VERSION_WITH_ENGINE_62 = 91200,
    SEMAPHORE_BYTES = 128,
    SPLITS = 4,
};

#define KNOB(name, value)             \
    {                                 \
        CUDNN_KNOB_TYPE_##name, value \
    }
#define CLUSTER_KNOBS(tile, m, n)                                                     \
    6,                                                                                \
    {                                                                                 \
        KNOB(TILE_SIZE, tile), KNOB(TILEK, 1), KNOB(IDX_MODE, 0), KNOB(WORKSPACE, 1), \
            KNOB(TILE_CGA_M, m), KNOB(TILE_CGA_N, n)                                  \
    }
#define TILE_KNOBS(tile, stages)                                     \
    3,                                                               \
    {                                                                \
        KNOB(TILE_SIZE, tile), KNOB(KBLOCK, 3), KNOB(STAGES, stages) \
    }
#define SPLIT_KNOBS(splits, tile)                                                      \
    4,                                                                                 \
    {                                                                                  \
        KNOB(SPLIT_K, splits), KNOB(TILE_SIZE, tile), KNOB(KBLOCK, 3), KNOB(STAGES, 2) \
    }
#define COMPILED_KNOBS(configuration)   \
    1,                                  \
    {                                   \
        KNOB(KERNEL_CFG, configuration) \
    }

/* For filter gradients the heuristics' first choice is not the fastest, so autotuning matters. */
static const struct engine engines[] = {
    {CONV_FWD, 2, 62, CLUSTERED, 1.0, CLUSTER_KNOBS(0, 1, 2), VERSION_WITH_ENGINE_62},
    {CONV_FWD, 2, 62, CLUSTERED, 0.7, CLUSTER_KNOBS(0, 4, 2), VERSION_WITH_ENGINE_62},
    {CONV_FWD, 2, 45, TILED, 0.5, TILE_KNOBS(0, 4)},
    {CONV_FWD, 4, 67, CLUSTERED, 1.0, CLUSTER_KNOBS(9, 4, 1)},
    {CONV_FWD, 4, 46, TILED, 0.5, TILE_KNOBS(0, 3)},
    {CONV_FWD, 0, 1, PRECOMPUTED, 0.25},
    {CONV_FWD, 0, 0, PLAIN, 0.1},

    {CONV_BWD_DATA, 2, 67, CLUSTERED, 1.0, CLUSTER_KNOBS(0, 8, 1)},
    {CONV_BWD_DATA, 2, 57, TILED, 0.5, TILE_KNOBS(7, 2)},
    {CONV_BWD_DATA, 4, 71, CLUSTERED, 1.0, CLUSTER_KNOBS(3, 4, 1)},
    {CONV_BWD_DATA, 4, 58, TILED, 0.5, TILE_KNOBS(0, 4)},
    {CONV_BWD_DATA, 0, 1, PRECOMPUTED, 0.25},
    {CONV_BWD_DATA, 0, 25, ATOMIC, 0.12},
    {CONV_BWD_DATA, 0, 0, PLAIN, 0.1},

    {CONV_BWD_FILTER, 2, 49, SPLIT_K, 0.7, SPLIT_KNOBS(10, 3)},
    {CONV_BWD_FILTER, 2, 45, TILED, 1.0, TILE_KNOBS(5, 4)},
    {CONV_BWD_FILTER, 4, 50, SPLIT_K, 0.6, SPLIT_KNOBS(1, 5)},
    {CONV_BWD_FILTER, 4, 68, CLUSTERED, 1.0, CLUSTER_KNOBS(0, 1, 1)},
    {CONV_BWD_FILTER, 0, 1, PRECOMPUTED, 0.25},
    {CONV_BWD_FILTER, 0, 20, ATOMIC, 0.12},
    {CONV_BWD_FILTER, 0, 0, PLAIN, 0.1},

    {ATTENTION_FWD, 0, 9, COMPILED, 0.8, COMPILED_KNOBS(7)},
    {ATTENTION_FWD, 0, 8, COMPILED, 0.5, COMPILED_KNOBS(6)},
    {ATTENTION_BWD, 0, 1, COMPILED, 0.7, COMPILED_KNOBS(2)},
    {MATMUL, 0, 7, COMPILED, 0.9, COMPILED_KNOBS(21)},
    {POINTWISE, 0, 0, COMPILED, 1.0, COMPILED_KNOBS(0)},
};

static const struct engine algorithms[] = {
    {CONV_FWD, 2, CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM, CLUSTERED, 0.9},
    {CONV_FWD, 0, CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM, PRECOMPUTED, 0.25},
    {CONV_FWD, 0, CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM, PLAIN, 0.1},
    {CONV_BWD_DATA, 2, CUDNN_CONVOLUTION_BWD_DATA_ALGO_1, CLUSTERED, 0.9},
    {CONV_BWD_DATA, 0, CUDNN_CONVOLUTION_BWD_DATA_ALGO_1, PRECOMPUTED, 0.25},
    {CONV_BWD_DATA, 0, CUDNN_CONVOLUTION_BWD_DATA_ALGO_0, ATOMIC, 0.12},
    {CONV_BWD_FILTER, 2, CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1, SPLIT_K, 0.7},
    {CONV_BWD_FILTER, 0, CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1, PRECOMPUTED, 0.25},
    {CONV_BWD_FILTER, 0, CUDNN_CONVOLUTION_BWD_FILTER_ALGO_0, ATOMIC, 0.12},
};

bool uses_tensor_cores(const struct engine *engine)
{
    return engine->technique <= COMPILED;
}

static bool can_solve(const struct engine *engine, const struct problem *problem)
{
    int version = library_version();
    if (engine->operation != problem->operation || version < engine->since)
        return false;
    if (engine->width == 2 && version < VERSION_WITH_FAST_3D &&
        (problem->spatial_dims == 3 || problem->dilated))
        return false;
    return engine->width == 0 || engine->width == element_bytes(problem->type);
}

static const struct engine *first_solver(const struct engine *engine, const struct engine *end,
                                         const struct problem *problem)
{
    while (engine < end && !can_solve(engine, problem))
        engine++;
    return engine < end ? engine : NULL;
}

const struct engine *next_engine(const struct problem *problem, const struct engine *previous)
{
    return first_solver(previous ? previous + 1 : engines, engines + COUNT_OF(engines), problem);
}

const struct engine *next_algorithm(const struct problem *problem, const struct engine *previous)
{
    const struct engine *end = algorithms + COUNT_OF(algorithms);
    const struct engine *next = first_solver(previous ? previous + 1 : algorithms, end, problem);
    /* Of two rows for one algorithm, only the better counts. */
    return next && previous && next->index == previous->index ? first_solver(next + 1, end, problem)
                                                              : next;
}

int64_t engine_index_limit(enum operation operation)
{
    static const int64_t limits[] = {[CONV_FWD] = 81, [CONV_BWD_DATA] = 85, [CONV_BWD_FILTER] = 75};
    return operation <= CONV_BWD_FILTER ? limits[operation] : 12;
}

/* Tensor cores read channels last, so other layouts are converted on the way in and out. */
static bool converts_layout(const struct engine *engine, const struct problem *problem)
{
    return problem->spatial_dims > 0 && uses_tensor_cores(engine) && !problem->channels_last;
}

size_t engine_workspace(const struct engine *engine, const struct problem *problem)
{
    size_t width = element_bytes(problem->type), outputs = (size_t)problem->output_elements;
    size_t bytes = 0;
    if (converts_layout(engine, problem))
        bytes =
            width * (outputs + (size_t)(problem->input_elements[0] + problem->input_elements[1]));
    if (engine->technique == CLUSTERED)
        return bytes + SEMAPHORE_BYTES;
    if (engine->technique == SPLIT_K)
        return bytes + SPLITS * sizeof(float) * outputs;
    if (engine->technique == PRECOMPUTED || problem->operation == ATTENTION_BWD)
        return sizeof(float) * outputs;
    return bytes;
}

static const char *type_name(cudnnDataType_t type)
{
    switch (type) {
    case CUDNN_DATA_HALF:
        return "f16";
    case CUDNN_DATA_BFLOAT16:
        return "bf16";
    case CUDNN_DATA_DOUBLE:
        return "f64";
    default:
        return "f32";
    }
}

static void add_main_kernel(struct sim_work *work, const struct engine *engine,
                            const struct problem *problem)
{
    static const char *const passes[] = {[CONV_FWD] = "fprop",
                                         [CONV_BWD_DATA] = "dgrad",
                                         [CONV_BWD_FILTER] = "wgrad",
                                         [ATTENTION_FWD] = "flash_fprop",
                                         [ATTENTION_BWD] = "flash_bprop",
                                         [MATMUL] = "matMul",
                                         [POINTWISE] = "pointwise"};
    const char *pass = passes[problem->operation], *type = type_name(problem->type);
    /* The whole time scales, so that the fastest engine wins clearly on small problems too. */
    uint64_t time =
        (uint64_t)((double)sim_compute_ns(problem->flops, element_bytes(problem->type)) /
                   engine->speed);
    double outputs = problem->output_elements;
    const struct knob *knobs = engine->knobs;

    if (engine->technique == COMPILED)
        sim_work_add(work, outputs, time, "cudnn_generated_fort_native_%ssm90_%s_%s_knob_%d",
                     problem->operation < MATMUL ? "sdpa_" : "", pass, type, (int)knobs[0].value)
            ->clustered = true;
    else if (engine->technique == CLUSTERED)
        sim_work_add(work, outputs, time,
                     "sm90_xmma_%s_implicit_gemm_%s%s_f32_nhwckrsc_nhwc_tilesize128x128x64_cgasize%"
                     "dx1x1_execute_kernel__5x_cudnn",
                     pass, type, type, engine->knob_count ? (int)knobs[4].value : 1)
            ->clustered = true;
    else if (uses_tensor_cores(engine))
        sim_work_add(work, outputs, time, "cutlass_tensorop_%s_s16816%s_optimized_%s_nhwc_align8",
                     type, pass, engine->technique == SPLIT_K ? "64x128_32x2" : "128x128_32x4");
    else
        sim_work_add(
            work, outputs, time, "%s_%s%dd_%s_engine",
            (const char *[]){"precomputed", "atomic", "implicit"}[engine->technique - PRECOMPUTED],
            pass, problem->spatial_dims, type);
}

static void add_pass(struct sim_work *work, const struct problem *problem, double elements,
                     const char *name)
{
    double bytes = 2 * elements * (double)element_bytes(problem->type);
    sim_work_add(work, elements, sim_memory_ns(bytes), "%s", name);
}

struct sim_work engine_work(const struct engine *engine, const struct problem *problem)
{
    struct sim_work work = {.clear_bytes = engine->technique == CLUSTERED ? SEMAPHORE_BYTES : 0};
    double outputs = problem->output_elements;
    for (size_t i = 0; converts_layout(engine, problem) && i < COUNT_OF(problem->input_elements);
         i++)
        add_pass(&work, problem, problem->input_elements[i],
                 "_ZN5cudnn19engines_precompiled16nchwToNhwcKernelEPKvPv");
    if (engine->technique == PRECOMPUTED)
        add_pass(&work, problem, 1, "_ZN5cudnn3cnn14computeOffsetsEPi");
    if (problem->operation == ATTENTION_BWD)
        add_pass(&work, problem, outputs, "_ZN5cudnn6fusion16compute_dot_do_oEPKvS2_Pf");

    add_main_kernel(&work, engine, problem);

    if (engine->technique == SPLIT_K)
        add_pass(&work, problem, SPLITS * outputs, "_ZN7cutlass12ReduceSplitKEPKfPv");
    if (problem->operation == ATTENTION_BWD)
        add_pass(&work, problem, outputs, "_ZN5cudnn6fusion20convert_dq_to_16bitsEPKfPv");
    if (converts_layout(engine, problem))
        add_pass(&work, problem, outputs, "_ZN5cudnn19engines_precompiled16nhwcToNchwKernelEPKvPv");
    return work;
}
