//! Debug information, in DWARF 4: one compile unit for the module.
//!
//! Each function writes the entries for its code into its own piece, on its own thread: its scopes, the calls inlined
//! into it, and its variables. Whatever they share, such as types and the names of functions, is written last, but
//! stands first in the unit. A function leaves a hole for each reference to that part.

mod expression;
mod function;
mod lines;
mod location_lists;
mod scopes;
mod shared;
mod tree;
mod types;
mod variables;

pub use expression::Spot;
pub(crate) use function::{Described, FunctionDebug};
pub use variables::{Anchor, ValuePlaces, Variables};

use crate::module::ModuleEmitter;
use terrace_ir::{DiKind, GlobalId, Md, MdKind, Module};
use terrace_mc::{FileId, Section, Stream, push_signed, push_unsigned};
use terrace_support::HashMap;

/// What is worked out once for a module that asks for debug information.
pub(crate) struct Units {
    /// The compile units, of which there are several if modules were linked. The first gives its name to all.
    all: Vec<Md>,
}

impl Units {
    pub fn of(module: &Module) -> Option<Self> {
        let units = module.named_nodes("llvm.dbg.cu").iter().copied();
        let all: Vec<_> = units.filter(|&unit| module.debug_number(unit, "emissionKind") != 0).collect();
        (!all.is_empty()).then_some(Self { all })
    }
}

/// The line table's files, by their nodes.
#[derive(Default)]
struct Files(HashMap<Md, FileId>);

impl Files {
    /// The file that a scope, type or variable is in.
    fn of(&mut self, emitter: &ModuleEmitter, node: Md) -> FileId {
        let (module, file) = (emitter.module(), emitter.module().debug_reference(node, "file"));
        *self.0.entry(file).or_insert_with(|| {
            let (directory, name) = (module.debug_text(file, "directory"), module.debug_text(file, "filename"));
            let unit_file = module.debug_reference(emitter.units().map_or(Md::NONE, |units| units.all[0]), "file");
            if name.starts_with(b"/") || directory.is_empty() || directory == module.debug_text(unit_file, "directory")
            {
                emitter.context().file(name)
            } else {
                emitter.context().file([directory, b"/", name].concat())
            }
        })
    }
}

fn kind_of(module: &Module, node: Md) -> Option<DiKind> {
    module.debug_node(node).map(|node| node.kind)
}

/// The `DIGlobalVariableExpression`s of a global.
fn descriptions(module: &Module, id: GlobalId) -> impl Iterator<Item = Md> {
    module.attachments(module.global(id).attachments).iter().filter(|entry| entry.0 == MdKind::DBG).map(|entry| entry.1)
}

fn section(stream: &Stream, name: &str) -> terrace_mc::SectionId {
    stream.context().section(Section::named(name.as_bytes()))
}

/// A string ends at its first zero byte.
fn without_zeros(text: &[u8]) -> &[u8] {
    text.split(|&byte| byte == 0).next().unwrap_or_default()
}
