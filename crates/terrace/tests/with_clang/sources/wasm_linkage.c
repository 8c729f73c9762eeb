// Initializers, symbols, constructors, imports, and the calls that WebAssembly's signatures make hard.
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

struct {
  long double wide;
  const char *text;
  int numbers[100];
} fields = {1.5L, "text" + 1, {1, 2, 3}};
int *const inside = &fields.numbers[2];
_Alignas(4096) char page[3] = {1};
_Thread_local int counter = 7;
static char large[1 << 20];
extern int second_variable __attribute__((alias("counted")));
int counted = 5;
atomic_int shared = 3;
__attribute__((section("rows"), used)) static const int row = 11;
extern const int __start_rows[], __stop_rows[];

int original(int x) { return x + 1; }
int second_name(int) __attribute__((alias("original")));
int absent(void) __attribute__((weak));
__attribute__((weak)) int replaced(void) { return 1; }
int without_prototype();
int from_other(int);
int (*volatile table[])(int) = {original, second_name, from_other};
__attribute__((import_module("wasi_snapshot_preview1"), import_name("sched_yield"))) int give_way(void);
__attribute__((export_name("seen_outside"))) int exported(void) { return 4; }

__attribute__((constructor(300))) static void later(void) { puts("later"); }
__attribute__((constructor(200))) static void sooner(void) { puts("sooner"); }
__attribute__((destructor(200))) static void last(void) { puts("last"); }
__attribute__((destructor(300))) static void earlier(void) { puts("earlier"); }

static int odd(unsigned n, int *seen);
__attribute__((noinline)) static int even(unsigned n, int *seen) {
  volatile int in_frame[4] = {n};
  *seen += in_frame[0] & 1;
  if (n == 0) return 1;
  __attribute__((musttail)) return odd(n - 1, seen);
}
__attribute__((noinline)) static int odd(unsigned n, int *seen) {
  if (n == 0) return 0;
  __attribute__((musttail)) return even(n - 1, seen);
}

int main(void) {
  printf("%g %s %d %d\n", (double)fields.wide, fields.text, *inside, (int)((uintptr_t)page % 4096));
  large[counter++] = 1;
  second_variable += 2;
  printf("%d %d %d\n", counter, large[7] + large[sizeof large - 1], *(volatile int *)&counted);
  printf("%d %d %d %d\n", second_name(1), absent == 0, replaced(), without_prototype(2, 3.5));
  printf("%d %d %d %d\n", table[0] == table[1], table[1](4), table[2](5), give_way() + exported());
  printf("%d %d\n", (int)(__stop_rows - __start_rows), __start_rows[0]);
  int expected = 8, old = atomic_fetch_add(&shared, 5), swapped = atomic_compare_exchange_strong(&shared, &expected, 1);
  printf("%d %d %d\n", old, swapped, shared);
  size_t pages = __builtin_wasm_memory_grow(0, 2);
  printf("%d\n", (int)(__builtin_wasm_memory_size(0) - pages));
  char *volatile nowhere = (char *)-16;
  volatile size_t nothing = 0;
  memcpy(nowhere, nowhere + 1, nothing);
  memset(nowhere, 0, nothing);
  int seen = 0;
  printf("%d\n", even(1000001, &seen) + seen);
}
