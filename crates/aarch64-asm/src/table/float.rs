//! Instructions on scalar floats.

use super::{Group, ONE, Variants};

const FORMATS: Variants = &[(0, "s"), (0x40_0000, "d"), (0xC0_0000, "h")];
const BETWEEN: Variants = &[
    (0x00_8000, "d s"),
    (0x01_8000, "h s"),
    (0x40_0000, "s d"),
    (0x41_8000, "h d"),
    (0xC0_0000, "s h"),
    (0xC0_8000, "d h"),
];
/// The float, the integer, and how a number of fraction bits is held.
const WITH_INTEGER: Variants = &[
    (0x0000_0000, "s w 10:5 32 8000"),
    (0x8040_0000, "d x 10:6 64 0"),
    (0x00C0_0000, "h w 10:5 32 8000"),
    (0x80C0_0000, "h x 10:6 64 0"),
    (0x8000_0000, "s x 10:6 64 0"),
    (0x0040_0000, "d w 10:5 32 8000"),
];
const SAME_BITS: Variants = WITH_INTEGER.split_at(4).0;
const FROM_ZERO: Variants = WITH_INTEGER.split_at(3).0;

groups! {
    [float_binary] FORMATS " <%0d>, <%0n>, <%0m>" {
        FMUL 0x1E20_0800, FDIV 0x1E20_1800, FADD 0x1E20_2800, FSUB 0x1E20_3800, FMAX 0x1E20_4800,
        FMIN 0x1E20_5800, FMAXNM 0x1E20_6800, FMINNM 0x1E20_7800, FNMUL 0x1E20_8800
    }
    [float_unary] FORMATS " <%0d>, <%0n>" {
        FMOV 0x1E20_4000, FABS 0x1E20_C000, FNEG 0x1E21_4000, FSQRT 0x1E21_C000, FRINTN 0x1E24_4000, FRINTP 0x1E24_C000,
        FRINTM 0x1E25_4000, FRINTZ 0x1E25_C000, FRINTA 0x1E26_4000, FRINTX 0x1E27_4000, FRINTI 0x1E27_C000
    }
    [fused] FORMATS " <%0d>, <%0n>, <%0m>, <%0a>"
        { FMADD 0x1F00_0000, FMSUB 0x1F00_8000, FNMADD 0x1F20_0000, FNMSUB 0x1F20_8000 }
    [float_format] BETWEEN " <%0d>, <%1n>" { FCVT 0x1E22_4000 }
    [float_compare] FORMATS " <%0n>, <%0m>" " <=8><%0n>, #0.0" { FCMP 0x1E20_2000, FCMPE 0x1E20_2010 }
    [float_chained] FORMATS " <%0n>, <%0m>, #<u 0:4>, <condition 12:4>" { FCCMP 0x1E20_0400, FCCMPE 0x1E20_0410 }
    [float_choice] FORMATS " <%0d>, <%0n>, <%0m>, <condition 12:4>" { FCSEL 0x1E20_0C00 }
    [float_immediate] FORMATS " <%0d>, #<float 13:8>" { FMOV 0x1E20_1000 }
    [to_integer] WITH_INTEGER " <%1d>, <%0n>" {
        FCVTNS 0x1E20_0000, FCVTNU 0x1E21_0000, FCVTAS 0x1E24_0000, FCVTAU 0x1E25_0000, FCVTPS 0x1E28_0000,
        FCVTPU 0x1E29_0000, FCVTMS 0x1E30_0000, FCVTMU 0x1E31_0000, FCVTZS 0x1E38_0000, FCVTZU 0x1E39_0000
    }
    [from_integer] WITH_INTEGER " <%0d>, <%1n>" { SCVTF 0x1E22_0000, UCVTF 0x1E23_0000 }
    WITH_INTEGER " <=%4><%1d>, <%0n>, #<from %2 %3>" { FCVTZS 0x1E18_0000, FCVTZU 0x1E19_0000 }
    WITH_INTEGER " <=%4><%0d>, <%1n>, #<from %2 %3>" { SCVTF 0x1E02_0000, UCVTF 0x1E03_0000 }
    [to_general] SAME_BITS " <%1d>, <%0n>" { FMOV 0x1E26_0000 }
    [from_general] SAME_BITS " <%0d>, <%1n>" { FMOV 0x1E27_0000 }
    ONE " <xd>, <vn>.d[1]" " <=10000><vd>.d[1], <xn>" { FMOV 0x9EAE_0000 }
    FROM_ZERO " <%0d>, #0.0" { FMOV 0x1E27_03E0 }
    ONE " <wd>, <dn>" { FJCVTZS 0x1E7E_0000 }
}
