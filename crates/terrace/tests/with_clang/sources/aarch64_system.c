// Atomics, thread-locals, variadic functions, and frames of every size.
#include <alloca.h>
#include <fenv.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define APART __attribute__((noinline))

static unsigned char byte;
static short half;
static int word;
static long lock, guarded;
static unsigned __int128 pair;
static _Atomic double real;
static __thread int own = 5;
__thread char distant[70000];

static void *work(void *argument) {
  for (int round = 0; round < 3000; round++) {
    __atomic_fetch_add(&byte, 3, __ATOMIC_RELAXED);
    __atomic_fetch_sub(&half, 5, __ATOMIC_ACQ_REL);
    __atomic_fetch_xor(&word, round, __ATOMIC_SEQ_CST);
    __atomic_fetch_add(&pair, ((unsigned __int128)1 << 64) + 1, __ATOMIC_SEQ_CST);
    real += 0.5;
    while (__atomic_exchange_n(&lock, 1, __ATOMIC_ACQUIRE)) {}
    guarded++;
    __atomic_store_n(&lock, 0, __ATOMIC_RELEASE);
    distant[69999] = own++;
  }
  return (char *)argument + own + distant[69999];
}

APART static void touch(void *memory, size_t size) { memset(memory, 7, size); __asm__ volatile("" : : "r"(memory) : "memory"); }

// The stack arguments and the spills lie beyond the buffer.
#define FRAME(name, size) \
  APART static long name(long a, long b, long c, long d, long e, long f, long g, long h, long i, short j, double x) { \
    char buffer[size]; \
    volatile short after = j; \
    touch(buffer, 64); \
    touch(buffer + size - 64, 64); \
    return a + b * c + d * e + f * g + h * i + after + buffer[3] + buffer[size - 1] + (long)x; \
  }
FRAME(small, 200) FRAME(medium, 600) FRAME(large, 40001) FRAME(huge, 20000001)

static void *call_frames(void *total) {
  long (*all[])(long, long, long, long, long, long, long, long, long, short, double) = {small, medium, large, huge};
  for (int index = 0; index < 4; index++) *(long *)total = *(long *)total * 3 + all[index](1, 2, 3, 4, 5, 6, 7, 8, 9 + index, -10, 11.5);
  return 0;
}

APART static long double sum(const char *kinds, ...) {
  va_list list, copy;
  va_start(list, kinds);
  va_copy(copy, list);
  long double total = va_arg(copy, int);
  for (; *kinds; kinds++) total = total * 2 + (*kinds == 'i' ? va_arg(list, int) : *kinds == 'd' ? va_arg(list, double) : va_arg(list, long double));
  va_end(list);
  va_end(copy);
  return total;
}

APART static long dynamic(int size) {
  _Alignas(128) char aligned[5000];
  long total = (long)aligned % 128;
  for (int round = 1; round < 4; round++) {
    char array[size * round];
    touch(array, sizeof array);
    total += small(1, 2, 3, 4, 5, 6, 7, 8, round, 10, 11) + array[size * round - 1];
  }
  char *more = alloca(size);
  touch(more, size), touch(aligned, sizeof aligned);
  return total + more[0] + aligned[4999];
}

static jmp_buf back;
APART static int dispatch(int which) {
  static void *const labels[] = {&&first, &&second};
  switch (which) {
  case 0: longjmp(back, 4);
  case 1: return own;
  case 2: return (char *)__builtin_return_address(0) - (char *)dispatch < 100000;
  case 3: return word;
  case 4: return half;
  default: goto *labels[which & 1];
  }
first: return 10;
second: return 11;
}

int main(void) {
  pthread_t threads[3];
  void *result;
  for (int index = 0; index < 3; index++) pthread_create(&threads[index], 0, work, 0);
  for (int index = 0; index < 3; index++) pthread_join(threads[index], &result);
  unsigned __int128 both = __atomic_load_n(&pair, __ATOMIC_ACQUIRE);
  printf("%d %d %d %ld %ld %ld %g %ld %d\n", byte, half, word, guarded, (long)both, (long)(both >> 64), real, (long)result, own);
  short expected = 1;
  for (int round = 0; round < 2; round++) {
    int has_stored = __atomic_compare_exchange_n(&half, &expected, -2, 0, __ATOMIC_SEQ_CST, __ATOMIC_ACQUIRE);
    printf("%d %d %d\n", has_stored, expected, __atomic_load_n(&half, __ATOMIC_SEQ_CST));
  }
  __atomic_thread_fence(__ATOMIC_SEQ_CST);
  printf("%d\n", __atomic_and_fetch(&word, 0xF0F, __ATOMIC_RELEASE));
  printf("%d\n", __atomic_nand_fetch(&byte, 0x3C, __ATOMIC_SEQ_CST));
  printf("%d\n", __atomic_max_fetch(&half, 9, __ATOMIC_RELAXED));

  pthread_attr_t roomy;
  long total = 0;
  pthread_attr_init(&roomy), pthread_attr_setstacksize(&roomy, 32 << 20);
  pthread_create(threads, &roomy, call_frames, &total), pthread_join(threads[0], 0);
  printf("%ld %ld\n", total, dynamic(3001));
  printf("%Lg\n", sum("iidldidididididdl", 1, 2, 3.0, 4.0L, 5.0, 6, 7.0, 8, 9.0, 10, 11.0, 12, 13.0, 14, 15.0, 16.0, 17.0L));
  for (volatile int which = 6; !setjmp(back); which--) printf("%d\n", dispatch(which));
  fesetround(FE_UPWARD);
  printf("%d\n", __builtin_flt_rounds());
  __builtin___clear_cache(distant, distant + 64);
}
