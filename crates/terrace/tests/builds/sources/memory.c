// Each `fault:` comment has a case's name, and words of the report that must point at its line.
#include <sanitizer/msan_interface.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CASE(name) __attribute__((noinline)) static void name(void)
struct Pair { int set, unset; };
struct Large { long fields[5]; };
void use(void *);
struct Pair pass(struct Pair);
static volatile int one = 1;
typedef int Lanes __attribute__((ext_vector_type(4)));
typedef _Bool Mask __attribute__((ext_vector_type(4)));

CASE(stack) {
  int local;
  use(&local);
  if (local) puts(""); // fault: stack allocation of 'local' in the stack frame
}
CASE(heap) {
  int *block = malloc(8), other[2] = {1, 2};
  use(block);
  use(other);
  one = other[*block & 1]; // fault: heap created by a heap allocation
}
CASE(stored) {
  long first, second[40];
  use(&first);
  second[one] = first * 2 + 1;
  use(second);
  memmove(second + 2, second + 1, 8 * one);
  if (second[2] > 9) puts(""); // fault: stored was stored to memory at | allocation of 'first'
}
CASE(argument) {
  double local;
  use(&local);
  printf("%f", local); // fault: argument allocation of 'local'
}
CASE(through_call) {
  struct Pair pair;
  use(&pair);
  pair.set = 1;
  pair = pass(pair);
  if (!pair.set) puts("");
  if (pair.unset) puts(""); // fault: through_call allocation of 'pair'
}
__attribute__((noinline)) void take(int count, ...) {
  va_list list;
  va_start(list, count);
  for (int index = 0; index < count; index++)
    if (va_arg(list, int) + va_arg(list, double) + va_arg(list, long double) == 0) puts("");
  struct Large large = va_arg(list, struct Large);
  if (large.fields[0]) puts("");
  if (large.fields[one]) puts(""); // fault: variadic allocation of 'partly'
  va_end(list);
}
CASE(variadic) {
  struct Large partly;
  use(&partly);
  partly.fields[0] = 0;
  take(6, 1, 1., 1.L, 2, 2., 2.L, 3, 3., 3.L, 4, 4., 4.L, 5, 5., 5.L, 6, 6., 6.L, partly);
}
CASE(masked) {
  int some[4];
  use(some);
  __builtin_masked_store((Mask){1, one, !one, 0}, (Lanes){0}, some);
  Lanes loaded = __builtin_masked_load((Mask){1, one, one, !one}, some, (Lanes){0});
  if (loaded[1] | loaded[3]) puts("");
  if (loaded[2]) puts(""); // fault: masked allocation of 'some'
}
CASE(scope) {
  for (int round = 0; round < 2; round++) {
    int fresh;
    use(&fresh);
    if (round != one) fresh = 0;
    use(&fresh);
    if (fresh) puts(""); // fault: scope allocation of 'fresh'
  }
}
__attribute__((noinline, no_sanitize("memory"))) void launder(int *place) { *(volatile int *)place = *place; }
CASE(sound) {
  struct { unsigned low : 3, middle : 9, high : 5; } bits;
  int local, sized[one];
  use(&bits);
  use(&local);
  bits.middle = 7;
  use(&bits);
  launder(&local);
  __asm__("movl $0, %0" : "=m"(sized[0]));
  _Atomic int shared;
  use(&shared);
  shared = 0;
  if (bits.middle != 7 || local * !one || sized[0] || shared++) abort();
}

int main(int count, char **words) {
#define RUN(name) if (!strcmp(words[1], #name)) name();
  RUN(stack) RUN(heap) RUN(stored) RUN(argument) RUN(through_call) RUN(variadic) RUN(masked) RUN(scope) RUN(sound)
}
