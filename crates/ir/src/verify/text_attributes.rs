//! The text attributes whose values have a fixed form.

use super::{Checked, require};
use crate::{AttrSet, Attribute, FunctionType, Module};

const SWITCHES: &str = "less-precise-fpmad no-infs-fp-math no-inline-line-tables no-jump-tables no-nans-fp-math \
    no-signed-zeros-fp-math profile-sample-accurate use-sample-profile";

pub(super) fn check(module: &Module, attributes: &AttrSet, signature: &FunctionType) -> Checked {
    let parameters = signature.params.len();
    attributes.all().iter().try_for_each(|attribute| {
        let &Attribute::Text(key, value) = attribute else { return Ok(()) };
        let [key, value] = [key, value].map(|text| String::from_utf8_lossy(module.str(text)));
        let is_among = |word: &str, words: &str| words.split(' ').any(|each| each == word);
        let one_of = |words| require(is_among(&value, words), "a text attribute has an unknown value");
        match &*key {
            "frame-pointer" => one_of("all non-leaf none reserved non-leaf-no-reserve"),
            "sign-return-address" => one_of("none all non-leaf"),
            "sign-return-address-key" => {
                require(
                    attributes.text(module, "sign-return-address").is_some(),
                    "a key needs \"sign-return-address\"",
                )?;
                one_of("a_key b_key")
            }
            "branch-target-enforcement" | "branch-protection-pauth-lr" | "guarded-control-stack" => {
                one_of(" true false")
            }
            "denormal-fp-math" | "denormal-fp-math-f32" => {
                let is_mode = |mode| is_among(mode, " ieee preserve-sign positive-zero dynamic");
                require(value.splitn(2, ',').all(is_mode), "the mode for denormal numbers is unknown")
            }
            "patchable-function-entry" | "patchable-function-prefix" | "warn-stack-size" => {
                require(value.parse::<u32>().is_ok(), "a text attribute needs an unsigned number")
            }
            "target-features" => {
                let signed = value.split(',').all(|feature| feature.is_empty() || feature.starts_with(['+', '-']));
                require(signed, "each of the \"target-features\" must start with + or -")
            }
            "alloc-variant-zeroed" | "patchable-function-entry-section" => {
                require(!value.is_empty(), "a text attribute needs a name as its value")
            }
            "modular-format" => {
                let parts: Vec<_> = value.split(',').collect();
                let fits = parts.len() >= 5
                    && parts[2].parse().is_ok_and(|first: usize| first <= parameters + usize::from(signature.variadic));
                require(fits, "\"modular-format\" needs five parts, with the index of the first argument as the third")
            }
            "vector-function-abi-variant" => {
                let fits = value.split(',').all(|name| vector_variant_parameters(name) == Some(parameters));
                require(fits, "a vector variant's name must follow the vector function ABI")
            }
            key if key.starts_with("aarch64_") => {
                let count = |state: &str| {
                    let uses = ["new", "in", "out", "inout", "preserves"].map(|kind| format!("aarch64_{kind}_{state}"));
                    let given = uses.iter().map(String::as_str).chain(["aarch64_za_state_agnostic"]);
                    given.filter(|name| attributes.text(module, name).is_some()).count()
                };
                let is_both = key == "aarch64_pstate_sm_enabled"
                    && attributes.text(module, "aarch64_pstate_sm_compatible").is_some();
                require(!is_both && count("za") <= 1 && count("zt0") <= 1, "two attributes exclude each other")
            }
            key if is_among(key, SWITCHES) => one_of(" true false"),
            _ => Ok(()),
        }
    })
}

/// How many parameters a name such as `_ZGV_LLVM_N2vu_f(vector_f)` describes, if it is well formed.
fn vector_variant_parameters(name: &str) -> Option<usize> {
    let rest = name.strip_prefix("_ZGV")?;
    let (is_internal, rest) = rest.strip_prefix("_LLVM_").map_or((false, rest.get(1..)?), |rest| (true, rest));
    let rest = rest.strip_prefix(['M', 'N'])?;
    let after_lanes =
        rest.strip_prefix('x').unwrap_or_else(|| rest.trim_start_matches(|each: char| each.is_ascii_digit()));
    let (kinds, scalar) = after_lanes.split_once('_').filter(|_| after_lanes.len() < rest.len())?;
    let is_named = !scalar.is_empty() && (!is_internal || scalar.contains('(') && scalar.ends_with(')'));
    let is_known = kinds.chars().all(|each| each.is_ascii_digit() || "vulRLUsna".contains(each));
    (is_named && is_known).then(|| kinds.matches(['v', 'u', 'l', 'R', 'L', 'U']).count())
}
