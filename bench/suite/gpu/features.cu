// What the usual kernels leave out. These are checked, and not measured.
#include "cuda.h"
#define APART DEVICE __attribute__((noinline))

struct Mixed { char tag; double weight; short parts[3]; };
APART Mixed rotate(Mixed old, signed char step, bool is_odd) {
  return {(char)(old.tag + step), is_odd ? -old.weight : old.weight, {old.parts[1], old.parts[2], old.parts[step & 1]}};
}
APART int fibonacci(int k) { return k < 2 ? k : fibonacci(k - 1) + fibonacci(k - 2); }
APART int twice(int k) { return 2 * k; }
DEVICE int (*choices[2])(int) = {fibonacci, twice};

KERNEL(calls) {
  int i = INDEX;
  Mixed m = rotate({(char)d[i], a[i], {(short)i, (short)-i, 7}}, d[i] >> 3, i & 1);
  c[i] = m.tag + m.weight + m.parts[0] + m.parts[2] + choices[d[i] & 1](i % 7);
}

APART void bump(float *place) { *place += 1; }
DEVICE float table[4] = {1, 2, 3, 4};
DEVICE float *second = table + 1;

KERNEL(spaces) {
  SHARED float near[256];
  float own[4] = {a[INDEX], 1, 2, 3};
  near[THREAD] = b[INDEX];
  float *any = THREAD % 3 == 0 ? own + (d[INDEX] & 3) : THREAD % 3 == 1 ? near + THREAD : c + n + INDEX;
  bump(any);
  *any *= 2;
  __syncthreads();
  c[INDEX] = own[d[INDEX] & 3] + near[255 - THREAD] + second[THREAD & 1] + (any == near + THREAD);
}

KERNEL(narrow_and_wide) {
  int i = INDEX, x = d[i];
  signed char small = x;
  unsigned short medium = x >> 5;
  unsigned __int128 huge = (unsigned __int128)(x * 0x9e3779b97f4a7c15) * (0xc2b2ae3d27d4eb4f + i) + ((__int128)small << 70);
  d[i] = small / 3 + (medium % 7 << (x & 3)) + (small < (signed char)medium) + (huge >> 77) + (huge > (unsigned __int128)x << 96) +
         __builtin_ctzl(x | 1l << 40) + __builtin_bswap32(x) + __builtin_rotateleft32(x, i) + __builtin_abs(small) + (long)x / (i - 2000);
}

KERNEL(floats) {
  int i = INDEX;
  float x = a[i] / 4;
  c[i] = __builtin_roundf(x) + __builtin_floorf(x) + __builtin_copysignf(2, x) + __builtin_fmaxf(x, b[i]) + (unsigned char)(b[i] + 9) +
         (float)((_Float16)x * (_Float16)0.5f) + __builtin_sqrt((double)x * x) + (x != b[i]) + (float)(unsigned long)i;
}

KERNEL(cases) {
  int i = INDEX;
  switch (d[i] % 11) {
  case 0: c[i] = a[i]; break;
  case 1: c[i + n] = b[i]; break;
  case 2: d[i] = 5; [[fallthrough]];
  case 3: c[i] = 3; break;
  case 5: d[i] *= 3; break;
  case 6: return;
  case 8: d[i + n] = i; break;
  default: c[i] = -1;
  }
  c[i + 2 * n] = 1;
}

struct __attribute__((packed)) Packed { char pad; long value; short more; };

KERNEL(bytes) {
  char *own = (char *)(d + 4 * INDEX);
  Packed *packed = (Packed *)(own + 2);
  packed->value += packed->more;
  __builtin_memmove(own + (THREAD & 3), own + 2, THREAD % 12);
  __builtin_memset(own + 13, THREAD, THREAD % 3);
}

KERNEL(atomics) {
  int i = INDEX, x = d[16 + i], seen = 0;
  __atomic_fetch_max(d, x, __ATOMIC_RELAXED);
  __atomic_fetch_sub(d + 1, x, __ATOMIC_SEQ_CST);
  __atomic_fetch_xor((long *)(d + 2), (long)x << 20, __ATOMIC_ACQ_REL);
  while (!__atomic_compare_exchange_n(d + 4, &seen, seen + i, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {}
  asm("{ .reg .b32 t; add.s32 t, %1, %2; mul.lo.s32 %0, %0, t; }" : "+r"(x) : "r"(i), "n"(3));
  d[16 + i] = x + __nvvm_bar0_popc(x & 1);
}

KERNEL(narrow_and_scoped_atomics) {
  int i = INDEX, x = d[16 + i];
  char *own = (char *)(d + 16 + i) + (i & 3), expected = x & 1 ? *own : *own + 1;
  ADD((char *)d + (i & 7), x);
  __atomic_fetch_max((short *)(d + 2) + (i & 3), x, __ATOMIC_ACQ_REL);
  c[i] = __atomic_compare_exchange_n(own, &expected, 5, false, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED) * 1000 + expected;
  __nvvm_atom_cta_add_gen_f(c + n + BLOCK, a[i]);
  __nvvm_atom_sys_xor_gen_i(d + 4, x);
}
