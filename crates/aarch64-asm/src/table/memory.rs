//! Loads, stores and atomic operations.

use super::{Group, ONE, Variants};

/// The mnemonic's ending, the register, the bytes, and their logarithm.
const PLAIN: Variants = &[
    (0x0000_0000, "b w 1 0"),
    (0x4000_0000, "h w 2 1"),
    (0x8000_0000, "- w 4 2"),
    (0xC000_0000, "- x 8 3"),
    (0x0400_0000, "- b 1 0"),
    (0x4400_0000, "- h 2 1"),
    (0x8400_0000, "- s 4 2"),
    (0xC400_0000, "- d 8 3"),
    (0x0480_0000, "- q 16 4"),
];
const SIGNED: Variants = &[
    (0x0000_0000, "b x 1 0"),
    (0x0040_0000, "b w 1 0"),
    (0x4000_0000, "h x 2 1"),
    (0x4040_0000, "h w 2 1"),
    (0x8000_0000, "w x 4 2"),
];
const GENERAL: Variants = PLAIN.split_at(4).0;
const PAIR: Variants =
    &[(0, "w 4"), (0x8000_0000, "x 8"), (0x0400_0000, "s 4"), (0x4400_0000, "d 8"), (0x8400_0000, "q 16")];
const WORDS: Variants = &[(0, "w"), (0x4000_0000, "x")];
const LITERAL: Variants = &[(0, "w"), (0x4000_0000, "x"), (0x0400_0000, "s"), (0x4400_0000, "d"), (0x8400_0000, "q")];
const PREFETCH: Variants = &[(
    0,
    "pldl1keep|pldl1strm|pldl2keep|pldl2strm|pldl3keep|pldl3strm|!|!|plil1keep|plil1strm|plil2keep|plil2strm|\
     plil3keep|plil3strm|!|!|pstl1keep|pstl1strm|pstl2keep|pstl2strm|pstl3keep|pstl3strm",
)];
/// The arrangement, the bytes of one to four registers, and those of one to four elements.
const WHOLE: Variants = &[
    (0x0000_0000, "8b 8 16 24 32 1 2 3 4"),
    (0x4000_0000, "16b 16 32 48 64 1 2 3 4"),
    (0x0000_0400, "4h 8 16 24 32 2 4 6 8"),
    (0x4000_0400, "8h 16 32 48 64 2 4 6 8"),
    (0x0000_0800, "2s 8 16 24 32 4 8 12 16"),
    (0x4000_0800, "4s 16 32 48 64 4 8 12 16"),
    (0x4000_0C00, "2d 16 32 48 64 8 16 24 32"),
    (0x0000_0C00, "1d 8 16 24 32 8 16 24 32"),
];
const INTERLEAVED: Variants = WHOLE.split_at(7).0;
const LANE: Variants = &[
    (0x0000, "b 30:1,10:3 1 2 3 4"),
    (0x4000, "h 30:1,11:2 2 4 6 8"),
    (0x8000, "s 30:1,12:1 4 8 12 16"),
    (0x8400, "d 30:1 8 16 24 32"),
];

groups! {
    [single] PLAIN "%0 <=1000000><%1d>, [<xN>(, #<low %2>)]" "%0 <=400><%1d>, [<xN>], #<s 12:9>"
        "%0 <=C00><%1d>, [<xN>, #<s 12:9>]!" "%0 <=206800><%1d>, [<xN>, <xm>(, lsl #<u 12:1 %3>)]"
        "%0 <=204800><%1d>, [<xN>, <wm>, <name 15:1 uxtw|sxtw>( #<u 12:1 %3>)]"
        "%0 <=20E800><%1d>, [<xN>, <xm>, sxtx( #<u 12:1 %3>)]" { STR 0x3800_0000, LDR 0x3840_0000 }
    [signed] SIGNED "%0 <=1000000><%1d>, [<xN>(, #<low %2>)]" "%0 <=400><%1d>, [<xN>], #<s 12:9>"
        "%0 <=C00><%1d>, [<xN>, #<s 12:9>]!" "%0 <=206800><%1d>, [<xN>, <xm>(, lsl #<u 12:1 %3>)]"
        "%0 <=204800><%1d>, [<xN>, <wm>, <name 15:1 uxtw|sxtw>( #<u 12:1 %3>)]"
        "%0 <=20E800><%1d>, [<xN>, <xm>, sxtx( #<u 12:1 %3>)]" { LDRS 0x3880_0000 }
    PLAIN "%0 <%1d>, [<xN>(, #<s 12:9>)]" { STUR 0x3800_0000, LDUR 0x3840_0000, STR 0x3800_0000, LDR 0x3840_0000 }
    SIGNED "%0 <%1d>, [<xN>(, #<s 12:9>)]" { LDURS 0x3880_0000, LDRS 0x3880_0000 }
    LITERAL " <%0d>, <literal>" { LDR 0x1800_0000 }
    ONE " <xd>, <literal>" { LDRSW 0x9800_0000 }
    [prefetch] PREFETCH " <=1000000><name 0:5 %0>, [<xN>(, #<low 8>)]" " <=1000000>#<u 0:5>, [<xN>(, #<low 8>)]"
        " <=206800><name 0:5 %0>, [<xN>, <xm>(, lsl #<u 12:1 3>)]" { PRFM 0xF880_0000 }
    PREFETCH " <name 0:5 %0>, [<xN>(, #<s 12:9>)]" { PRFUM 0xF880_0000 }

    [pair] PAIR " <=1000000><%0d>, <%0a>, [<xN>(, #<s 15:7 %1>)]" " <=800000><%0d>, <%0a>, [<xN>], #<s 15:7 %1>"
        " <=1800000><%0d>, <%0a>, [<xN>, #<s 15:7 %1>]!" { STP 0x2800_0000, LDP 0x2840_0000 }
    [signed_pair] ONE " <=1000000><xd>, <xa>, [<xN>(, #<s 15:7 4>)]" " <=800000><xd>, <xa>, [<xN>], #<s 15:7 4>"
        " <=1800000><xd>, <xa>, [<xN>, #<s 15:7 4>]!" { LDPSW 0x6840_0000 }
    PAIR " <%0d>, <%0a>, [<xN>(, #<s 15:7 %1>)]" { STNP 0x2800_0000, LDNP 0x2840_0000 }

    [ordered] GENERAL "%0 <%1d>, [<xN>(, #0)]"
        { LDXR 0x085F_7C00, LDAXR 0x085F_FC00, STLR 0x089F_FC00, LDAR 0x08DF_FC00, LDAPR 0x38BF_C000 }
    [exclusive] GENERAL "%0 <wm>, <%1d>, [<xN>(, #0)]" { STXR 0x0800_7C00, STLXR 0x0800_FC00 }
    [load_exclusive_pair] WORDS " <%0d>, <%0a>, [<xN>(, #0)]" { LDXP 0x887F_0000, LDAXP 0x887F_8000 }
    [exclusive_pair] WORDS " <wm>, <%0d>, <%0a>, [<xN>(, #0)]" { STXP 0x8820_0000, STLXP 0x8820_8000 }
    [compare_swap] GENERAL "<name 22:1,15:1 |l|a|al>%0 <%1m>, <%1d>, [<xN>(, #0)]" { CAS 0x08A0_7C00 }
    WORDS "<name 22:1,15:1 |l|a|al> <%0m/2>, <%0m+1>, <%0d/2>, <%0d+1>, [<xN>(, #0)]" { CASP 0x0820_7C00 }
    GENERAL "<name 22:1 |l>%0 <%1m>, [<xN>]" {
        STADD 0x3820_001F, STCLR 0x3820_101F, STEOR 0x3820_201F, STSET 0x3820_301F,
        STSMAX 0x3820_401F, STSMIN 0x3820_501F, STUMAX 0x3820_601F, STUMIN 0x3820_701F
    }
    [atomic] GENERAL "<name 22:2 |l|a|al>%0 <%1m>, <%1d>, [<xN>]" {
        LDADD 0x3820_0000, LDCLR 0x3820_1000, LDEOR 0x3820_2000, LDSET 0x3820_3000, LDSMAX 0x3820_4000,
        LDSMIN 0x3820_5000, LDUMAX 0x3820_6000, LDUMIN 0x3820_7000, SWP 0x3820_8000
    }

    WHOLE " <=7000><list 1 %0>, [<xN>]<step %1>" " <=A000><list 2 %0>, [<xN>]<step %2>"
        " <=6000><list 3 %0>, [<xN>]<step %3>" " <=2000><list 4 %0>, [<xN>]<step %4>"
        { ST1 0x0C00_0000, LD1 0x0C40_0000 }
    INTERLEAVED "2 <=8000><list 2 %0>, [<xN>]<step %2>" "3 <=4000><list 3 %0>, [<xN>]<step %3>"
        "4 <list 4 %0>, [<xN>]<step %4>" { ST 0x0C00_0000, LD 0x0C40_0000 }
    WHOLE "1r <list 1 %0>, [<xN>]<step %5>" "2r <=200000><list 2 %0>, [<xN>]<step %6>"
        "3r <=2000><list 3 %0>, [<xN>]<step %7>" "4r <=202000><list 4 %0>, [<xN>]<step %8>" { LD 0x0D40_C000 }
    LANE "1 <list 1 %0>[<u %1>], [<xN>]<step %2>" "2 <=200000><list 2 %0>[<u %1>], [<xN>]<step %3>"
        "3 <=2000><list 3 %0>[<u %1>], [<xN>]<step %4>" "4 <=202000><list 4 %0>[<u %1>], [<xN>]<step %5>"
        { ST 0x0D00_0000, LD 0x0D40_0000 }
}
