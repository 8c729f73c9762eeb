//! Every instruction that the printer and the assembler know.
//!
//! A group has variants, templates and mnemonics, and stands for each combination of the three. A variant has bits of
//! its own and words that take the places of `%0`, `%1`... in the template, where `-` is the empty word. A template is
//! what follows the mnemonic, which the text before its first space extends. In it, `(...)` is optional and means zero
//! bits, `#` may be left out, and `<...>` is a [hole](crate::form::Hole).
//!
//! Both readers take the first form that fits, so an alias comes before what it stands for.

use crate::form::Form;
use std::sync::OnceLock;

pub(crate) type Variants = &'static [(u32, &'static str)];

pub(crate) struct Group {
    pub variants: Variants,
    pub templates: &'static [&'static str],
    /// In upper case, with their bits.
    pub mnemonics: &'static [(&'static str, u32)],
    /// Parsed when first needed.
    pub forms: OnceLock<Vec<Form>>,
}

/// A group with a name is also a module, with a constant for each mnemonic.
macro_rules! groups {
    ($($([$module:ident])? $variants:ident $($template:literal)+ { $($mnemonics:tt)* })*) => {
        $(groups!(@module $($module)? { $($mnemonics)* });)*
        pub(super) static GROUPS: [Group; [$(stringify!($variants)),*].len()] = [$(Group {
            variants: $variants,
            templates: &[$($template),+],
            mnemonics: groups!(@list { $($mnemonics)* }),
            forms: std::sync::OnceLock::new(),
        }),*];
    };
    (@module $module:ident { $($name:ident $bits:literal),* }) => {
        pub mod $module { $(pub const $name: u32 = $bits;)* }
    };
    (@module { $($rest:tt)* }) => {};
    (@list { $($name:ident $bits:literal),* }) => { &[$((stringify!($name), $bits)),*] };
}

pub mod float;
pub mod general;
pub mod memory;
pub mod vector;

const ONE: Variants = &[(0, "")];

pub(crate) fn groups() -> impl Iterator<Item = &'static Group> {
    general::GROUPS.iter().chain(&memory::GROUPS).chain(&float::GROUPS).chain(&vector::GROUPS)
}
