/* A libcuda.so.1 with no GPU behind it, so that the real Python libraries can be called.
 * It checks handles, bounds and the current context. Copies happen at once, or on a graph's launch. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { OK = 0, INVALID_VALUE = 1, OUT_OF_MEMORY = 2, INVALID_CONTEXT = 201, NOT_FOUND = 500 };
enum kind { FREED, DEVICE, PINNED, STREAM, EVENT, GRAPH };
typedef struct { void *to; const void *from; size_t size; } Copy;
typedef struct { int count; Copy copies[8]; } Graph;
typedef struct { Graph *capturing; } Stream;

static struct { enum kind kind; char *start; size_t size; } made[4096];
static int count, primary;
static __thread int depth;

static int find(enum kind kind, const void *at, size_t size) {
    for (int i = 0; i < count; i++)
        if (made[i].kind == kind && made[i].start <= (char *)at &&
            (char *)at + size <= made[i].start + made[i].size)
            return i;
    return -1;
}
static int check(enum kind kind, const void *at, size_t size) {
    return !depth ? INVALID_CONTEXT : find(kind, at, size) < 0 ? INVALID_VALUE : OK;
}
static int make(enum kind kind, void *out, size_t size) {
    if (!depth) return INVALID_CONTEXT;
    if (size > 1u << 30) return OUT_OF_MEMORY;
    made[count].kind = kind, made[count].size = size;
    *(void **)out = made[count++].start = calloc(1, size);
    return OK;
}
static int destroy(enum kind kind, void *at) {
    return check(kind, at, 1) ?: (made[find(kind, at, 1)].kind = FREED, OK);
}
static int copy(void *to, const void *from, size_t size, Stream *stream) {
    if (check(STREAM, stream, 1)) return INVALID_VALUE;
    Graph *graph = stream->capturing;
    if (graph) graph->copies[graph->count++] = (Copy){to, from, size};
    else memcpy(to, from, size);
    return OK;
}
__attribute__((destructor)) static void report_leaks(void) {
    for (int i = 0; i < count; i++)
        if (made[i].kind != FREED) fprintf(stderr, "leaked a resource of kind %d\n", made[i].kind);
}

int cuInit(unsigned flags) { return OK; }
int cuDriverGetVersion(int *out) { return *out = 99010, OK; }
int cuGetErrorString(int error, const char **out) { return *out = "stand-in error", OK; }
int cuDeviceGet(int *out, int ordinal) { return *out = ordinal, OK; }
int cuDeviceGetName(char *out, int size, int device) { return snprintf(out, size, "Stand-in"), OK; }
int cuDeviceGetAttribute(int *out, int which, int device) { return *out = which == 75 ? 8 : 7, OK; }
int cuDeviceComputeCapability(int *major, int *minor, int device) { return *major = 8, *minor = 7, OK; }
int cuDevicePrimaryCtxRetain(void **out, int device) { return *out = &primary, OK; }
int cuCtxPushCurrent_v2(void *context) { return context == &primary ? depth++, OK : INVALID_CONTEXT; }
int cuCtxPopCurrent_v2(void **out) { return depth ? depth--, *out = &primary, OK : INVALID_CONTEXT; }
int cuMemAlloc_v2(void *out, size_t size) { return make(DEVICE, out, size); }
int cuMemFree_v2(void *at) { return destroy(DEVICE, at); }
int cuMemHostAlloc(void *out, size_t size, unsigned flags) { return make(PINNED, out, size); }
int cuMemFreeHost(void *at) { return destroy(PINNED, at); }
int cuMemcpyHtoDAsync_v2(void *to, void *from, size_t size, Stream *stream) {
    return check(DEVICE, to, size) ?: check(PINNED, from, size) ?: copy(to, from, size, stream);
}
int cuMemcpyDtoHAsync_v2(void *to, void *from, size_t size, Stream *stream) {
    return check(PINNED, to, size) ?: check(DEVICE, from, size) ?: copy(to, from, size, stream);
}
int cuStreamCreate(void *out, unsigned flags) {
    return flags == 1 /* non-blocking */ ? make(STREAM, out, sizeof(Stream)) : INVALID_VALUE;
}
int cuStreamDestroy_v2(Stream *stream) { return destroy(STREAM, stream); }
int cuStreamSynchronize(Stream *stream) {
    return check(STREAM, stream, 1) ?: stream->capturing ? INVALID_VALUE : OK;
}
int cuEventCreate(void *out, unsigned flags) { return make(EVENT, out, 1); }
int cuEventDestroy_v2(void *event) { return destroy(EVENT, event); }
int cuEventRecord(void *event, Stream *stream) {
    return check(EVENT, event, 1) ?: check(STREAM, stream, 1);
}
int cuStreamWaitEvent(Stream *stream, void *event, unsigned flags) { return cuEventRecord(event, stream); }
int cuStreamBeginCapture_v2(Stream *stream, int mode) {
    if (mode != 1 /* thread-local */) return INVALID_VALUE;
    return check(STREAM, stream, 1) ?: make(GRAPH, &stream->capturing, sizeof(Graph));
}
int cuStreamEndCapture(Stream *stream, Graph **out) {
    return *out = stream->capturing, stream->capturing = NULL, check(GRAPH, *out, 1);
}
int cuGraphInstantiateWithFlags(Graph **out, Graph *graph, unsigned long long flags) {
    return check(GRAPH, graph, 1) ?: make(GRAPH, out, sizeof(Graph)) ?: (**out = *graph, OK);
}
int cuGraphDestroy(Graph *graph) { return destroy(GRAPH, graph); }
int cuGraphExecDestroy(Graph *graph) { return destroy(GRAPH, graph); }
int cuGraphLaunch(Graph *graph, Stream *stream) {
    int status = check(GRAPH, graph, 1);
    for (Copy *c = graph->copies; !status && c < graph->copies + graph->count; c++)
        status = copy(c->to, c->from, c->size, stream);
    return status;
}
int cuGetProcAddress_v2(const char *name, void **out, int version, unsigned long flags, int *found) {
    void *self = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    char newer[128];
    snprintf(newer, sizeof newer, "%s_v2", name);
    *out = dlsym(self, newer) ?: dlsym(self, name);
    return *out ? OK : NOT_FOUND;
}
