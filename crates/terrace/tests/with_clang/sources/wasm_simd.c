// The intrinsics of wasm_simd128.h, and loops that become vectors.
#include <stdio.h>
#include <wasm_simd128.h>

static volatile v128_t a, b;
static volatile int amount = 11;

static void show(const char *name, v128_t v) { printf("%s %x %x %x %x\n", name, v[0], v[1], v[2], v[3]); }

#define UNARY(name) show(#name, wasm_##name(a));
#define BINARY(name) show(#name, wasm_##name(a, b));
#define TEST(name) printf(#name " %d\n", wasm_##name(a));
#define SHIFT(name) show(#name, wasm_##name(a, amount));
#define LOAD(name) show(#name, wasm_##name(bytes + amount));

enum { COUNT = 103 };
unsigned char bytes[COUNT];
short shorts[COUNT];
float floats[COUNT];

static void intrinsics(void) {
  UNARY(v128_not) UNARY(i8x16_abs) UNARY(i8x16_neg) UNARY(i8x16_popcnt) UNARY(i16x8_abs) UNARY(i16x8_neg)
  UNARY(i32x4_abs) UNARY(i32x4_neg) UNARY(i64x2_abs) UNARY(i64x2_neg) UNARY(f32x4_abs) UNARY(f32x4_neg)
  UNARY(f32x4_ceil) UNARY(f32x4_floor) UNARY(f32x4_trunc) UNARY(f32x4_nearest) UNARY(f64x2_abs) UNARY(f64x2_ceil)
  UNARY(f64x2_nearest) UNARY(i32x4_trunc_sat_f32x4) UNARY(u32x4_trunc_sat_f32x4) UNARY(f32x4_convert_i32x4)
  UNARY(f32x4_convert_u32x4) UNARY(f64x2_convert_low_i32x4) UNARY(f64x2_convert_low_u32x4)
  UNARY(i32x4_trunc_sat_f64x2_zero) UNARY(u32x4_trunc_sat_f64x2_zero) UNARY(f32x4_demote_f64x2_zero)
  UNARY(f64x2_promote_low_f32x4) UNARY(i16x8_extend_low_i8x16) UNARY(u16x8_extend_high_u8x16)
  UNARY(i32x4_extend_high_i16x8) UNARY(u64x2_extend_low_u32x4) UNARY(i16x8_extadd_pairwise_i8x16)
  UNARY(u16x8_extadd_pairwise_u8x16) UNARY(i32x4_extadd_pairwise_i16x8) UNARY(u32x4_extadd_pairwise_u16x8)
  BINARY(v128_andnot) BINARY(i8x16_swizzle) BINARY(i8x16_add_sat) BINARY(u8x16_add_sat) BINARY(i8x16_sub_sat)
  BINARY(u8x16_sub_sat) BINARY(i16x8_sub_sat) BINARY(u16x8_sub_sat) BINARY(i8x16_min) BINARY(u16x8_max)
  BINARY(u32x4_min) BINARY(u8x16_avgr) BINARY(u16x8_avgr) BINARY(i16x8_q15mulr_sat) BINARY(i32x4_dot_i16x8)
  BINARY(i64x2_mul) BINARY(i64x2_lt) BINARY(u8x16_ge) BINARY(f32x4_le) BINARY(f64x2_ne) BINARY(f32x4_min)
  BINARY(f32x4_pmin) BINARY(f32x4_pmax) BINARY(f64x2_max) BINARY(f64x2_pmin) BINARY(f64x2_pmax)
  BINARY(i8x16_narrow_i16x8) BINARY(u8x16_narrow_i16x8) BINARY(i16x8_narrow_i32x4) BINARY(u16x8_narrow_i32x4)
  BINARY(i16x8_extmul_low_i8x16) BINARY(u16x8_extmul_high_u8x16) BINARY(i32x4_extmul_high_i16x8)
  BINARY(u64x2_extmul_low_u32x4)
  TEST(v128_any_true) TEST(i8x16_all_true) TEST(i16x8_all_true) TEST(i32x4_all_true) TEST(i64x2_all_true)
  TEST(i8x16_bitmask) TEST(i16x8_bitmask) TEST(i32x4_bitmask) TEST(i64x2_bitmask)
  SHIFT(i8x16_shl) SHIFT(i8x16_shr) SHIFT(u16x8_shr) SHIFT(i32x4_shl) SHIFT(u64x2_shr)
  LOAD(v128_load8_splat) LOAD(v128_load32_splat) LOAD(v128_load64_zero) LOAD(i16x8_load8x8) LOAD(u32x4_load16x4)
  show("bitselect", wasm_v128_bitselect(a, b, wasm_i8x16_splat(amount)));
  show("shuffle", wasm_i16x8_shuffle(a, b, 9, 0, 3, 3, 15, 7, 8, 1));
  show("lanes", wasm_i16x8_replace_lane(a, 5, wasm_i8x16_extract_lane(b, 3)));
}

__attribute__((noinline)) int loops(unsigned char *from, short *to, float *scaled, int count) {
  int sum = 0;
  for (int i = 0; i < count; i++) from[i] = i * 37 + (i >> 2);
  for (int i = 0; i < count; i++) to[i] = from[i] > 100 ? from[i] * 3 : -from[i];
  for (int i = count - 1; i >= 0; i--) scaled[i] = to[i] * 0.25f + 1;
  for (int i = 0; i + 1 < count; i++) from[i] = (from[i] + from[i + 1] + 1) / 2;
  for (float *each = scaled; each != scaled + count; each++) sum += (int)*each / 7;
  for (unsigned i = 0; i < count; i++) sum += from[i] * to[i];
  return sum;
}

int main(void) {
  for (int count = 0; count <= COUNT; count += amount) printf("%d\n", loops(bytes, shorts, floats, count));
  a = wasm_f32x4_make(-2.5f, 3e9f, 0.3f, -70000.5f), b = wasm_f32x4_make(1.5f, -0.0f, 7e-3f, 9);
  intrinsics();
  a = wasm_i32x4_make(0x00007F80, 0x40F08001, 0, 0xC1E00000), b = wasm_i32x4_make(0x0F100302, 0x3FF07FFF, 0x80008000, 1);
  intrinsics();
}
