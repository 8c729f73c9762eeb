//! Everything in an output file but the instructions: symbols, sections, data, and exception and debug tables.
//!
//! Functions are emitted on any thread, each between [`ModuleEmitter::open_function`] and
//! [`FunctionEmitter::close`]. [`ModuleEmitter::finish`] adds the rest and writes the file.

mod address;
mod data;
mod exceptions;
mod function;
mod globals;
mod pc_sections;
mod sections;
mod symbols;

pub use address::Addresses;
pub use data::Image;
pub use exceptions::{ExceptionTable, Pad, PadAction};
pub use function::{FunctionEmitter, FunctionPiece};
pub use globals::{Structor, structors};

use crate::debug::Units;
use std::sync::OnceLock;
use terrace_ir::{Attr, AttrPlace, GlobalId, Module};
use terrace_mc::{Context, Piece, Section, Stream, Symbol};
use terrace_support::{HashSet, Result};

#[derive(Clone, Copy, Debug, Default)]
pub struct SectionOptions {
    /// Gives each function its own section, which the linker can drop.
    pub function_sections: bool,
    pub data_sections: bool,
}

#[derive(Clone, Copy)]
pub struct ModuleEmitter<'a> {
    module: &'a Module,
    context: &'a Context,
    facts: &'a ModuleFacts,
}

/// What is worked out once for a module. It does not borrow the module, which may be optimized in the meantime.
pub struct ModuleFacts {
    options: SectionOptions,
    /// By global. Those that are added later are looked up by name.
    references: Box<[OnceLock<Symbol>]>,
    retained: HashSet<GlobalId>,
    may_be_in_shared_library: bool,
    avoids_plt: bool,
    /// `None` if there is to be no debug information.
    units: Option<Units>,
}

/// The members of `@llvm.used`, which the linker must keep.
pub fn retained_globals(module: &Module) -> HashSet<GlobalId> {
    let used = module.find_global(b"llvm.used").and_then(|list| module.global(list).as_variable()?.initializer);
    used.into_iter().flat_map(|list| module.constant_operands(list)).filter_map(|member| member.as_global()).collect()
}

impl ModuleFacts {
    pub fn new(module: &Module, options: SectionOptions) -> Self {
        Self {
            options,
            references: (0..module.global_count()).map(|_| OnceLock::new()).collect(),
            retained: retained_globals(module),
            may_be_in_shared_library: module.module_flag("PIE Level").is_none(),
            avoids_plt: module.numeric_flag("RtLibUseGOT").is_some_and(|flag| flag != 0),
            units: Units::of(module),
        }
    }
}

impl<'a> ModuleEmitter<'a> {
    pub fn new(module: &'a Module, context: &'a Context, facts: &'a ModuleFacts) -> Self {
        Self { module, context, facts }
    }

    pub fn may_be_in_shared_library(&self) -> bool {
        self.facts.may_be_in_shared_library
    }

    /// Whether a call takes the function's address from the global offset table, as with `-fno-plt`.
    pub fn is_bound_early(&self, callee: GlobalId) -> bool {
        let attrs = self.module.attrs(self.module.global(callee).attrs, AttrPlace::Function);
        !crate::native::is_near(self.module, callee) && (self.facts.avoids_plt || attrs.has(Attr::NonLazyBind))
    }

    pub fn module(&self) -> &'a Module {
        self.module
    }

    pub(crate) fn units(&self) -> Option<&'a Units> {
        self.facts.units.as_ref()
    }

    pub fn context(&self) -> &'a Context {
        self.context
    }

    /// Writes the file: `module_assembly`, the functions in the order given, then all else that `globals` lists.
    /// That list is in module order, and includes the declarations and the `@llvm.*` variables.
    pub fn finish(
        &self,
        module_assembly: impl IntoIterator<Item = Piece>,
        functions: Vec<FunctionPiece>,
        globals: &[GlobalId],
    ) -> Result<Vec<u8>> {
        let mut head = self.context.stream();
        let source = self.module.str(self.module.source_filename);
        if let Some(name) = source.rsplit(|&byte| byte == b'/').next().filter(|name| !name.is_empty()) {
            head.source_file_name(name);
        }
        let mut tail = self.context.stream();
        for &global in globals {
            self.emit_global(&mut tail, global)
                .map_err(|error| error.context(format!("in {}", self.describe(global))))?;
        }
        self.emit_pointer_slots(&mut tail, functions.iter().flat_map(|function| &function.slots));
        self.emit_notes(&mut tail);
        let described: Vec<_> = functions.iter().filter_map(|function| function.debug.as_ref()).collect();
        let unit_start = self.emit_unit(&mut tail, &described, globals)?;
        let functions = functions.into_iter().map(|function| function.piece);
        let pieces = [head.finish()?]
            .into_iter()
            .chain(module_assembly)
            .chain(unit_start)
            .chain(functions)
            .chain([tail.finish()?]);
        Ok(self.context.write(pieces)?)
    }

    fn describe(&self, global: GlobalId) -> String {
        format!("`@{}`", String::from_utf8_lossy(self.module.global_name(global)))
    }

    fn emit_notes(&self, stream: &mut Stream) {
        let module = self.module;
        stream.ident(concat!("Terrace ", env!("CARGO_PKG_VERSION")).as_bytes());
        let idents = module.named_metadata.iter().filter(|(name, _)| module.str(*name) == b"llvm.ident");
        for &node in idents.flat_map(|(_, nodes)| nodes) {
            if let Some(text) = module.md_operands(node).first().and_then(|&text| module.md_string(text)) {
                stream.ident(text);
            }
        }
        for &node in module.named_nodes("llvm.commandline") {
            if let Some(line) = module.md_operands(node).first().and_then(|&line| module.md_string(line)) {
                stream.switch_section(self.context.section(Section::named(b".GCC.command.line").strings(1)));
                stream.bytes(&[b"\0", line, b"\0"].concat());
            }
        }
        // Without this section, linkers make the stack executable.
        stream.switch_section(self.context.section(Section::named(b".note.GNU-stack")));
    }
}
