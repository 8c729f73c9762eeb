//! Advanced SIMD, and its extensions for cryptography and dot products.

use super::{Group, ONE, Variants};

/// The register and what follows its number. The scalars come last.
const ANY: Variants = &[
    (0x0000_0000, "v .8b"),
    (0x4000_0000, "v .16b"),
    (0x0040_0000, "v .4h"),
    (0x4040_0000, "v .8h"),
    (0x0080_0000, "v .2s"),
    (0x4080_0000, "v .4s"),
    (0x40C0_0000, "v .2d"),
    (0x50C0_0000, "d -"),
    (0x5000_0000, "b -"),
    (0x5040_0000, "h -"),
    (0x5080_0000, "s -"),
];
const B: Variants = ANY.split_at(2).0;
const BH: Variants = ANY.split_at(4).0;
const BHS: Variants = ANY.split_at(6).0;
const BHSD: Variants = ANY.split_at(7).0;
const WITH_D: Variants = ANY.split_at(8).0;
const HS: Variants = BHS.split_at(2).1;
const SCALAR_HS: Variants = ANY.split_at(9).1;
const ANY_FLOAT: Variants =
    &[(0, "v .2s"), (0x4000_0000, "v .4s"), (0x4040_0000, "v .2d"), (0x5000_0000, "s -"), (0x5040_0000, "d -")];
const FLOAT: Variants = ANY_FLOAT.split_at(3).0;
const S: Variants = ANY_FLOAT.split_at(2).0;
const SCALAR_FLOAT: Variants = ANY_FLOAT.split_at(3).1;
/// The mnemonic's ending, the wide arrangement, the narrow one, and the one of the wide lanes in as many bytes.
const LONG: Variants = &[
    (0x0000_0000, "- 8h 8b 4h 8"),
    (0x4000_0000, "2 8h 16b 8h 8"),
    (0x0040_0000, "- 4s 4h 2s 16"),
    (0x4040_0000, "2 4s 8h 4s 16"),
    (0x0080_0000, "- 2d 2s 1d 32"),
    (0x4080_0000, "2 2d 4s 2d 32"),
];
const LONG_HS: Variants = LONG.split_at(2).1;
/// The wide register and the narrow one.
const SCALAR_LONG: Variants = &[(0, "h b"), (0x40_0000, "s h"), (0x80_0000, "d s")];
const SCALAR_LONG_HS: Variants = SCALAR_LONG.split_at(1).1;
const LONG_FLOAT: Variants =
    &[(0, "- 4s 4h"), (0x4000_0000, "2 4s 8h"), (0x40_0000, "- 2d 2s"), (0x4040_0000, "2 2d 4s")];
const POLYNOMIAL: Variants =
    &[(0, "- 8h 8b"), (0x4000_0000, "2 8h 16b"), (0xC0_0000, "- 1q 1d"), (0x40C0_0000, "2 1q 2d")];
const ACROSS: Variants =
    &[(0, "8b b h"), (0x4000_0000, "16b b h"), (0x40_0000, "4h h s"), (0x4040_0000, "8h h s"), (0x4080_0000, "4s s d")];
/// The register, what follows it, the field of the amount, and the bits in a lane.
const SHIFT: Variants = &[
    (0x0008_0000, "v .8b 16:3 8"),
    (0x4008_0000, "v .16b 16:3 8"),
    (0x0010_0000, "v .4h 16:4 16"),
    (0x4010_0000, "v .8h 16:4 16"),
    (0x0020_0000, "v .2s 16:5 32"),
    (0x4020_0000, "v .4s 16:5 32"),
    (0x4040_0000, "v .2d 16:6 64"),
    (0x5040_0000, "d - 16:6 64"),
];
const FIXED_POINT: Variants = SHIFT.split_at(4).1;
/// The register, the one of twice its size, the field of the amount, and the bits in the first.
const SHORT_SCALAR_SHIFT: Variants =
    &[(0x8_0000, "b h 16:3 8"), (0x10_0000, "h s 16:4 16"), (0x20_0000, "s d 16:5 32")];
const LONG_SHIFT: Variants = &[
    (0x0008_0000, "- 8h 8b 16:3 8"),
    (0x4008_0000, "2 8h 16b 16:3 8"),
    (0x0010_0000, "- 4s 4h 16:4 16"),
    (0x4010_0000, "2 4s 8h 16:4 16"),
    (0x0020_0000, "- 2d 2s 16:5 32"),
    (0x4020_0000, "2 2d 4s 16:5 32"),
];
/// The element, the fields of a lane's number, and the general register.
const LANE: Variants = &[
    (0x1_0000, "b 17:4 11:4 w"),
    (0x2_0000, "h 18:3 12:3 w"),
    (0x4_0000, "s 19:2 13:2 w"),
    (0x8_0000, "d 20:1 14:1 x"),
];
const NARROW_LANE: Variants = LANE.split_at(2).0;
const WORD_LANE: Variants = LANE.split_at(3).0;
const UNSIGNED_LANE: Variants = &[(0x4_0000, "s 19:2 w"), (0x4008_0000, "d 20:1 x")];
const SPLAT: Variants = &[
    (0x0001_0000, "8b b 17:4 w"),
    (0x4001_0000, "16b b 17:4 w"),
    (0x0002_0000, "4h h 18:3 w"),
    (0x4002_0000, "8h h 18:3 w"),
    (0x0004_0000, "2s s 19:2 w"),
    (0x4004_0000, "4s s 19:2 w"),
    (0x4008_0000, "2d d 20:1 x"),
];
/// The arrangement, the element, its register's field, its number's, the mnemonic's ending and the wide arrangement.
const BY_LANE: Variants = &[
    (0x0040_0000, "4h h l 11:1,20:2 - 4s"),
    (0x4040_0000, "8h h l 11:1,20:2 2 4s"),
    (0x0080_0000, "2s s m 11:1,21:1 - 2d"),
    (0x4080_0000, "4s s m 11:1,21:1 2 2d"),
];
/// The element, the wide register, and the fields of the element's register and number.
const SCALAR_BY_LANE: Variants = &[(0x40_0000, "h s l 11:1,20:2"), (0x80_0000, "s d m 11:1,21:1")];
const FLOAT_BY_LANE: Variants = &[
    (0x0080_0000, "v .2s s 11:1,21:1"),
    (0x4080_0000, "v .4s s 11:1,21:1"),
    (0x40C0_0000, "v .2d d 11:1"),
    (0x5080_0000, "s - s 11:1,21:1"),
    (0x50C0_0000, "d - d 11:1"),
];
const SHIFTED_BYTE: Variants =
    &[(0, "2s 13:2"), (0x4000_0000, "4s 13:2"), (0x8000, "4h 13:1"), (0x4000_8000, "8h 13:1")];
const HALVES: Variants = &[(0, "8b 2s 11:3"), (0x4000_0000, "16b 4s 11:4")];
const PAIRWISE: Variants = &[(0, "s"), (0x40_0000, "d")];

groups! {
    B " <vd>%1, <vb>%1" { MOV 0x0EA0_1C00 }
    [bitwise] B " <vd>%1, <vn>%1, <vm>%1" {
        AND 0x0E20_1C00, BIC 0x0E60_1C00, ORR 0x0EA0_1C00, ORN 0x0EE0_1C00, EOR 0x2E20_1C00, BSL 0x2E60_1C00,
        BIT 0x2EA0_1C00, BIF 0x2EE0_1C00, PMUL 0x2E20_9C00
    }
    [lanes] WITH_D " <%0d>%1, <%0n>%1, <%0m>%1" {
        ADD 0x0E20_8400, SUB 0x2E20_8400, CMGT 0x0E20_3400, CMGE 0x0E20_3C00, CMHI 0x2E20_3400, CMHS 0x2E20_3C00,
        CMTST 0x0E20_8C00, CMEQ 0x2E20_8C00, SSHL 0x0E20_4400, USHL 0x2E20_4400, SRSHL 0x0E20_5400, URSHL 0x2E20_5400
    }
    [saturating] ANY " <%0d>%1, <%0n>%1, <%0m>%1" {
        SQADD 0x0E20_0C00, UQADD 0x2E20_0C00, SQSUB 0x0E20_2C00, UQSUB 0x2E20_2C00, SQSHL 0x0E20_4C00,
        UQSHL 0x2E20_4C00, SQRSHL 0x0E20_5C00, UQRSHL 0x2E20_5C00
    }
    [short_lanes] BHS " <vd>%1, <vn>%1, <vm>%1" {
        SHADD 0x0E20_0400, UHADD 0x2E20_0400, SRHADD 0x0E20_1400, URHADD 0x2E20_1400, SHSUB 0x0E20_2400,
        UHSUB 0x2E20_2400, SMAX 0x0E20_6400, UMAX 0x2E20_6400, SMIN 0x0E20_6C00, UMIN 0x2E20_6C00, SABD 0x0E20_7400,
        UABD 0x2E20_7400, SABA 0x0E20_7C00, UABA 0x2E20_7C00, MLA 0x0E20_9400, MLS 0x2E20_9400, MUL 0x0E20_9C00,
        SMAXP 0x0E20_A400, UMAXP 0x2E20_A400, SMINP 0x0E20_AC00, UMINP 0x2E20_AC00
    }
    HS " <vd>%1, <vn>%1, <vm>%1" { SQDMULH 0x0E20_B400, SQRDMULH 0x2E20_B400, SQRDMLAH 0x2E00_8400, SQRDMLSH 0x2E00_8C00 }
    [permute] BHSD " <vd>%1, <vn>%1, <vm>%1" {
        UZP1 0x0E00_1800, TRN1 0x0E00_2800, ZIP1 0x0E00_3800, UZP2 0x0E00_5800, TRN2 0x0E00_6800, ZIP2 0x0E00_7800,
        ADDP 0x0E20_BC00
    }
    [float_lanes] FLOAT " <vd>%1, <vn>%1, <vm>%1" {
        FMAXNM 0x0E20_C400, FMLA 0x0E20_CC00, FADD 0x0E20_D400, FMAX 0x0E20_F400, FMINNM 0x0EA0_C400, FMLS 0x0EA0_CC00,
        FSUB 0x0EA0_D400, FMIN 0x0EA0_F400, FMAXNMP 0x2E20_C400, FADDP 0x2E20_D400, FMUL 0x2E20_DC00,
        FMAXP 0x2E20_F400, FDIV 0x2E20_FC00, FMINNMP 0x2EA0_C400, FMINP 0x2EA0_F400
    }
    [float_tests] ANY_FLOAT " <%0d>%1, <%0n>%1, <%0m>%1" {
        FMULX 0x0E20_DC00, FCMEQ 0x0E20_E400, FRECPS 0x0E20_FC00, FRSQRTS 0x0EA0_FC00, FCMGE 0x2E20_E400,
        FACGE 0x2E20_EC00, FABD 0x2EA0_D400, FCMGT 0x2EA0_E400, FACGT 0x2EA0_EC00
    }

    [each_byte] B " <vd>%1, <vn>%1" { REV16 0x0E20_1800, CNT 0x0E20_5800, MVN 0x2E20_5800, NOT 0x2E20_5800, RBIT 0x2E60_5800 }
    [in_words] BH " <vd>%1, <vn>%1" { REV32 0x2E20_0800 }
    [each_short] BHS " <vd>%1, <vn>%1" { REV64 0x0E20_0800, CLS 0x0E20_4800, CLZ 0x2E20_4800 }
    [each_lane] WITH_D " <%0d>%1, <%0n>%1" { ABS 0x0E20_B800, NEG 0x2E20_B800 }
    ANY " <%0d>%1, <%0n>%1" { SUQADD 0x0E20_3800, USQADD 0x2E20_3800, SQABS 0x0E20_7800, SQNEG 0x2E20_7800 }
    [against_zero] WITH_D " <%0d>%1, <%0n>%1, #0"
        { CMGT 0x0E20_8800, CMEQ 0x0E20_9800, CMLT 0x0E20_A800, CMGE 0x2E20_8800, CMLE 0x2E20_9800 }
    ANY_FLOAT " <%0d>%1, <%0n>%1, #0.0" " <%0d>%1, <%0n>%1, #0"
        { FCMGT 0x0EA0_C800, FCMEQ 0x0EA0_D800, FCMLT 0x0EA0_E800, FCMGE 0x2EA0_C800, FCMLE 0x2EA0_D800 }
    [each_float] FLOAT " <vd>%1, <vn>%1" {
        FRINTN 0x0E21_8800, FRINTM 0x0E21_9800, FABS 0x0EA0_F800, FRINTP 0x0EA1_8800, FRINTZ 0x0EA1_9800,
        FRINTA 0x2E21_8800, FRINTX 0x2E21_9800, FNEG 0x2EA0_F800, FRINTI 0x2EA1_9800, FSQRT 0x2EA1_F800
    }
    [convert] ANY_FLOAT " <%0d>%1, <%0n>%1" {
        FCVTNS 0x0E21_A800, FCVTMS 0x0E21_B800, FCVTAS 0x0E21_C800, SCVTF 0x0E21_D800, FCVTPS 0x0EA1_A800,
        FCVTZS 0x0EA1_B800, FRECPE 0x0EA1_D800, FCVTNU 0x2E21_A800, FCVTMU 0x2E21_B800, FCVTAU 0x2E21_C800,
        UCVTF 0x2E21_D800, FCVTPU 0x2EA1_A800, FCVTZU 0x2EA1_B800, FRSQRTE 0x2EA1_D800
    }
    S " <vd>%1, <vn>%1" { URECPE 0x0EA1_C800, URSQRTE 0x2EA1_C800 }

    [long] LONG "%0 <vd>.%1, <vn>.%2, <vm>.%2" {
        SADDL 0x0E20_0000, UADDL 0x2E20_0000, SSUBL 0x0E20_2000, USUBL 0x2E20_2000, SABAL 0x0E20_5000,
        UABAL 0x2E20_5000, SABDL 0x0E20_7000, UABDL 0x2E20_7000, SMLAL 0x0E20_8000, UMLAL 0x2E20_8000,
        SMLSL 0x0E20_A000, UMLSL 0x2E20_A000, SMULL 0x0E20_C000, UMULL 0x2E20_C000
    }
    LONG_HS "%0 <vd>.%1, <vn>.%2, <vm>.%2" { SQDMLAL 0x0E20_9000, SQDMLSL 0x0E20_B000, SQDMULL 0x0E20_D000 }
    POLYNOMIAL "%0 <vd>.%1, <vn>.%2, <vm>.%2" { PMULL 0x0E20_E000 }
    [widening] LONG "%0 <vd>.%1, <vn>.%1, <vm>.%2" { SADDW 0x0E20_1000, UADDW 0x2E20_1000, SSUBW 0x0E20_3000, USUBW 0x2E20_3000 }
    LONG "%0 <vd>.%2, <vn>.%1, <vm>.%1" { ADDHN 0x0E20_4000, RADDHN 0x2E20_4000, SUBHN 0x0E20_6000, RSUBHN 0x2E20_6000 }
    [narrow] LONG "%0 <vd>.%2, <vn>.%1" { XTN 0x0E21_2800, SQXTUN 0x2E21_2800, SQXTN 0x0E21_4800, UQXTN 0x2E21_4800 }
    LONG "%0 <vd>.%1, <vn>.%2, #%4" { SHLL 0x2E21_3800 }
    [pair_sums] LONG " <vd>.%3, <vn>.%2" { SADDLP 0x0E20_2800, UADDLP 0x2E20_2800, SADALP 0x0E20_6800, UADALP 0x2E20_6800 }
    [float_long] LONG_FLOAT "%0 <vd>.%1, <vn>.%2" { FCVTL 0x0E21_7800 }
    [float_narrow] LONG_FLOAT "%0 <vd>.%2, <vn>.%1" { FCVTN 0x0E21_6800 }
    ONE " <vd>.2s, <vn>.2d" "2 <=40000000><vd>.4s, <vn>.2d" { FCVTXN 0x2E61_6800 }

    [across] ACROSS " <%1d>, <vn>.%0"
        { ADDV 0x0E31_B800, SMAXV 0x0E30_A800, UMAXV 0x2E30_A800, SMINV 0x0E31_A800, UMINV 0x2E31_A800 }
    ACROSS " <%2d>, <vn>.%0" { SADDLV 0x0E30_3800, UADDLV 0x2E30_3800 }
    ONE " <sd>, <vn>.4s" { FMAXNMV 0x6E30_C800, FMAXV 0x6E30_F800, FMINNMV 0x6EB0_C800, FMINV 0x6EB0_F800 }
    [across_two] ONE " <dd>, <vn>.2d" { ADDP 0x5EF1_B800 }
    PAIRWISE " <%0d>, <vn>.2%0"
        { FMAXNMP 0x7E30_C800, FADDP 0x7E30_D800, FMAXP 0x7E30_F800, FMINNMP 0x7EB0_C800, FMINP 0x7EB0_F800 }

    [right_shift] SHIFT " <%0d>%1, <%0n>%1, #<from %2 %3>" {
        SSHR 0x0F00_0400, USHR 0x2F00_0400, SSRA 0x0F00_1400, USRA 0x2F00_1400, SRSHR 0x0F00_2400, URSHR 0x2F00_2400,
        SRSRA 0x0F00_3400, URSRA 0x2F00_3400, SRI 0x2F00_4400
    }
    [left_shift] SHIFT " <%0d>%1, <%0n>%1, #<u %2>"
        { SHL 0x0F00_5400, SLI 0x2F00_5400, SQSHLU 0x2F00_6400, SQSHL 0x0F00_7400, UQSHL 0x2F00_7400 }
    FIXED_POINT " <%0d>%1, <%0n>%1, #<from %2 %3>"
        { SCVTF 0x0F00_E400, UCVTF 0x2F00_E400, FCVTZS 0x0F00_FC00, FCVTZU 0x2F00_FC00 }
    LONG_SHIFT "%0 <vd>.%1, <vn>.%2" { SXTL 0x0F00_A400, UXTL 0x2F00_A400 }
    [long_shift] LONG_SHIFT "%0 <vd>.%1, <vn>.%2, #<u %3>" { SSHLL 0x0F00_A400, USHLL 0x2F00_A400 }
    LONG_SHIFT "%0 <vd>.%2, <vn>.%1, #<from %3 %4>" {
        SHRN 0x0F00_8400, RSHRN 0x0F00_8C00, SQSHRUN 0x2F00_8400, SQRSHRUN 0x2F00_8C00, SQSHRN 0x0F00_9400,
        UQSHRN 0x2F00_9400, SQRSHRN 0x0F00_9C00, UQRSHRN 0x2F00_9C00
    }

    [splat] SPLAT " <vd>.%0, <vn>.%1[<u %2>]" " <=800><vd>.%0, <%3n>" { DUP 0x0E00_0400 }
    [from_lane] LANE " <%0d>, <vn>.%0[<u %1>]" { MOV 0x5E00_0400, DUP 0x5E00_0400 }
    [between_lanes] LANE " <vd>.%0[<u %1>], <vn>.%0[<u %2>]" { MOV 0x6E00_0400, INS 0x6E00_0400 }
    [to_lane] LANE " <vd>.%0[<u %1>], <%3n>" { MOV 0x4E00_1C00, INS 0x4E00_1C00 }
    UNSIGNED_LANE " <%2d>, <vn>.%0[<u %1>]" { MOV 0x0E00_3C00, UMOV 0x0E00_3C00 }
    [lane_to_general] NARROW_LANE " <wd>, <vn>.%0[<u %1>]" { UMOV 0x0E00_3C00, SMOV 0x0E00_2C00 }
    WORD_LANE " <xd>, <vn>.%0[<u %1>]" { SMOV 0x4E00_2C00 }
    [window] HALVES " <vd>.%0, <vn>.%0, <vm>.%0, #<u %2>" { EXT 0x2E00_0000 }
    [lookup] HALVES " <vd>.%0, <table 1>, <vm>.%0" " <=2000><vd>.%0, <table 2>, <vm>.%0"
        " <=4000><vd>.%0, <table 3>, <vm>.%0" " <=6000><vd>.%0, <table 4>, <vm>.%0" { TBL 0x0E00_0000, TBX 0x0E00_1000 }

    BY_LANE " <vd>.%0, <vn>.%0, <v%2>.%1[<u %3>]" {
        MLA 0x2F00_0000, MLS 0x2F00_4000, MUL 0x0F00_8000, SQDMULH 0x0F00_C000, SQRDMULH 0x0F00_D000,
        SQRDMLAH 0x2F00_D000, SQRDMLSH 0x2F00_F000
    }
    BY_LANE "%4 <vd>.%5, <vn>.%0, <v%2>.%1[<u %3>]" {
        SMLAL 0x0F00_2000, UMLAL 0x2F00_2000, SQDMLAL 0x0F00_3000, SMLSL 0x0F00_6000, UMLSL 0x2F00_6000,
        SQDMLSL 0x0F00_7000, SMULL 0x0F00_A000, UMULL 0x2F00_A000, SQDMULL 0x0F00_B000
    }
    FLOAT_BY_LANE " <%0d>%1, <%0n>%1, <vm>.%2[<u %3>]" { FMLA 0x0F00_1000, FMLS 0x0F00_5000, FMUL 0x0F00_9000, FMULX 0x2F00_9000 }
    HALVES " <=9400><vd>.%1, <vn>.%0, <vm>.%0" " <=100E000><vd>.%1, <vn>.%0, <vm>.4b[<u 11:1,21:1>]"
        { SDOT 0x0E80_0000, UDOT 0x2E80_0000 }

    SCALAR_HS " <%0d>, <%0n>, <%0m>" { SQDMULH 0x0E20_B400, SQRDMULH 0x2E20_B400, SQRDMLAH 0x2E00_8400, SQRDMLSH 0x2E00_8C00 }
    SCALAR_LONG_HS " <%0d>, <%1n>, <%1m>" { SQDMLAL 0x5E20_9000, SQDMLSL 0x5E20_B000, SQDMULL 0x5E20_D000 }
    SCALAR_LONG " <%1d>, <%0n>" { SQXTUN 0x7E21_2800, SQXTN 0x5E21_4800, UQXTN 0x7E21_4800 }
    SCALAR_FLOAT " <%0d>, <%0n>" { FRECPX 0x0EA1_F800 }
    ONE " <sd>, <dn>" { FCVTXN 0x7E61_6800 }
    SHORT_SCALAR_SHIFT " <%0d>, <%0n>, #<u %2>" { SQSHLU 0x7F00_6400, SQSHL 0x5F00_7400, UQSHL 0x7F00_7400 }
    SHORT_SCALAR_SHIFT " <%0d>, <%1n>, #<from %2 %3>" {
        SQSHRUN 0x7F00_8400, SQRSHRUN 0x7F00_8C00, SQSHRN 0x5F00_9400, UQSHRN 0x7F00_9400, SQRSHRN 0x5F00_9C00,
        UQRSHRN 0x7F00_9C00
    }
    ONE " <sd>, <sn>, #<from 16:5 32>" { SCVTF 0x5F20_E400, UCVTF 0x7F20_E400, FCVTZS 0x5F20_FC00, FCVTZU 0x7F20_FC00 }
    SCALAR_BY_LANE " <%0d>, <%0n>, <v%2>.%0[<u %3>]"
        { SQDMULH 0x5F00_C000, SQRDMULH 0x5F00_D000, SQRDMLAH 0x7F00_D000, SQRDMLSH 0x7F00_F000 }
    SCALAR_BY_LANE " <%1d>, <%0n>, <v%2>.%0[<u %3>]" { SQDMLAL 0x5F00_3000, SQDMLSL 0x5F00_7000, SQDMULL 0x5F00_B000 }

    [shifted_byte] SHIFTED_BYTE " <vd>.%0, #<u 16:3,5:5>(, lsl #<u %1 8>)"
        { MOVI 0x0F00_0400, MVNI 0x2F00_0400, ORR 0x0F00_1400, BIC 0x2F00_1400 }
    S " <vd>%1, #<u 16:3,5:5>, msl #<name 12:1 8|16>" { MOVI 0x0F00_C400, MVNI 0x2F00_C400 }
    [each_byte_is] B " <vd>%1, #<u 16:3,5:5>" { MOVI 0x0F00_E400 }
    [byte_mask] ONE " <dd>, #<bytes 16:3,5:5>" " <=40000000><vd>.2d, #<bytes 16:3,5:5>" { MOVI 0x2F00_E400 }
    [each_float_is] ONE " <vd>.2s, #<float 16:3,5:5>" " <=40000000><vd>.4s, #<float 16:3,5:5>"
        " <=60000000><vd>.2d, #<float 16:3,5:5>" { FMOV 0x0F00_F400 }

    ONE " <vd>.16b, <vn>.16b" { AESE 0x4E28_4800, AESD 0x4E28_5800, AESMC 0x4E28_6800, AESIMC 0x4E28_7800 }
    ONE " <qd>, <sn>, <vm>.4s" { SHA1C 0x5E00_0000, SHA1P 0x5E00_1000, SHA1M 0x5E00_2000 }
    ONE " <qd>, <qn>, <vm>.4s" { SHA256H 0x5E00_4000, SHA256H2 0x5E00_5000 }
    ONE " <vd>.4s, <vn>.4s, <vm>.4s" { SHA1SU0 0x5E00_3000, SHA256SU1 0x5E00_6000 }
    ONE " <vd>.4s, <vn>.4s" { SHA1SU1 0x5E28_1800, SHA256SU0 0x5E28_2800 }
    ONE " <sd>, <sn>" { SHA1H 0x5E28_0800 }
    ONE " <qd>, <qn>, <vm>.2d" { SHA512H 0xCE60_8000, SHA512H2 0xCE60_8400 }
    ONE " <vd>.2d, <vn>.2d, <vm>.2d" { SHA512SU1 0xCE60_8800, RAX1 0xCE60_8C00 }
    ONE " <vd>.2d, <vn>.2d" { SHA512SU0 0xCEC0_8000 }
    ONE " <vd>.16b, <vn>.16b, <vm>.16b, <va>.16b" { EOR3 0xCE00_0000, BCAX 0xCE20_0000 }
    ONE " <vd>.2d, <vn>.2d, <vm>.2d, #<u 10:6>" { XAR 0xCE80_0000 }
}
