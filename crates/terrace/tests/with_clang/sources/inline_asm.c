// Every kind of constraint and operand modifier, in both dialects.
#include <stdint.h>
#include <stdio.h>

#define TEST __attribute__((noinline)) static void
typedef int Ints __attribute__((vector_size(16)));
struct Pair { int first, second; };

static long hidden_number = 1234;
long visible_number = 99;
_Thread_local int per_thread = 5;
volatile long seed = 0x1122334455667788;

__asm__(".macro add_three reg\n add $3, \\reg\n .endm\n .set FORTY, 40\n"
        ".text\n .globl from_module\n from_module: lea 2(%rdi), %eax\n ret");
int from_module(int);

__attribute__((naked)) static int naked_sum(int a, int b) { __asm__("lea (%rdi,%rsi), %eax; ret"); }

TEST registers(long x) {
  long sum, early, tied = x;
  __asm__("lea (%1,%2,2), %0" : "=r"(sum) : "r"(x), "r"(7L));
  __asm__("mov %1, %0; add %2, %0" : "=&r"(early) : "r"(x), "r"(x + 1));
  __asm__("add %1, %0" : "+r"(tied) : "r"(tied));
  printf("registers %lx %lx %lx\n", sum, early, tied);
  int narrow;
  __asm__("shr $3, %k0" : "=r"(narrow) : "0"((int)x));
  char byte = x;
  short half = x;
  _Bool truth;
  __asm__("inc %0; inc %1; setnz %2" : "+q"(byte), "+R"(half), "=q"(truth));
  void *pointer;
  __asm__("" : "=r"(pointer) : "0"(&visible_number));
  printf("sizes %x %d %d %d %ld\n", narrow, byte, half, truth, *(long *)pointer);
}

TEST fixed(unsigned long x) {
  unsigned long low, high, shifted = x;
  __asm__("mulq %3" : "=a"(low), "=d"(high) : "0"(x), "rm"(x) : "cc");
  __asm__("shl %%cl, %0" : "+b"(shifted) : "c"(4));
  register long chosen __asm__("r12") = x;
  register long other __asm__("r8") = 3;
  __asm__("sub %%r8, %%r12" : "+r"(chosen) : "r"(other));
  char from[8] = "copied", to[8], *source = from, *target = to;
  long count = 7;
  __asm__ volatile("rep movsb" : "+S"(source), "+D"(target), "+c"(count) : : "memory");
  unsigned a, b, c, d;
  __asm__("cpuid" : "=a"(a), "=b"(b), "=c"(c), "=d"(d) : "a"(0), "c"(0));
  printf("fixed %lx %lx %lx %lx %s %ld %x\n", low, high, shifted, chosen, to, count, b ^ c ^ d);
}

TEST memory(long x) {
  long slots[4] = {1, 2, 3, 4}, loaded, high, address;
  struct Pair pair = {1, 2};
  __asm__("addq %1, %0" : "+m"(slots[x & 3]) : "r"(x));
  __asm__("mov %1, %0" : "=r"(loaded) : "m"(hidden_number));
  __asm__("lock; xaddq %0, %1" : "+r"(loaded), "+m"(visible_number));
  __asm__("mov %H1, %0" : "=r"(high) : "o"(slots));
  __asm__("incl %0" : "+m"(pair.second));
  __asm__("incl %0" : "+m"(per_thread));
  __asm__("lea %a1, %0" : "=r"(address) : "r"(&slots[1]));
  long either, general = 5, alternative;
  __asm__("movq %1, %0" : "=rm"(either) : "r"(x));
  __asm__("addq $1, %0" : "+g"(general));
  __asm__("movq %1, %0" : "=r,m"(alternative) : "m,r"(x));
  printf("memory %lx %ld %ld %ld %d %d %ld %lx %ld %lx\n", slots[0], loaded, visible_number, high, pair.second,
         per_thread, *(long *)address, either, general, alternative);
}

static inline __attribute__((always_inline)) int numbered(int x) {
  __asm__("jmp .Lover%=; ud2\n.Lover%=: inc %0; jmp 1f; ud2; 1:" : "+r"(x));
  return x;
}

TEST immediates(long x) {
  long y = x, bare, negated, *address;
  __asm__("add %1, %0; rol %2, %0; xor %3, %0; and %4, %0" : "+r"(y) : "i"(-5), "J"(33), "e"(-70000), "ri"(~0x100L));
  __asm__("lea %c1(%2), %0" : "=r"(bare) : "n"(16), "r"(x));
  __asm__("mov $%n1, %0" : "=r"(negated) : "K"(9));
  __asm__("lea %c1(%%rip), %0" : "=r"(address) : "i"(&hidden_number));
  long wide = 0, with_macro = 0;
  __asm__("add %1, %0" : "+r"(wide) : "re"(0x123456789L));
  __asm__("add_three %0; add $FORTY, %0" : "+r"(with_macro));
  printf("immediates %lx %lx %ld %ld %lx %ld %d\n", y, bare, negated, *address, wide, with_macro, numbered(numbered(1)));
}

TEST modifiers(long x) {
  long swapped = x, parts;
  __asm__("xchg %b0, %h0" : "+Q"(swapped));
  __asm__("movzwl %w1, %k0; add %q1, %0" : "=&r"(parts) : "r"(x));
  int dialect = 1;
  __asm__("{addl $2, %0|add %0, 3}" : "+r"(dialect));
  __asm__(".intel_syntax noprefix; add %V0, 10; .att_syntax" : "+r"(dialect));
  printf("modifiers %lx %lx %d\n", swapped, parts, dialect);
}

TEST flags(long x) {
  _Bool carry;
  int zero;
  char less;
  unsigned long sum = x;
  __asm__("add %4, %0" : "+r"(sum), "=@ccc"(carry), "=@ccz"(zero), "=@ccl"(less) : "r"(-x));
  printf("flags %lx %d %d %d\n", sum, carry, zero, less);
  // The comparison is live across an asm that changes the flags.
  long chosen = x > 5;
  __asm__ volatile("xor %%eax, %%eax" : : : "rax", "cc");
  printf("flags kept %ld\n", x > 5 ? chosen : 7);
}

TEST vectors(double x) {
  Ints v = {1, 2, 3, 4};
  float single = x;
  double in_general = x;
  long bits;
  __asm__("paddd %1, %0" : "+x"(v) : "xm"(v));
  __asm__("mulsd %0, %0; addss %1, %1" : "+x"(x), "+v"(single));
  __asm__("btc $63, %0" : "+r"(in_general));
  __asm__("movaps %1, %0" : "=x"(bits) : "x"(x));
  __asm__("pshufd $0x1b, %%xmm0, %%xmm0" : "+Yz"(v));
  printf("vectors %d %d %g %g %g %lx\n", v[0], v[3], x, single, in_general, bits);
}

TEST x87(double x) {
  long double root, sine, cosine, scaled, angle;
  double narrow;
  long rounded;
  __asm__("fsqrt" : "=t"(root) : "0"((long double)x));
  __asm__("fsincos" : "=t"(cosine), "=u"(sine) : "0"((long double)x));
  __asm__("fscale" : "=t"(scaled) : "0"((long double)x), "u"(3.0L));
  __asm__("fpatan" : "=t"(angle) : "0"(1.0L), "u"((long double)x) : "st(1)");
  __asm__("fadd %1, %0" : "=&t"(narrow) : "f"(x), "0"(x + 1));
  __asm__("fistpll %0" : "=m"(rounded) : "t"(x) : "st");
  for (int round = 0; round < 20; round++) __asm__ volatile("fabs" : "+t"(root));
  printf("x87 %Lg %Lg %Lg %Lg %Lg %g %ld\n", root, sine, cosine, scaled, angle, narrow, rounded);
}

TEST clobbers(long x, double y) {
  long a = x + 1, b = x * 3, c = x ^ 5;
  __asm__ volatile(".irp r,ax,bx,cx,dx,si,di,8,9,10,11,12,13,14,15; mov $-1, %%r\\r; .endr; pxor %%xmm0, %%xmm0"
                   : : : "rax", "rbx", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", "xmm0");
  printf("clobbers %lx %lx %lx %g\n", a, b, c, y);
}

TEST many_operands(long x) {
  long v[12];
  for (int i = 0; i < 12; i++) v[i] = x + i;
  __asm__("add %1,%0; add %2,%1; add %3,%2; add %4,%3; add %5,%4; add %6,%5; add %7,%6; add %8,%7; add %9,%8; add %10,%9; add %11,%10"
          : "+r"(v[0]), "+r"(v[1]), "+r"(v[2]), "+r"(v[3]), "+r"(v[4]), "+r"(v[5]), "+r"(v[6]), "+r"(v[7]), "+r"(v[8]),
            "+r"(v[9]), "+r"(v[10]), "+r"(v[11]));
  printf("many %lx %lx %lx\n", v[0], v[5], v[10]);
}

__attribute__((noinline)) static int jumps(int x) {
  int kept = x * 7, output;
  __asm__ goto("cmp $1, %0; je %l[one]; jg %l[more]" : : "r"(x) : "cc" : one, more);
  return kept;
one:
  kept += 100;
more:
  __asm__ goto("lea 1(%1), %0; test $1, %1; jnz %l[odd]" : "=&r"(output) : "r"(x) : "cc" : odd);
  return output + kept;
odd:
  return -output - kept;
}

register unsigned long stack_pointer __asm__("rsp");
#define KEEP(value) __asm__ volatile("" : "+r,m"(value) : : "memory"); __asm__ volatile("" : : "r,m"(value) : "memory")

// The idioms by which benchmarks keep a value, and kernels say that an asm calls.
TEST barriers(long x) {
  struct { long parts[5]; } large = {{x, 2}};
  struct { char parts[3]; } odd = {{1, 2, 3}};
  struct Pair pair = {x, 2};
  long double wide = x;
  __int128 huge = x;
  float single = 1.5f;
  KEEP(large); KEEP(odd); KEEP(pair); KEEP(wide); KEEP(single); KEEP(x); KEEP(huge);
  __asm__ volatile("" : "+r"(stack_pointer));
  printf("barriers %lx %d %d %Lg %g %lx %d\n", large.parts[0], odd.parts[2], pair.second, wide, single, (long)huge,
         (unsigned long)&large - stack_pointer < 4096);
}

TEST sections(void) {
  const char *text;
  __asm__(".pushsection .rodata; 1: .asciz \"from a section\"; .popsection; lea 1b(%%rip), %0" : "=r"(text));
  printf("%s %d %d\n", text, from_module(1), naked_sum(2, 3));
}

int main(void) {
  registers(seed);
  fixed(seed);
  memory(seed);
  immediates(seed);
  modifiers(seed);
  flags(seed);
  vectors(2.25);
  x87(2.25);
  clobbers(seed, 1.5);
  many_operands(seed);
  for (int x = 0; x < 4; x++) printf("jumps %d\n", jumps(x));
  barriers(seed);
  sections();
}
