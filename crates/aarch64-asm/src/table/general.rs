//! Instructions on general registers, branches, and system instructions.

use super::{Group, ONE, Variants};

/// The register, the width of a shift amount, and the bits.
const WX: Variants = &[(0, "w 5 32"), (0x8000_0000, "x 6 64")];
const STACK: Variants = &[(0, "w wsp"), (0x8000_0000, "x sp")];
const FIELD: Variants = &[(0, "w 5 32"), (0x8040_0000, "x 6 64")];
const TO_LAST_BIT: Variants = &[(0x7C00, "w 5"), (0x8040_FC00, "x 6")];
const EXTENDED: Variants = &[
    (0, "w w uxtb|uxth|uxtw|uxtx|sxtb|sxth|sxtw|sxtx"),
    (0x8000_0000, "x w uxtb|uxth|uxtw|!|sxtb|sxth|sxtw"),
    (0x8000_0000, "x x !|!|!|uxtx|!|!|!|sxtx"),
];
const UNEXTENDED: Variants = &[(0x4000, "w"), (0x8000_6000, "x")];
const TESTED: Variants = &[(0, "w 19:5"), (0, "x 31:1,19:5")];
const CHECKSUM: Variants = &[(0, "b w"), (0x400, "h w"), (0x800, "w w"), (0x8000_0C00, "x x")];

groups! {
    WX " <%0d>, <%0m>" { MOV 0x2A00_03E0 }
    STACK " <=3E0><%0D>, %1" " <=1F>%1, <%0N>" { MOV 0x1100_0000 }
    WX " <%0d>, #<wide %2>" { MOV 0x5280_0000 }
    WX " <%0d>, #<not wide %2>" { MOV 0x1280_0000 }
    WX " <%0D>, #<logic %2>" { MOV 0x3200_03E0 }
    [wide] ONE " <wd>, #<u 5:16>(, lsl #<u 21:1 16>)" " <=80000000><xd>, #<u 5:16>(, lsl #<u 21:2 16>)"
        { MOVN 0x1280_0000, MOVZ 0x5280_0000, MOVK 0x7280_0000 }
    [address] ONE " <xd>, <page>" { ADRP 0x9000_0000 }
    ONE " <xd>, <near>" { ADR 0x1000_0000 }

    WX " <%0N>, #<sum>" { CMN 0x3100_001F, CMP 0x7100_001F }
    [immediate] WX " <%0D>, <%0N>, #<sum>" { ADD 0x1100_0000, SUB 0x5100_0000 }
    [flag_immediate] WX " <%0d>, <%0N>, #<sum>" { ADDS 0x3100_0000, SUBS 0x7100_0000 }
    WX " <%0N>, #<negated sum>" { CMP 0x3100_001F, CMN 0x7100_001F }
    WX " <%0D>, <%0N>, #<negated sum>" { SUB 0x1100_0000, ADD 0x5100_0000 }
    WX " <%0d>, <%0N>, #<negated sum>" { SUBS 0x3100_0000, ADDS 0x7100_0000 }
    WX " <%0n>, <%0m>(, <name 22:2 lsl|lsr|asr> #<u 10:%1>)" { CMN 0x2B00_001F, CMP 0x6B00_001F }
    WX " <%0d>, <%0m>(, <name 22:2 lsl|lsr|asr> #<u 10:%1>)" { NEG 0x4B00_03E0, NEGS 0x6B00_03E0 }
    [shifted] WX " <%0d>, <%0n>, <%0m>(, <name 22:2 lsl|lsr|asr> #<u 10:%1>)"
        { ADD 0x0B00_0000, ADDS 0x2B00_0000, SUB 0x4B00_0000, SUBS 0x6B00_0000 }
    EXTENDED " <%0N>, <%1m>, <name 13:3 %2>( #<name 10:3 0|1|2|3|4>)" { CMN 0x2B20_001F, CMP 0x6B20_001F }
    [extended] EXTENDED " <%0D>, <%0N>, <%1m>, <name 13:3 %2>( #<name 10:3 0|1|2|3|4>)"
        { ADD 0x0B20_0000, SUB 0x4B20_0000 }
    EXTENDED " <%0d>, <%0N>, <%1m>, <name 13:3 %2>( #<name 10:3 0|1|2|3|4>)" { ADDS 0x2B20_0000, SUBS 0x6B20_0000 }
    UNEXTENDED " <%0N>, <%0m>(, lsl #<name 10:3 0|1|2|3|4>)" { CMN 0x2B20_001F, CMP 0x6B20_001F }
    UNEXTENDED " <%0D>, <%0N>, <%0m>(, lsl #<name 10:3 0|1|2|3|4>)" { ADD 0x0B20_0000, SUB 0x4B20_0000 }
    UNEXTENDED " <%0d>, <%0N>, <%0m>(, lsl #<name 10:3 0|1|2|3|4>)" { ADDS 0x2B20_0000, SUBS 0x6B20_0000 }

    WX " <%0n>, #<logic %2>" { TST 0x7200_001F }
    [logic_immediate] WX " <%0D>, <%0n>, #<logic %2>" { AND 0x1200_0000, ORR 0x3200_0000, EOR 0x5200_0000 }
    [flag_logic_immediate] WX " <%0d>, <%0n>, #<logic %2>" { ANDS 0x7200_0000 }
    WX " <%0D>, <%0n>, #<not logic %2>" { BIC 0x1200_0000, ORN 0x3200_0000, EON 0x5200_0000 }
    WX " <%0d>, <%0n>, #<not logic %2>" { BICS 0x7200_0000 }
    WX " <%0n>, <%0m>(, <name 22:2 lsl|lsr|asr|ror> #<u 10:%1>)" { TST 0x6A00_001F }
    WX " <%0d>, <%0m>(, <name 22:2 lsl|lsr|asr|ror> #<u 10:%1>)" { MVN 0x2A20_03E0 }
    [logic] WX " <%0d>, <%0n>, <%0m>(, <name 22:2 lsl|lsr|asr|ror> #<u 10:%1>)" {
        AND 0x0A00_0000, BIC 0x0A20_0000, ORR 0x2A00_0000, ORN 0x2A20_0000,
        EOR 0x4A00_0000, EON 0x4A20_0000, ANDS 0x6A00_0000, BICS 0x6A20_0000
    }

    FIELD " <%0d>, <wn>" { SXTB 0x1300_1C00, SXTH 0x1300_3C00 }
    ONE " <xd>, <wn>" { SXTW 0x9340_7C00 }
    ONE " <wd>, <wn>" { UXTB 0x5300_1C00, UXTH 0x5300_3C00 }
    TO_LAST_BIT " <%0d>, <%0n>, #<u 16:%1>" { ASR 0x1300_0000, LSR 0x5300_0000 }
    FIELD " <%0d>, <%0n>, #<left %2>" { LSL 0x5300_0000 }
    FIELD " <%0d>, <%0n>, #<extract %2>" { SBFX 0x1300_0000, BFXIL 0x3300_0000, UBFX 0x5300_0000 }
    FIELD " <%0d>, <%0n>, #<insert %2>" { SBFIZ 0x1300_0000, BFI 0x3300_0000, UBFIZ 0x5300_0000 }
    FIELD " <%0d>, #<insert %2>" { BFC 0x3300_03E0 }
    [field] FIELD " <%0d>, <%0n>, #<u 16:%1>, #<u 10:%1>" { SBFM 0x1300_0000, BFM 0x3300_0000, UBFM 0x5300_0000 }
    ONE " <xd>, <wn>" { UXTB 0x5300_1C00, UXTH 0x5300_3C00, UXTW 0xD340_7C00 }
    FIELD " <%0d>, <%0b>, #<u 10:%1>" { ROR 0x1380_0000 }
    [funnel] FIELD " <%0d>, <%0n>, <%0m>, #<u 10:%1>" { EXTR 0x1380_0000 }

    WX " <%0d>, <%0m>" { NGC 0x5A00_03E0, NGCS 0x7A00_03E0 }
    [binary] WX " <%0d>, <%0n>, <%0m>" {
        ADC 0x1A00_0000, ADCS 0x3A00_0000, SBC 0x5A00_0000, SBCS 0x7A00_0000, UDIV 0x1AC0_0800, SDIV 0x1AC0_0C00,
        LSL 0x1AC0_2000, LSR 0x1AC0_2400, ASR 0x1AC0_2800, ROR 0x1AC0_2C00, MUL 0x1B00_7C00, MNEG 0x1B00_FC00,
        LSLV 0x1AC0_2000, LSRV 0x1AC0_2400, ASRV 0x1AC0_2800, RORV 0x1AC0_2C00
    }
    [product] WX " <%0d>, <%0n>, <%0m>, <%0a>" { MADD 0x1B00_0000, MSUB 0x1B00_8000 }
    ONE " <xd>, <wn>, <wm>" { SMULL 0x9B20_7C00, SMNEGL 0x9B20_FC00, UMULL 0x9BA0_7C00, UMNEGL 0x9BA0_FC00 }
    [long_product] ONE " <xd>, <wn>, <wm>, <xa>"
        { SMADDL 0x9B20_0000, SMSUBL 0x9B20_8000, UMADDL 0x9BA0_0000, UMSUBL 0x9BA0_8000 }
    [high_product] ONE " <xd>, <xn>, <xm>" { SMULH 0x9B40_7C00, UMULH 0x9BC0_7C00 }
    [unary] WX " <%0d>, <%0n>" { RBIT 0x5AC0_0000, REV16 0x5AC0_0400, CLZ 0x5AC0_1000, CLS 0x5AC0_1400 }
    [reverse_word] ONE " <wd>, <wn>" { REV 0x5AC0_0800 }
    [reverse] ONE " <xd>, <xn>" { REV32 0xDAC0_0800, REV 0xDAC0_0C00, REV64 0xDAC0_0C00 }
    CHECKSUM "%0 <wd>, <wn>, <%1m>" { CRC32 0x1AC0_4000, CRC32C 0x1AC0_5000 }

    WX " <%0d>, <not condition 12:4>" { CSET 0x1A9F_07E0, CSETM 0x5A9F_03E0 }
    WX " <%0d>, <%0b>, <not condition 12:4>" { CINC 0x1A80_0400, CINV 0x5A80_0000, CNEG 0x5A80_0400 }
    [choice] WX " <%0d>, <%0n>, <%0m>, <condition 12:4>"
        { CSEL 0x1A80_0000, CSINC 0x1A80_0400, CSINV 0x5A80_0000, CSNEG 0x5A80_0400 }
    [chained] WX " <%0n>, <%0m>, #<u 0:4>, <condition 12:4>" " <=800><%0n>, #<u 16:5>, #<u 0:4>, <condition 12:4>"
        { CCMN 0x3A40_0000, CCMP 0x7A40_0000 }

    [jump] ONE " <jump>" { B 0x1400_0000 }
    [call] ONE " <call>" { BL 0x9400_0000 }
    [branch] ONE ".<condition 0:4> <branch>" "<condition 0:4> <branch>" { B 0x5400_0000 }
    [zero_branch] WX " <%0d>, <branch>" { CBZ 0x3400_0000, CBNZ 0x3500_0000 }
    [bit_branch] TESTED " <%0d>, #<u %1>, <test>" { TBZ 0x3600_0000, TBNZ 0x3700_0000 }
    [bare] ONE "" {
        RET 0xD65F_03C0, RETAA 0xD65F_0BFF, RETAB 0xD65F_0FFF, ERET 0xD69F_03E0, NOP 0xD503_201F, YIELD 0xD503_203F,
        WFE 0xD503_205F, WFI 0xD503_207F, SEV 0xD503_209F, SEVL 0xD503_20BF, XPACLRI 0xD503_20FF, CSDB 0xD503_229F,
        PACIASP 0xD503_233F, PACIBSP 0xD503_237F, AUTIASP 0xD503_23BF, AUTIBSP 0xD503_23FF, BTI 0xD503_241F,
        CLREX 0xD503_3F5F, ISB 0xD503_3FDF, SB 0xD503_30FF
    }
    [indirect] ONE " <xn>" { BR 0xD61F_0000, BLR 0xD63F_0000, RET 0xD65F_0000 }
    [exception] ONE " #<u 5:16>" { SVC 0xD400_0001, HVC 0xD400_0002, SMC 0xD400_0003, BRK 0xD420_0000, HLT 0xD440_0000 }
    [undefined] ONE " #<u 0:16>" { UDF 0 }
    [landing] ONE " <name 6:2 !|c|j|jc>" { BTI 0xD503_241F }
    ONE " #<u 5:7>" { HINT 0xD503_201F }
    [barrier] ONE " <name 8:4 !|oshld|oshst|osh|!|nshld|nshst|nsh|!|ishld|ishst|ish|!|ld|st|sy>" " #<u 8:4>"
        { DSB 0xD503_309F, DMB 0xD503_30BF }
    ONE " <=F00>sy" " #<u 8:4>" { ISB 0xD503_30DF }
    [read_system] ONE " <xd>, <system>" { MRS 0xD530_0000 }
    ONE " <system>, <xd>" { MSR 0xD510_0000 }
    ONE " <=40A0>spsel, #<u 8:1>" " <=34040>dit, #<u 8:1>" " <=340C0>daifset, #<u 8:4>" " <=340E0>daifclr, #<u 8:4>"
        { MSR 0xD500_001F }
    ONE " <=37420>zva, <xd>" " <=37A20>cvac, <xd>" " <=37B20>cvau, <xd>" " <=37C20>cvap, <xd>" " <=37E20>civac, <xd>"
        " <=7620>ivac, <xd>" { DC 0xD508_0000 }
    ONE " <=37520>ivau, <xd>" " <=751F>iallu" " <=711F>ialluis" { IC 0xD508_0000 }
    ONE " #<u 16:3>, c<u 12:4>, c<u 8:4>, #<u 5:3>, <xd>" " <=1F>#<u 16:3>, c<u 12:4>, c<u 8:4>, #<u 5:3>"
        { SYS 0xD508_0000 }
}
