//! What counts as hot in a module that has been annotated.

use crate::indexed::Summary;
use crate::metadata::{named, number_in};
use terrace_ir::*;
use terrace_support::HashMap;

const FLAG: &str = "ProfileSummary";
/// The hot counters make up this many millionths of all counts.
const HOT_SHARE: u64 = 990_000;
/// The same for those that are not cold.
const WARM_SHARE: u64 = 999_990;

pub struct Heat {
    hot: u64,
    warm: u64,
    functions: HashMap<u64, GlobalId>,
}

impl Heat {
    /// `None` unless the module has a profile's summary.
    pub fn of(module: &Module) -> Option<Self> {
        let fields = module.md_operands(module.module_flag(FLAG)?);
        let rows =
            module.md_operands(*fields.iter().find_map(|&field| named(module, field, "DetailedSummary"))?.first()?);
        let least_count = |share: u64| {
            rows.iter().find_map(|&row| match *module.md_operands(row) {
                [cutoff, count, _] if number_in(module, cutoff)? >= share => number_in(module, count),
                _ => None,
            })
        };
        let functions = module.globals().into_iter().filter(|&id| module.global(id).as_function().is_some());
        Some(Self {
            // In a very short run, what ran once would be hot.
            hot: least_count(HOT_SHARE)?.max(2),
            warm: least_count(WARM_SHARE)?.max(1),
            functions: functions.map(|id| (crate::digest(&crate::name_of(module, id)), id)).collect(),
        })
    }

    pub fn is_hot(&self, count: u64) -> bool {
        count >= self.hot
    }

    pub fn is_cold(&self, count: u64) -> bool {
        count < self.warm
    }

    /// The module's function that a value profile of callees means.
    pub fn function(&self, digest: u64) -> Option<GlobalId> {
        self.functions.get(&digest).copied()
    }
}

/// Records the summary as a module flag, in the place of any earlier one.
pub fn set_summary(module: &mut Module, summary: &Summary) {
    let field = |name: &str, value: Md| module.md_tuple([module.md_text(name), value]);
    let rows = summary.cutoffs.iter().map(|&[share, count, counters]| {
        module.md_tuple([
            module.md_number(Type::I32, share),
            module.md_number(Type::I64, count),
            module.md_number(Type::I32, counters),
        ])
    });
    let names = ["TotalCount", "MaxCount", "MaxInternalCount", "MaxFunctionCount", "NumCounts", "NumFunctions"];
    let totals = names.into_iter().zip([5, 3, 4, 2, 1, 0]);
    let fields = [field("ProfileFormat", module.md_text("InstrProf"))]
        .into_iter()
        .chain(totals.map(|(name, index)| field(name, module.md_number(Type::I64, summary.totals[index]))))
        .chain([field("DetailedSummary", module.md_tuple(rows))]);
    const MUST_AGREE: u64 = 1;
    module.set_module_flag(MUST_AGREE, FLAG, module.md_tuple(fields));
}
