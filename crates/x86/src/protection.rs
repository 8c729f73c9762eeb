//! Control-flow enforcement, which `-fcf-protection` asks for: indirect branches may land only on an `endbr64`, and
//! returns are checked against a shadow stack.

use crate::instructions::variant;
use terrace_ir::{Attr, AttrPlace, Function, Inst, Module};

/// `GNU_PROPERTY_X86_FEATURE_1_AND`
pub const PROPERTY: u32 = 0xC000_0002;

#[derive(Clone, Copy)]
pub struct Protection {
    pub tracks_branches: bool,
    pub has_shadow_stack: bool,
}

impl Protection {
    pub fn of(module: &Module) -> Self {
        let is_set = |name| module.numeric_flag(name).is_some_and(|number| number != 0);
        Self { tracks_branches: is_set("cf-protection-branch"), has_shadow_stack: is_set("cf-protection-return") }
    }

    /// Local functions get a mark too: when one is compiled, it is not yet known whether its address is taken.
    pub fn marks_entry(self, module: &Module, function: &Function) -> bool {
        !function.attrs(module, AttrPlace::Function).has(Attr::NoCfCheck)
    }

    /// The bits that tracking adds to the variant of a call.
    #[inline]
    pub fn variant_of(self, module: &Module, function: &Function, call: Inst) -> u8 {
        let has = |attr| self.tracks_branches && function.call_has_attr(module, call, AttrPlace::Function, attr);
        let is_untracked = has(Attr::NoCfCheck) && function.direct_callee(call).is_none();
        (u8::from(is_untracked) * variant::NO_TRACK) | (u8::from(has(Attr::ReturnsTwice)) * variant::RETURNS_TWICE)
    }

    /// The value of [`PROPERTY`].
    pub fn property_bits(self) -> u32 {
        u32::from(self.tracks_branches) | u32::from(self.has_shadow_stack) << 1
    }
}
