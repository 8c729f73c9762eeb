// Prints the offset, within the program, of a call that is two inlined calls deep.
#include <stdio.h>

extern char __executable_start;

__attribute__((noinline)) static void report(void) {
  printf("%tx\n", (char *)__builtin_return_address(0) - 1 - &__executable_start);
}
__attribute__((always_inline)) static inline void inner(void) {
  report();
}

__attribute__((always_inline)) static inline void outer(void) {
  inner();
}

int main(void) {
  outer();
  return 0;
}
