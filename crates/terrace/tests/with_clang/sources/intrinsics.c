// Prints a hash of each intrinsic's results on the same pseudo-random inputs.
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <x86intrin.h>

static union Input {
  uint8_t bytes[64];
  float floats[16];
  double doubles[8];
  unsigned long long word;
  __m128i i;
  __m128 ps;
  __m128d pd;
  __m256i yi;
  __m256 yps;
  __m256d ypd;
  __m512i zi;
  __m512 zps;
} a, b, c, fa, fb, da, db, out;
static uint64_t state, hash;

static uint64_t next(void) { return (state = state * 6364136223846793005 + 1442695040888963407) >> 33; }

static void fill(int round) {
  for (int i = 0; i < 64; i++) {
    a.bytes[i] = round % 4 == 1 ? next() % 4 : next();
    b.bytes[i] = round % 4 == 0 ? (i % 8 ? 0 : next() % 40) : round % 4 == 1 ? next() % 4 : next();
    c.bytes[i] = next();
    fa.floats[i % 16] = (int)(next() % 2000 - 1000) / 8.0f, fb.floats[i % 16] = (int)(next() % 9 - 4) * 1.5f + 0.25f;
    da.doubles[i % 8] = (int)(next() % 2000 - 1000) / 8.0, db.doubles[i % 8] = (int)(next() % 9 - 4) * 1.5 + 0.25;
  }
  if (round % 8 == 2) fb = fa, db = da, b = a;
  if (round % 8 == 3) fb.floats[0] = db.doubles[0] = __builtin_nan("");
  memset(&out, 0, sizeof out);
}

static void mix(const void *bytes, size_t size) {
  for (size_t i = 0; i < size; i++) hash = hash * 31 + ((const uint8_t *)bytes)[i];
}

#define SHOW(...)                                                   \
  do {                                                              \
    state = hash = 1;                                               \
    for (int round = 0; round < 32; round++) {                      \
      fill(round);                                                  \
      __typeof__(__VA_ARGS__) result = (__VA_ARGS__);               \
      mix(&result, sizeof result), mix(&out, sizeof out);           \
    }                                                               \
    printf("%s %lx\n", #__VA_ARGS__, hash);                         \
  } while (0)

#ifdef __AVX2__
#define WIDE(...) SHOW(__VA_ARGS__)
#else
#define WIDE(...)
#endif
#if defined __AVX512BW__ && defined __AVX512VL__
#define WIDEST(...) SHOW(__VA_ARGS__)
#else
#define WIDEST(...)
#endif
#define INT(name) SHOW(_mm_##name(a.i, b.i)); WIDE(_mm256_##name(a.yi, b.yi))
#define ALL(name) INT(name); WIDEST(_mm512_##name(a.zi, b.zi))
#define FLOAT(name, ...)                                                                      \
  SHOW(_mm_##name##_ps(fa.ps, fb.ps, ##__VA_ARGS__)); SHOW(_mm_##name##_pd(da.pd, db.pd, ##__VA_ARGS__)); \
  WIDE(_mm256_##name##_ps(fa.yps, fb.yps, ##__VA_ARGS__)); WIDE(_mm256_##name##_pd(da.ypd, db.ypd, ##__VA_ARGS__))
#define SCALAR(name) SHOW(_mm_##name##_ss(fa.ps, fb.ps)); SHOW(_mm_##name##_sd(da.pd, db.pd))
#define SHIFT(name, lanes)                                                                   \
  SHOW(_mm_##name##_##lanes(a.i, b.i)); SHOW(_mm_##name##i_##lanes(a.i, 5)); SHOW(_mm_##name##i_##lanes(a.i, 300)); \
  SHOW(_mm_##name##i_##lanes(a.i, b.bytes[0])); WIDE(_mm256_##name##_##lanes(a.yi, b.i)); WIDE(_mm256_##name##i_##lanes(a.yi, 3)); \
  WIDEST(_mm512_##name##i_##lanes(a.zi, 3))
#define STRING(name) SHOW(_mm_cmpi##name(a.i, b.i, 0x0c)); SHOW(_mm_cmpe##name(a.i, c.bytes[0] % 20, b.i, 9, 0x44))

static void integers(void) {
  ALL(packs_epi16); ALL(packs_epi32); ALL(packus_epi16); ALL(packus_epi32); ALL(avg_epu8); ALL(avg_epu16);
  ALL(madd_epi16); ALL(maddubs_epi16); ALL(mulhi_epi16); ALL(mulhi_epu16); ALL(mulhrs_epi16); ALL(sad_epu8);
  ALL(shuffle_epi8); INT(sign_epi8); INT(sign_epi16); INT(sign_epi32);
  INT(hadd_epi16); INT(hadd_epi32); INT(hadds_epi16); INT(hsub_epi16); INT(hsub_epi32); INT(hsubs_epi16);
  SHOW(_mm_movemask_epi8(a.i)); WIDE(_mm256_movemask_epi8(a.yi)); SHOW(_mm_minpos_epu16(a.i));
  SHOW(_mm_blendv_epi8(a.i, b.i, c.i)); WIDE(_mm256_blendv_epi8(a.yi, b.yi, c.yi));
  SHOW(_mm_mpsadbw_epu8(a.i, b.i, 5)); WIDE(_mm256_mpsadbw_epu8(a.yi, b.yi, 0x15));
  SHOW(_mm_testz_si128(a.i, b.i)); SHOW(_mm_testc_si128(a.i, b.i)); SHOW(_mm_testnzc_si128(a.i, b.i));
  WIDE(_mm256_testc_si256(a.yi, b.yi)); WIDE(_mm256_testz_ps(fa.yps, fb.yps)); WIDE(_mm_testnzc_pd(da.pd, db.pd));
  WIDE(_mm256_permutevar8x32_epi32(a.yi, b.yi)); WIDE(_mm256_permutevar8x32_ps(fa.yps, b.yi));
  STRING(stri); STRING(strm); STRING(stra); STRING(strc); STRING(stro); STRING(strs); STRING(strz);
}

static void shifts(void) {
  SHIFT(sll, epi16); SHIFT(sll, epi32); SHIFT(sll, epi64); SHIFT(srl, epi16); SHIFT(srl, epi32); SHIFT(srl, epi64);
  SHIFT(sra, epi16); SHIFT(sra, epi32);
  WIDE(_mm_sllv_epi32(a.i, b.i)); WIDE(_mm256_srlv_epi64(a.yi, b.yi)); WIDE(_mm256_srav_epi32(a.yi, b.yi));
}

static void floats(void) {
  FLOAT(min); FLOAT(max); FLOAT(addsub); FLOAT(hadd); FLOAT(hsub);
  SCALAR(min); SCALAR(max); SCALAR(cmplt); SCALAR(cmpunord); SCALAR(floor);
  SCALAR(comieq); SCALAR(comilt); SCALAR(comile); SCALAR(comigt); SCALAR(comige); SCALAR(comineq);
  SCALAR(ucomieq); SCALAR(ucomilt); SCALAR(ucomineq);
  SHOW(_mm_rcp_ps(fb.ps)); SHOW(_mm_rsqrt_ps(fb.ps)); SHOW(_mm_rcp_ss(fa.ps)); SHOW(_mm_rsqrt_ss(fa.ps));
  SHOW(_mm_round_ps(fa.ps, 9)); SHOW(_mm_round_pd(da.pd, 10)); WIDE(_mm256_round_ps(fa.yps, 8));
  SHOW(_mm_dp_ps(fa.ps, fb.ps, 0x71)); SHOW(_mm_dp_pd(da.pd, db.pd, 0x31)); SHOW(_mm_insert_ps(fa.ps, fb.ps, 0x94));
  SHOW(_mm_blendv_ps(fa.ps, fb.ps, c.ps)); SHOW(_mm_blendv_pd(da.pd, db.pd, c.pd));
  SHOW(_mm_movemask_ps(fa.ps)); SHOW(_mm_movemask_pd(da.pd)); WIDE(_mm256_movemask_ps(fa.yps));
  WIDE(_mm_permutevar_ps(fa.ps, b.i)); WIDE(_mm256_permutevar_pd(da.ypd, b.yi)); WIDE(_mm_cmp_ss(fa.ps, fb.ps, 29));
}

static void conversions(void) {
  SHOW(_mm_cvtss_si32(fa.ps)); SHOW(_mm_cvttss_si64(fa.ps)); SHOW(_mm_cvtsd_si64(da.pd)); SHOW(_mm_cvttsd_si32(da.pd));
  SHOW(_mm_cvtps_epi32(fa.ps)); SHOW(_mm_cvttps_epi32(a.ps)); SHOW(_mm_cvtpd_epi32(da.pd)); SHOW(_mm_cvttpd_epi32(da.pd));
  SHOW(_mm_cvtpd_ps(da.pd)); SHOW(_mm_cvtsd_ss(fa.ps, da.pd));
  WIDE(_mm256_cvtpd_ps(da.ypd)); WIDE(_mm256_cvtpd_epi32(da.ypd)); WIDE(_mm256_cvttps_epi32(fa.yps));
#ifdef __F16C__
  SHOW(_mm_cvtps_ph(fa.ps, 0)); SHOW(_mm256_cvtps_ph(fa.yps, 3));
#endif
#ifdef __FMA__
  SHOW(_mm_fmaddsub_ps(fa.ps, fb.ps, fa.ps)); SHOW(_mm256_fmaddsub_pd(da.ypd, db.ypd, db.ypd));
#endif
}

static void memory(void) {
  SHOW(_mm_lddqu_si128((void *)(a.bytes + 1))); SHOW(_mm_maskmoveu_si128(a.i, c.i, (char *)out.bytes + 3), 0);
  WIDE(_mm256_maskload_ps(fa.floats + 1, c.yi)); WIDE(_mm_maskload_epi64((void *)a.bytes, c.i));
  WIDE(_mm256_maskstore_epi32((void *)out.bytes, c.yi, a.yi), 0); WIDE(_mm_maskstore_pd(out.doubles, c.i, da.pd), 0);
  WIDE(_mm256_i32gather_ps(fa.floats, b.yi & _mm256_set1_epi32(15), 4));
  WIDE(_mm256_mask_i32gather_pd(db.ypd, da.doubles, b.i & _mm_set1_epi32(7), c.ypd, 8));
  WIDE(_mm256_i64gather_epi32((void *)a.bytes, b.yi & 31, 1));
  SHOW(_mm_pause(), _mm_lfence(), _mm_sfence(), _mm_mfence(), _mm_clflush(&out), _mm_setcsr(_mm_getcsr()), _mm_getcsr() >> 6);
  WIDE(_mm256_zeroupper(), a.yi);
}

static void scalars(void) {
  unsigned processor;
  SHOW(_mm_crc32_u8(a.word, b.word)); SHOW(_mm_crc32_u16(a.word, b.word)); SHOW(_mm_crc32_u32(a.word, b.word));
  SHOW(_mm_crc32_u64(a.word, b.word)); SHOW(__rdtsc() != 0); SHOW(__rdtscp(&processor) != 0);
  SHOW(_addcarry_u64(c.bytes[0] & 2, a.word, b.word, &out.word)); SHOW(_subborrow_u64(c.bytes[0] & 1, a.word, b.word, &out.word));
  SHOW(_addcarry_u32(0, a.word, b.word, (unsigned *)&out)); SHOW(_subborrow_u32(1, a.word, b.word, (unsigned *)&out));
  SHOW(__readeflags() & 0x202);
#ifdef __BMI2__
  SHOW(_bextr_u32(a.word, b.word & 31, 7)); SHOW(_bextr_u64(a.word, 9, b.word & 63)); SHOW(_bzhi_u64(a.word, b.word & 127));
  SHOW(_pdep_u32(a.word, c.word)); SHOW(_pext_u64(a.word, c.word));
#endif
#ifdef __XSAVE__
  SHOW(_xgetbv(0));
#endif
#ifdef __RDRND__
  unsigned long long random;
  SHOW(_rdrand64_step(&random) | 1);
#endif
}

static void cryptography(void) {
#ifdef __AES__
  SHOW(_mm_aesenc_si128(a.i, b.i)); SHOW(_mm_aesenclast_si128(a.i, b.i)); SHOW(_mm_aesdec_si128(a.i, b.i));
  SHOW(_mm_aesdeclast_si128(a.i, b.i)); SHOW(_mm_aesimc_si128(a.i)); SHOW(_mm_aeskeygenassist_si128(a.i, 0x80));
#endif
#ifdef __PCLMUL__
  SHOW(_mm_clmulepi64_si128(a.i, b.i, 0x10));
#endif
#ifdef __VPCLMULQDQ__
  WIDE(_mm256_clmulepi64_epi128(a.yi, b.yi, 0x11)); WIDEST(_mm512_clmulepi64_epi128(a.zi, b.zi, 1));
#endif
#ifdef __SHA__
  SHOW(_mm_sha1msg1_epu32(a.i, b.i)); SHOW(_mm_sha1msg2_epu32(a.i, b.i)); SHOW(_mm_sha1nexte_epu32(a.i, b.i));
  SHOW(_mm_sha1rnds4_epu32(a.i, b.i, 2)); SHOW(_mm_sha256msg1_epu32(a.i, b.i)); SHOW(_mm_sha256msg2_epu32(a.i, b.i));
  SHOW(_mm_sha256rnds2_epu32(a.i, b.i, c.i));
#endif
#ifdef __GFNI__
  SHOW(_mm_gf2p8mul_epi8(a.i, b.i)); SHOW(_mm_gf2p8affine_epi64_epi8(a.i, b.i, 0x63));
#endif
  WIDEST(_mm512_ternarylogic_epi64(a.zi, b.zi, c.zi, 0x96)); WIDEST(_mm_ternarylogic_epi32(a.i, b.i, c.i, 0xe8));
}

static void masked(void) {
  WIDEST(_mm512_mask_compress_epi32(a.zi, c.word, b.zi)); WIDEST(_mm_maskz_expand_pd(c.word, da.pd));
  WIDEST(_mm256_maskz_compress_epi64(c.word, a.yi)); WIDEST(_mm512_mask_expand_ps(fa.zps, c.word, fb.zps));
  WIDEST(_mm512_cvtsepi32_epi8(a.zi)); WIDEST(_mm256_mask_cvtusepi64_epi16(b.i, c.word, a.yi)); WIDEST(_mm_cvtepi32_epi8(a.i));
  WIDEST(_mm512_permutexvar_epi16(a.zi, b.zi)); WIDEST(_mm512_permutex2var_epi32(a.zi, b.zi, c.zi));
  WIDEST(_mm512_srav_epi64(a.zi, b.zi)); WIDEST(_mm512_max_ps(fa.zps, fb.zps)); WIDEST(_mm512_conflict_epi32(b.zi));
#ifdef __AVX512VNNI__
  WIDEST(_mm512_dpbusd_epi32(a.zi, b.zi, c.zi)); WIDEST(_mm256_dpwssds_epi32(a.yi, b.yi, c.yi));
#endif
#ifdef __AVX512IFMA__
  WIDEST(_mm512_madd52lo_epu64(a.zi, b.zi, c.zi));
#endif
}

int main(void) {
  masked(), integers(), shifts(), floats(), conversions(), memory(), scalars(), cryptography();
}
