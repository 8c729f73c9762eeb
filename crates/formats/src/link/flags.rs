//! Merges `!llvm.module.flags`, each by the behavior that it names.

use terrace_ir::*;
use terrace_support::{Diagnostic, HashMap, HashSet, Result};

pub(super) const NAME: &[u8] = b"llvm.module.flags";

const WARNING: u64 = 2;
const REQUIRE: u64 = 3;
const OVERRIDE: u64 = 4;
const APPEND: u64 = 5;
const APPEND_UNIQUE: u64 = 6;
const MAX: u64 = 7;
const MIN: u64 = 8;

struct Flag {
    /// The behavior, the key and the value.
    parts: [Md; 3],
    modules_with_it: usize,
}

#[derive(Default)]
pub(super) struct Flags {
    flags: Vec<Flag>,
    places: HashMap<Md, usize>,
    modules: usize,
}

fn number(module: &Module, node: Md) -> u64 {
    module.md_constant(node).and_then(|value| module.as_u64(value)).unwrap_or(0)
}

fn conflict(module: &Module, key: Md, what: &str) -> Diagnostic {
    let key = module.md_string(key).unwrap_or_default().escape_ascii();
    Diagnostic::invalid(format!("the module flag \"{key}\" {what}"))
}

impl Flags {
    /// `nodes` are one input's flags, already copied into `module`.
    pub fn merge(&mut self, module: &Module, nodes: &[Md]) -> Result<()> {
        self.modules += 1;
        for &node in nodes {
            let &[behavior, key, value] = module.md_operands(node) else { continue };
            // Requirements may share a key, so they are told apart by all of their contents.
            let identity = if number(module, behavior) == REQUIRE { node } else { key };
            let place = *self.places.entry(identity).or_insert(self.flags.len());
            let Some(flag) = self.flags.get_mut(place) else {
                self.flags.push(Flag { parts: [behavior, key, value], modules_with_it: 1 });
                continue;
            };
            flag.modules_with_it += 1;
            flag.parts = combine(module, flag.parts, [behavior, key, value])
                .ok_or_else(|| conflict(module, key, "disagrees with that of an earlier module"))?;
        }
        Ok(())
    }

    pub fn finish(self, module: &mut Module) -> Result<()> {
        let mut nodes = Vec::new();
        for &Flag { parts: [behavior, key, mut value], modules_with_it } in &self.flags {
            if let (REQUIRE, &[other, required]) = (number(module, behavior), module.md_operands(value))
                && self.places.get(&other).is_none_or(|&place| self.flags[place].parts[2] != required)
            {
                return Err(conflict(module, other, "does not have the value that one module requires"));
            }
            // A module without the flag counts as having 0.
            if let (MIN, Some(least)) = (number(module, behavior), module.md_constant(value))
                && modules_with_it < self.modules
            {
                value = module.unique_metadata(Metadata::Constant(module.zero(module.type_of(least))));
            }
            nodes.push(module.md_tuple([behavior, key, value]));
        }
        if !nodes.is_empty() {
            module.named_metadata.push((module.intern(NAME), nodes));
        }
        Ok(())
    }
}

fn combine(module: &Module, old: [Md; 3], new: [Md; 3]) -> Option<[Md; 3]> {
    let behaviors = (number(module, old[0]), number(module, new[0]));
    let values = [old[2], new[2]];
    let value = match behaviors {
        (OVERRIDE, other) if other != OVERRIDE => return Some(old),
        (other, OVERRIDE) if other != OVERRIDE => return Some(new),
        (MAX, MAX | WARNING) | (WARNING, MAX) => values.into_iter().max_by_key(|&value| number(module, value))?,
        (MIN, MIN | WARNING) | (WARNING, MIN) => values.into_iter().min_by_key(|&value| number(module, value))?,
        (APPEND, APPEND) | (APPEND_UNIQUE, APPEND_UNIQUE) => {
            let (mut all, mut seen) = (values.map(|list| module.md_operands(list)).concat(), HashSet::default());
            all.retain(|&node| behaviors.0 == APPEND || seen.insert(node));
            module.md_tuple(all)
        }
        (WARNING, WARNING) => old[2],
        _ => return (old == new).then_some(old),
    };
    Some([if behaviors.0 == WARNING { new[0] } else { old[0] }, old[1], value])
}
