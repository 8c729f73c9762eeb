// Intrinsics of arm_neon.h and arm_acle.h, on bytes that the compiler cannot see.
#include <arm_acle.h>
#include <arm_neon.h>
#include <stdio.h>
#include <string.h>

static union {
  uint8_t u8[256];
  int16_t s16[128];
  uint32_t u32[64];
} data;
static float floats[16];
static uint8_t out[64];

static void show(const char *text, const void *value, size_t size) {
  printf("%s:", text);
  for (size_t index = 0; index < size; index++) printf(" %02x", ((const uint8_t *)value)[index]);
  puts("");
}

#define SHOW(...) { __auto_type value = (__VA_ARGS__); show(#__VA_ARGS__, &value, sizeof value); }
#define STORE(...) { memset(out, 0, sizeof out); __VA_ARGS__; show(#__VA_ARGS__, out, sizeof out); }

int main(int count, char **) {
  for (unsigned index = 0, state = count; index < 256; index++) data.u8[index] = (state = state * 1103515245 + 12345) >> 16;
  for (int index = 0; index < 16; index++) floats[index] = data.s16[index] / 64.0f;
  uint8x16_t a = vld1q_u8(data.u8), b = vld1q_u8(data.u8 + 16), small = vshrq_n_u8(b, 2);
  uint8x8_t half = vget_low_u8(a), upper = vget_high_u8(b);
  int16x8_t s = vld1q_s16(data.s16 + 20), t = vld1q_s16(data.s16 + 30);
  uint32x4_t u = vld1q_u32(data.u32 + 20), v = vld1q_u32(data.u32 + 30);
  uint64x2_t w = vreinterpretq_u64_u32(u);
  float32x4_t f = vld1q_f32(floats), g = vld1q_f32(floats + 4);

  SHOW(vqaddq_u8(a, b)) SHOW(vqsub_u8(half, upper)) SHOW(vrhaddq_s16(s, t)) SHOW(vabdq_u8(a, b)) SHOW(vabal_u8(vmovl_u8(half), half, upper))
  SHOW(vmaxq_s16(s, t)) SHOW(vpmin_u8(half, upper)) SHOW(vpaddq_u8(a, b)) SHOW(vpaddlq_u8(a)) SHOW(vpadalq_u32(w, v))
  SHOW(vpaddl_u32(vget_low_u32(u))) SHOW(vqrdmulhq_s16(s, t)) SHOW(vqabsq_s16(s)) SHOW(vclsq_s16(s)) SHOW(vcntq_u8(a)) SHOW(vrbitq_u8(a))
  SHOW(vmull_u8(half, upper)) SHOW(vmlal_high_s16(vmovl_high_s16(s), s, t)) SHOW(vqdmull_s16(vget_low_s16(s), vget_low_s16(t)))
  SHOW(vqmovun_s16(s)) SHOW(vqmovn_u32(u)) SHOW(vraddhn_s16(s, t)) SHOW(vrshrn_n_s16(s, 3)) SHOW(vqrshrun_n_s16(s, 5))
  SHOW(vrshrq_n_s16(s, 4)) SHOW(vshlq_u8(a, vshrq_n_s8(vreinterpretq_s8_u8(b), 5))) SHOW(vqshluq_n_s16(s, 1)) SHOW(vqshlq_n_u32(u, 1))
  SHOW(vsliq_n_u32(u, v, 9)) SHOW(vsriq_n_u8(a, b, 3)) SHOW(vqadd_u64(vget_low_u64(w), vget_high_u64(w))) SHOW(vqadds_s32(u[0], v[1]))
  SHOW(vaddvq_u8(a)) SHOW(vaddlvq_s16(s)) SHOW(vmaxvq_u8(a)) SHOW(vminv_s16(vget_low_s16(s))) SHOW(vaddv_u32(vget_low_u32(u)))
  SHOW(vaddvq_u64(w)) SHOW(vaddlv_u32(vget_low_u32(u))) SHOW(vmaxv_u32(vget_high_u32(u))) SHOW(vaddvq_f32(f)) SHOW(vmaxvq_f32(f))
  SHOW(vminq_f32(f, g)) SHOW(vpaddq_f32(f, g)) SHOW(vrecpeq_f32(f)) SHOW(vrsqrtsq_f32(f, g)) SHOW(vabdq_f32(f, g)) SHOW(vcagtq_f32(f, g))
  SHOW(vcvtnq_s32_f32(f)) SHOW(vcvtq_u32_f32(f)) SHOW(vcvtq_n_s32_f32(f, 4)) SHOW(vcvtq_n_f32_u32(u, 7)) SHOW(vcvt_f32_f16(vcvt_f16_f32(f)))
  SHOW(vfmaq_laneq_f32(f, g, f, 2)) SHOW(vrndnq_f32(f)) SHOW(vcvt_high_f64_f32(g)) SHOW(vbslq_u8(vcgtq_u8(a, b), a, small))
  SHOW(vextq_u8(a, b, 5)) SHOW(vzipq_s16(s, t)) SHOW(vuzp_u8(half, upper)) SHOW(vtrnq_u32(u, v)) SHOW(vrev32q_u8(a))
  int32x4_t i = vreinterpretq_s32_u32(u);
  SHOW(vqdmulhq_laneq_s16(s, t, 6)) SHOW(vqrdmulh_laneq_s16(vget_low_s16(s), t, 7)) SHOW(vqrdmulhq_lane_s32(i, vget_high_s32(i), 1))
  int32_t m = u[0], n = v[1];
  double large = f[0] * 1e9;
  SHOW(vqdmulhs_s32(m, n)) SHOW(vqrdmulhs_s32(m, n)) SHOW(vqdmulls_s32(m, n)) SHOW(vqdmlals_s32(w[0], m, n)) SHOW(vqdmlsls_s32(w[1], m, n))
  SHOW(vqmovnd_s64(w[0])) SHOW(vqmovnd_u64(n & 0xFFFF)) SHOW(vqmovund_s64(m)) SHOW(vqshrnd_n_s64(w[0], 32)) SHOW(vqrshrund_n_s64(w[1], 31))
  SHOW(vqshlus_n_s32(m, 1)) SHOW(vrecpxs_f32(f[0])) SHOW(vrecpxd_f64(large)) SHOW(vcvtxd_f32_f64(large / 7)) SHOW(vabds_f32(f[0], g[1]))
  SHOW(vcvtd_s32_f64(large)) SHOW(vcvts_u64_f32(large)) SHOW(vcvtas_s32_f32(f[1])) SHOW(vcvtmd_s64_f64(f[2])) SHOW(vcvtpd_u32_f64(f[3]))
  SHOW(vcvts_n_s32_f32(f[0], 4)) SHOW(vcvts_n_f32_u32(u[0], 7))
  uint8x16x4_t table = vld1q_u8_x4(data.u8 + 100);
  SHOW(vqtbl1q_u8(a, small)) SHOW(vqtbl4q_u8(table, vshrq_n_u8(a, 1))) SHOW(vqtbx1_u8(half, a, vget_low_u8(small))) SHOW(vtbl1_u8(half, vshr_n_u8(upper, 4)))
  SHOW(vld2q_s16(data.s16)) SHOW(vld3q_u8(data.u8)) SHOW(vld4_u8(data.u8)) SHOW(vld3q_dup_u32(data.u32)) SHOW(vld2q_lane_s16(data.s16, vzipq_s16(s, t), 3))
  STORE(vst4q_u8(out, table)) STORE(vst3_u8(out, vld1_u8_x3(data.u8))) STORE(vst1q_s16_x2((int16_t *)out, vuzpq_s16(s, t)))
  STORE(vst2q_lane_u32((uint32_t *)out, vtrnq_u32(u, v), 1))
  SHOW(vdotq_u32(u, a, b)) SHOW(vaesmcq_u8(vaeseq_u8(a, b))) SHOW(vaesimcq_u8(vaesdq_u8(a, b))) SHOW(vmull_p64(w[0], w[1])) SHOW(vmulq_p8(a, b))
  SHOW(vsha256hq_u32(u, v, u)) SHOW(vsha256su1q_u32(vsha256su0q_u32(u, v), v, u)) SHOW(vsha1cq_u32(u, vsha1h_u32(v[0]), v))
  SHOW(__crc32b(u[0], a[0])) SHOW(__crc32cd(u[1], w[1])) SHOW(__rbit(u[2])) SHOW((__dmb(11), __yield(), __arm_rsr64("fpcr")))
}
