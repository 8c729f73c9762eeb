// Jumps out of deep calls, past other handlers, and back into loops.
#include <setjmp.h>
#include <stdio.h>
#include <string.h>

static jmp_buf outer;

__attribute__((noinline)) static void dive(jmp_buf target, int depth, int value) {
  volatile char room[100];
  room[depth] = 1;
  if (depth == 0) longjmp(target, value);
  dive(target, depth - 1, value + room[depth]);
}

__attribute__((noinline)) static void *stack_here(void) { return __builtin_frame_address(0); }

__attribute__((noinline)) static void passed_over(void) {
  jmp_buf own;
  if (setjmp(own)) puts("the wrong handler");
  dive(outer, 3, 10);
}

__attribute__((noinline)) static int twice(int count, double scale) {
  jmp_buf first, second;
  volatile int rounds = 0;
  int kept = count * 7;
  char text[count];
  strcpy(text, "kept");
  void *before = stack_here();
  for (volatile int turn = 0; turn < 3; turn++) {
    int got = setjmp(first);
    printf("turn %d got %d, %s %d %g, stack %d\n", turn, got, text, kept, scale, stack_here() == before);
    if (got) continue;
    switch (setjmp(second)) {
    case 0: dive(second, 0, 0);
    case 1: rounds++, dive(second, 5, 1);
    default: rounds += 10, dive(first, turn, 1);
    }
  }
  return rounds + kept;
}

__attribute__((noinline)) static int recursive(int depth, jmp_buf above) {
  jmp_buf own;
  if (setjmp(own)) return 100 * depth;
  if (depth == 4) longjmp(above, 1);
  return 1 + recursive(depth + 1, depth == 1 ? own : above);
}

int main(void) {
  int got = setjmp(outer);
  printf("outer %d\n", got);
  if (!got) passed_over();
  printf("%d\n", twice(20, 1.5));
  printf("%d\n", recursive(0, outer));
}
