//! The names of system registers. Any register can also be written as its five numbers, as in `s3_3_c13_c0_2`.

/// Those that programs outside a kernel read, and the commonest of a kernel's.
const NAMES: [(&str, [u32; 5]); 40] = [
    ("nzcv", [3, 3, 4, 2, 0]),
    ("daif", [3, 3, 4, 2, 1]),
    ("dit", [3, 3, 4, 2, 5]),
    ("fpcr", [3, 3, 4, 4, 0]),
    ("fpsr", [3, 3, 4, 4, 1]),
    ("tpidr_el0", [3, 3, 13, 0, 2]),
    ("tpidrro_el0", [3, 3, 13, 0, 3]),
    ("ctr_el0", [3, 3, 0, 0, 1]),
    ("dczid_el0", [3, 3, 0, 0, 7]),
    ("rndr", [3, 3, 2, 4, 0]),
    ("rndrrs", [3, 3, 2, 4, 1]),
    ("cntfrq_el0", [3, 3, 14, 0, 0]),
    ("cntpct_el0", [3, 3, 14, 0, 1]),
    ("cntvct_el0", [3, 3, 14, 0, 2]),
    ("pmcr_el0", [3, 3, 9, 12, 0]),
    ("pmcntenset_el0", [3, 3, 9, 12, 1]),
    ("pmccntr_el0", [3, 3, 9, 13, 0]),
    ("pmuserenr_el0", [3, 3, 9, 14, 0]),
    ("midr_el1", [3, 0, 0, 0, 0]),
    ("mpidr_el1", [3, 0, 0, 0, 5]),
    ("revidr_el1", [3, 0, 0, 0, 6]),
    ("id_aa64pfr0_el1", [3, 0, 0, 4, 0]),
    ("id_aa64pfr1_el1", [3, 0, 0, 4, 1]),
    ("id_aa64isar0_el1", [3, 0, 0, 6, 0]),
    ("id_aa64isar1_el1", [3, 0, 0, 6, 1]),
    ("id_aa64isar2_el1", [3, 0, 0, 6, 2]),
    ("id_aa64mmfr0_el1", [3, 0, 0, 7, 0]),
    ("id_aa64mmfr1_el1", [3, 0, 0, 7, 1]),
    ("id_aa64mmfr2_el1", [3, 0, 0, 7, 2]),
    ("sctlr_el1", [3, 0, 1, 0, 0]),
    ("ttbr0_el1", [3, 0, 2, 0, 0]),
    ("ttbr1_el1", [3, 0, 2, 0, 1]),
    ("spsr_el1", [3, 0, 4, 0, 0]),
    ("elr_el1", [3, 0, 4, 0, 1]),
    ("sp_el0", [3, 0, 4, 1, 0]),
    ("currentel", [3, 0, 4, 2, 2]),
    ("esr_el1", [3, 0, 5, 2, 0]),
    ("far_el1", [3, 0, 6, 0, 0]),
    ("vbar_el1", [3, 0, 12, 0, 0]),
    ("tpidr_el1", [3, 0, 13, 0, 4]),
];

/// For each of the five numbers: the letter before it, its lowest bit in the word, and its width.
const PARTS: [(&str, u32, u32); 5] = [("s", 19, 2), ("", 16, 3), ("c", 12, 4), ("c", 8, 4), ("", 5, 3)];

/// The bits of `mrs` and `msr` for a name in lower case.
pub fn bits_of(name: &str) -> Option<u32> {
    let spelled = || {
        let numbers =
            name.split('_').zip(PARTS.iter().cycle()).map(|(text, part)| text.strip_prefix(part.0)?.parse().ok());
        numbers.collect::<Option<Vec<u32>>>()?.try_into().ok()
    };
    let numbers = NAMES.iter().find(|row| row.0 == name).map(|row| row.1).or_else(spelled)?;
    let put =
        |word: u32, (&number, part): (&u32, (_, u32, u32))| (number >> part.2 == 0).then(|| word | number << part.1);
    numbers.iter().zip(PARTS).try_fold(0, put).filter(|_| numbers[0] >= 2)
}

pub fn name_in(word: u32) -> String {
    let numbers = PARTS.map(|(_, lowest, width)| word >> lowest & ((1 << width) - 1));
    let spelled =
        || numbers.iter().zip(PARTS).map(|(number, part)| format!("{}{number}", part.0)).collect::<Vec<_>>().join("_");
    NAMES.iter().find(|row| row.1 == numbers).map_or_else(spelled, |row| row.0.into())
}
