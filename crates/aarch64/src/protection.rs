//! What `-mbranch-protection` asks for: indirect branches may land only on a `bti`, and return addresses are signed
//! while they are on the stack. Processors without these features take the instructions for `nop`.

use terrace_ir::{AttrSet, Module};

/// `GNU_PROPERTY_AARCH64_FEATURE_1_AND`
pub const PROPERTY: u32 = 0xC000_0000;

#[derive(Clone, Copy)]
pub struct Protection {
    pub marks_targets: bool,
    /// Whether a function signs its return address if it saves it, and whether it does so in any case.
    pub signs_saved: bool,
    pub signs_always: bool,
}

impl Protection {
    pub fn of(module: &Module, attrs: &AttrSet) -> Self {
        let signing = attrs.text(module, "sign-return-address");
        Self {
            // The note speaks for the whole file, so a function that a pass has made needs its marks too.
            marks_targets: attrs.text(module, "branch-target-enforcement").is_some_and(|value| value != b"false")
                || property_bits(module) & 1 != 0,
            signs_saved: matches!(signing, Some(b"non-leaf" | b"all")),
            signs_always: signing == Some(b"all"),
        }
    }
}

/// The value of [`PROPERTY`].
pub fn property_bits(module: &Module) -> u32 {
    let is_set = |name| u32::from(module.numeric_flag(name).is_some_and(|number| number != 0));
    // Each call has its return, which is all that a guarded control stack asks of code.
    is_set("branch-target-enforcement") | is_set("sign-return-address") << 1 | is_set("guarded-control-stack") << 2
}
