// Inline and module assembly for AArch64.
#include <stdio.h>

typedef int Ints __attribute__((vector_size(16)));
typedef float Floats2 __attribute__((vector_size(8)));

__asm__(".macro triple reg\n add \\reg, \\reg, \\reg, lsl #1\n.endm\n"
        ".text\n.align 2\n.globl from_module\n.type from_module, %function\n"
        "from_module: .cfi_startproc\n triple x0 // three times\n adrp x1, table\n ldr w1, [x1, :lo12:table]\n"
        " add x0, x0, x1\n ret\n .cfi_endproc\n.section .rodata\n.align 2\ntable: .word 1000\n.text");
long from_module(long);
long global = 77;

static int jumps(int x) {
  int half;
  __asm__ goto("lsr %w0, %w1, #1\n tbnz %w1, #0, %l2\n cbz %w0, %l3" : "=&r"(half) : "r"(x) : : odd, zero);
  return half;
odd:
  return -half;
zero:
  return 100;
}

static long system_write(const char *text, long size) {
  register long number __asm__("x8") = 64, first __asm__("x0") = 1, third __asm__("x2") = size;
  register const char *second __asm__("x1") = text;
  __asm__ volatile("svc #0" : "+r"(first) : "r"(number), "r"(second), "r"(third) : "memory");
  return first;
}

// The operand must survive the far accesses that fetch the others.
__attribute__((noinline)) static long in_scratch_register(long a) {
  volatile long far[9000];
  far[8999] = a;
  register long held __asm__("x16") = a + 1;
  register double factor __asm__("d3") = 1234.5678;
  __asm__("fcvtzs x17, %d1\n madd %0, %0, x17, %2" : "+r"(held) : "w"(factor), "r"(far[8999]) : "x17");
  return held;
}

__attribute__((noinline)) static long clobbers(long a, double b) {
  __asm__ volatile("mov x19, #0\n mov x30, #0\n movi v8.16b, #0\n mov x0, #0" ::: "x0", "x19", "lr", "v8");
  return a + (long)b;
}

int main(void) {
  system_write("written\n", 8);
  long x = 5, y;
  int small, is_less;
  __asm__("add %0, %1, %2\n triple %0" : "=r"(y) : "r"(x), "I"(4096));
  printf("%ld %ld\n", y, from_module(x));
  __asm__("and %w0, %w1, %2\n add %w0, %w0, %w3" : "=r"(small) : "r"(0x1234), "K"(0xFF0), "rZ"(0));
  __asm__("cmp %1, %2" : "=@cclt"(is_less) : "r"(x), "r"(y));
  printf("%d %d\n", small, is_less);
  unsigned failed;
  __asm__ volatile("1: ldxr %0, %2\n add %0, %0, #3\n stxr %w1, %0, %2\n cbnz %w1, 1b" : "=&r"(y), "=&r"(failed), "+Q"(global));
  __asm__ volatile("ldaddal %2, %0, %1" : "=r"(y), "+Q"(global) : "r"(x) : "memory");
  __asm__("ldr %0, %1" : "=r"(x) : "m"(global));
  printf("%ld %ld\n", x, y);
  __asm__("adrp %0, %1\n ldr %0, [%0, :lo12:%1]" : "=r"(y) : "S"(&global));
  printf("%ld\n", y);
  Ints lanes = {1, 2, 3, 4};
  Floats2 pair = {1.5f, 2};
  double root;
  float bits;
  __asm__("mul %0.4s, %0.4s, %1.s[3]" : "+w"(lanes) : "x"(lanes));
  __asm__("fadd %0.2s, %0.2s, %0.2s" : "+w"(pair));
  __asm__("fsqrt %d0, %d1" : "=w"(root) : "w"(6.25));
  __asm__("mov %w0, #0x40400000" : "=r"(bits));
  printf("%d %d %g %g %g\n", lanes[0], lanes[3], pair[0], root, bits);
  printf("%d %d %d\n", jumps(8), jumps(7), jumps(0));
  printf("%ld %ld\n", in_scratch_register(2), clobbers(x, root));
  __asm__("ldr %0, =0x123456789ABCDEF0" : "=r"(y));
  printf("%lx\n", y);
}
