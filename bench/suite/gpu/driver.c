// A stand-in for libcuda.so.1 that runs PTX on the CPU, by way of ptx_to_c.py. It is for checking results only.
// Build it with -DTRANSLATOR='"PATH"'. With $LAUNCH_LOG set, it appends each launched kernel's name to that file.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { INVALID_PTX = 218, NOT_FOUND = 500 };
struct Kernel { void *entry, *module; char *name; };

int cuInit(unsigned flags) { return 0; }
int cuDeviceGet(int *device, int number) { return *device = 0; }
int cuDevicePrimaryCtxRetain(void **context, int device) { return *context = context, 0; }
int cuCtxSetCurrent(void *context) { return 0; }
int cuCtxSynchronize(void) { return 0; }
int cuGetErrorString(int status, const char **text) { return *text = "the stand-in has failed", 0; }

// The memory that a kernel may reach besides its own variables. It starts as garbage.
struct Block { char *start; size_t size; struct Block *next; } *managed_blocks;

int cuMemAllocManaged(void **memory, size_t size, unsigned flags) {
  struct Block *block = malloc(sizeof *block);
  *block = (struct Block){*memory = memset(aligned_alloc(256, (size | 255) + 1), 0xa5, size), size, managed_blocks};
  return managed_blocks = block, 0;
}

int cuMemFree_v2(void *memory) {
  struct Block **link = &managed_blocks;
  while ((*link)->start != memory) link = &(*link)->next;
  *link = (*link)->next;
  return free(memory), 0;
}

int cuModuleLoad(void **module, const char *path) {
  char library[] = "/tmp/ptx-XXXXXX";
  fclose(fdopen(mkstemp(library), "w"));
  setenv("PTX", path, 1), setenv("LIBRARY", library, 1), setenv("TRANSLATOR", TRANSLATOR, 1);
  int status = system("python3 \"$TRANSLATOR\" \"$PTX\" \"$LIBRARY\"");
  *module = status ? NULL : dlopen(library, RTLD_NOW);
  if (*module) *(struct Block ***)dlsym(*module, "managed") = &managed_blocks;
  return remove(library), *module ? 0 : INVALID_PTX;
}

int cuModuleLoadData(void **module, const char *text) {
  char path[] = "/tmp/ptx-XXXXXX";
  FILE *file = fdopen(mkstemp(path), "w");
  fputs(text, file), fclose(file);
  int status = cuModuleLoad(module, path);
  return remove(path), status;
}

int cuModuleGetFunction(struct Kernel **kernel, void *module, const char *name) {
  char *symbol;
  if (asprintf(&symbol, "ptx_%s", name) < 0) abort();
  *kernel = malloc(sizeof **kernel);
  **kernel = (struct Kernel){dlsym(module, symbol), module, symbol + 4};
  return (*kernel)->entry ? 0 : NOT_FOUND;
}

int cuLaunchKernel(struct Kernel *kernel, unsigned blocks, unsigned blocks_y, unsigned blocks_z, unsigned threads, unsigned threads_y,
                   unsigned threads_z, unsigned shared, void *stream, void **arguments, void **extra) {
  if (blocks_y * blocks_z * threads_y * threads_z != 1 || !blocks || threads > 1024) abort();
  FILE *log = getenv("LAUNCH_LOG") ? fopen(getenv("LAUNCH_LOG"), "a") : NULL;
  if (log) fprintf(log, "%s\n", kernel->name), fclose(log);
  ((void (*)(void *, void **, unsigned, unsigned))dlsym(kernel->module, "launch"))(kernel->entry, arguments, blocks, threads);
  return 0;
}
