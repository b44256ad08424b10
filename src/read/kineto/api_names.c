#include "read/kineto/api_names.h"

#include "base/memory.h"
#include "base/text.h"

/* The first prefix that matches decides. */
static const struct {
    const char *prefix;
    enum call_kind kind;
} kinds[] = {
    {"LaunchHostFunc", CALL_STREAM_WORK},
    {"StreamAddCallback", CALL_STREAM_WORK},
    {"StreamWaitValue", CALL_STREAM_WORK},
    {"StreamWriteValue", CALL_STREAM_WORK},
    {"MallocAsync", CALL_STREAM_WORK},
    {"MallocFromPoolAsync", CALL_STREAM_WORK},
    {"MemAllocAsync", CALL_STREAM_WORK},
    {"MemAllocFromPoolAsync", CALL_STREAM_WORK},
    {"FreeAsync", CALL_STREAM_WORK},
    {"MemFreeAsync", CALL_STREAM_WORK},
    {"Launch", CALL_KERNEL},
    {"ExtLaunch", CALL_KERNEL},
    {"ExtModuleLaunch", CALL_KERNEL},
    {"HccModuleLaunch", CALL_KERNEL},
    {"ModuleLaunch", CALL_KERNEL},
    {"Memcpy", CALL_COPY},
    {"Memset", CALL_FILL},
    {"GraphLaunch", CALL_GRAPH_LAUNCH},
    {"StreamBeginCapture", CALL_CAPTURE_BEGIN},
    {"StreamEndCapture", CALL_CAPTURE_END},
    {"GraphClone", CALL_GRAPH_CLONE},
    {"GraphInstantiate", CALL_GRAPH_INSTANTIATE},
    {"GraphExecUpdate", CALL_GRAPH_UPDATE},
    {"GraphUpload", CALL_GRAPH_UPLOAD},
    {"GraphExecDestroy", CALL_GRAPH_EXEC_DESTROY},
    {"GraphDestroyNode", CALL_OTHER},
    {"GraphDestroy", CALL_GRAPH_DESTROY},
    {"EventCreate", CALL_EVENT_CREATE},
    {"EventRecord", CALL_EVENT_RECORD},
    {"StreamWaitEvent", CALL_EVENT_WAIT},
    {"EventQuery", CALL_EVENT_QUERY},
    {"EventSynchronize", CALL_EVENT_SYNC},
    {"EventDestroy", CALL_EVENT_DESTROY},
    {"StreamCreate", CALL_STREAM_CREATE},
    {"StreamQuery", CALL_STREAM_QUERY},
    {"StreamSynchronize", CALL_STREAM_SYNC},
    {"StreamDestroy", CALL_STREAM_DESTROY},
    {"DeviceSynchronize", CALL_DEVICE_SYNC},
    {"CtxSynchronize", CALL_DEVICE_SYNC},
    {"Malloc", CALL_ALLOCATE},
    {"MemAlloc", CALL_ALLOCATE},
    {"HostAlloc", CALL_ALLOCATE},
    {"HostMalloc", CALL_ALLOCATE},
    {"MemHostAlloc", CALL_ALLOCATE},
    {"Free", CALL_FREE},
    {"MemFree", CALL_FREE},
    {"HostFree", CALL_FREE},
};

enum call_kind api_name_kind(const char *name)
{
    name += strspn(name, "_");
    name += text_starts_with(name, "cuda")  ? strlen("cuda")
            : text_starts_with(name, "cu")  ? strlen("cu")
            : text_starts_with(name, "hip") ? strlen("hip")
                                            : strlen(name);
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (text_starts_with(name, kinds[i].prefix))
            return kinds[i].kind;
    return CALL_OTHER;
}

bool api_name_is_harmless(const char *name)
{
    static const char *const parts[] = {"Get",     "Occupancy", "IsCapturing", "PeekAtLastError",
                                        "FuncSet", "SetDevice", "ElapsedTime"};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (strstr(name, parts[i]))
            return true;
    return false;
}
