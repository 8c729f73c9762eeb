// Each `fault:` comment has a case's name, and words of the report that must point at its line.
#include <alloca.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#define CASE(name) __attribute__((noinline)) static void name()
extern "C" void use(void *);
static volatile int one = 1, sink;
static char *volatile kept;
int table[5];
static const char word[] = "abc";
struct Large { long fields[5]; };
typedef int Lanes __attribute__((ext_vector_type(4)));
typedef bool Mask __attribute__((ext_vector_type(4)));

CASE(heap) {
  int *block = (int *)malloc(12);
  use(block);
  sink = block[2 + one]; // fault: heap heap-buffer-overflow | READ of size 4 | 0 bytes after 12-byte region
}
CASE(freed) {
  long *block = (long *)malloc(16);
  use(block);
  *block = one;
  use(block);
  sink = *block;
  free(block);
  *(volatile long *)block = 2; // fault: freed heap-use-after-free | WRITE of size 8
}
CASE(freed_in_loop) {
  volatile char *block = (char *)malloc(1);
  *block = 0;
  for (int round = 0; round <= one; round++) {
    sink = *block; // fault: freed_in_loop heap-use-after-free
    free((void *)block);
  }
}
CASE(unaligned) {
  char *block = (char *)malloc(10);
  use(block);
  struct __attribute__((packed)) Packed { long value; };
  sink = ((volatile Packed *)(block + 2 + one))->value; // fault: unaligned heap-buffer-overflow | READ of size 8
}
CASE(global) {
  table[4 + one] = 1; // fault: global global-buffer-overflow | global variable 'table'
}
CASE(constant) {
  sink = word[3 + one]; // fault: constant global-buffer-overflow | of size 4
}
CASE(stack) {
  char first[10], second[600];
  use(first);
  use(second);
  sink = first[9 + one]; // fault: stack stack-buffer-overflow | 'first' | overflows this variable
}
CASE(below) {
  char only[40];
  use(only);
  sink = only[-one]; // fault: below stack-buffer-underflow
}
__attribute__((noinline)) void take(Large large) {
  use(&large);
  sink = large.fields[4 + one]; // fault: by_value stack-buffer-overflow
}
CASE(by_value) { take(Large{}); }
CASE(dynamic) {
  char sized[4 + one];
  use(sized);
  sink = sized[4 + one]; // fault: dynamic dynamic-stack-buffer-overflow
}
CASE(scope) {
  {
    char inner[8];
    use(kept = inner);
  }
  sink = *kept; // fault: scope stack-use-after-scope | 'inner'
}
template <int size> __attribute__((noinline)) void leak() {
  char local[size];
  use(kept = local);
}
CASE(returned) {
  leak<8>();
  sink = *kept; // fault: returned stack-use-after-return
}
CASE(returned_large) {
  leak<3000>();
  sink = *kept; // fault: returned_large stack-use-after-return
}
CASE(copy) {
  char *block = (char *)malloc(30);
  use(block);
  memset(block, 0, 30 + one); // fault: copy heap-buffer-overflow | WRITE of size 31
  use(block);
}
CASE(overlap) {
  char text[64] = {};
  use(text);
  memcpy(text + 1, text, 32); // fault: overlap memcpy-param-overlap
  use(text);
}
CASE(masked) {
  int *block = (int *)calloc(2, 4);
  use(block);
  sink = __builtin_masked_load(Mask{true, one > 0, one > 1, false}, block, Lanes{})[1];
  sink = __builtin_masked_load(Mask{true, false, false, one > 0}, block, Lanes{})[3]; // fault: masked heap-buffer-overflow
}

// Red zones that were left behind would be found by the next, larger frame.
static jmp_buf back;
__attribute__((noinline)) void dive(int depth, bool throws) {
  char local[24], sized[depth + 1];
  use(local);
  use(sized);
  if (depth > 0) dive(depth - 1, throws);
  else if (throws) throw 1;
  else longjmp(back, 1);
  use(local);
}
__attribute__((noinline, no_sanitize_address)) void sweep() {
  char wide[9000];
  use(wide);
  memset(wide, 0, 8999 + one);
  use(wide);
}
__attribute__((noinline)) void allocate_often() {
  for (int size = 1; size < 100; size += 7) {
    char sized[size];
    use(memset(sized, 0, size));
  }
  use(alloca(40 + one));
}
CASE(sound) {
  if (!setjmp(back)) dive(5, false);
  sweep();
  try { dive(5, true); } catch (int) { sweep(); }
  allocate_often();
  sweep();
  for (int round = 0; round < 100000; round++) leak<8>(), leak<3000>(), leak<70000>();
  sweep();
}

int main(int, char **words) {
#define RUN(name) if (!strcmp(words[1], #name)) name();
  RUN(heap) RUN(freed) RUN(freed_in_loop) RUN(unaligned) RUN(global) RUN(constant) RUN(stack) RUN(below) RUN(by_value)
  RUN(dynamic) RUN(scope) RUN(returned) RUN(returned_large) RUN(copy) RUN(overlap) RUN(masked) RUN(sound)
}
