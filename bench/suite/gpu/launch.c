// Runs one kernel of a PTX file through the CUDA driver: launch FILE KERNEL N REPEATS.
// Prints a checksum of what one launch leaves, and then the seconds that the repeats take.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static void *driver;
#define CUDA(name, ...) check(#name, ((int (*)())dlsym(driver, #name))(__VA_ARGS__))

static void check(const char *name, int status) {
  if (status) fprintf(stderr, "%s failed with status %d\n", name, status), exit(1);
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec * 1e-9;
}

int main(int count, char **words) {
  if (!(driver = dlopen("libcuda.so.1", RTLD_NOW))) return 2;
  int device, n = count > 4 ? atoi(words[3]) : 0, *d;
  void *context, *module, *kernel;
  float *a, *b, *c;
  CUDA(cuInit, 0);
  CUDA(cuDeviceGet, &device, 0);
  if (!n) return 0;
  CUDA(cuDevicePrimaryCtxRetain, &context, device);
  CUDA(cuCtxSetCurrent, context);
  CUDA(cuModuleLoad, &module, words[1]);
  CUDA(cuModuleGetFunction, &kernel, module, words[2]);
  void *arguments[] = {&a, &b, &c, &d, &n};
  for (int array = 0; array < 4; array++) CUDA(cuMemAllocManaged, arguments[array], 16l * n, 1);
  // Small whole numbers, so that no sum depends on its order.
  for (long i = 0; i < 4l * n; i++) a[i] = rand() % 17 - 8, b[i] = rand() % 9 - 4, c[i] = 0, d[i] = rand();
  double start = 0;
  for (int round = 0, repeats = atoi(words[4]); round <= repeats + 1; round++) {
    CUDA(cuLaunchKernel, kernel, n / 256l, 1l, 1l, 256l, 1l, 1l, 0l, NULL, arguments, NULL);
    CUDA(cuCtxSynchronize, 0);
    unsigned long sum = 0;
    for (long i = 0; round == 0 && i < 4l * n; i++) sum = sum * 1000003 + d[i] + (long)(c[i] * 1024);
    if (round == 0) printf("%lu\n", sum);
    if (repeats == 0) return 0;
    // The second launch has brought the arrays back to the device.
    if (round == 1) start = now();
  }
  printf("%f\n", now() - start);
}
