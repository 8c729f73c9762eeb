//! Writes `.debug_info` in DWARF 4: one compile unit, with its functions and the calls inlined into them.
//!
//! Each function writes its own entries into its piece. The unit's header comes before all functions, and
//! the entries that inlined calls refer to come after them.

use super::locations::{Instance, Locations};
use super::{FunctionPiece, ModuleEmitter};
use gimli::constants::*;
use terrace_ir::{GlobalId, Md, Module};
use terrace_mc::{FileId, Label, Piece, Section, Stream, Symbol, Value};
use terrace_support::{HashSet, Result};

/// The kinds of entry. Each is written with the attributes of its row of [`ABBREVIATIONS`].
#[derive(Clone, Copy)]
enum Entry {
    EndOfChildren,
    Unit,
    Function,
    InlinedFunction,
    InlinedCall,
    ScatteredInlinedCall,
}

type Attributes = &'static [(DwAt, DwForm)];

const NAMES: Attributes = &[
    (DW_AT_name, DW_FORM_string),
    (DW_AT_linkage_name, DW_FORM_string),
    (DW_AT_decl_file, DW_FORM_data4),
    (DW_AT_decl_line, DW_FORM_udata),
];
const CALL: Attributes = &[
    (DW_AT_abstract_origin, DW_FORM_ref4),
    (DW_AT_call_file, DW_FORM_data4),
    (DW_AT_call_line, DW_FORM_udata),
    (DW_AT_call_column, DW_FORM_udata),
];
const UNIT: Attributes = &[
    (DW_AT_producer, DW_FORM_string),
    (DW_AT_name, DW_FORM_string),
    (DW_AT_comp_dir, DW_FORM_string),
    (DW_AT_language, DW_FORM_data2),
    (DW_AT_stmt_list, DW_FORM_sec_offset),
    (DW_AT_low_pc, DW_FORM_addr),
];
const ONE_RANGE: Attributes = &[(DW_AT_low_pc, DW_FORM_addr), (DW_AT_high_pc, DW_FORM_data4)];
const RANGES: Attributes = &[(DW_AT_ranges, DW_FORM_sec_offset)];

const ABBREVIATIONS: [(Entry, DwTag, DwChildren, &[Attributes]); 5] = [
    (Entry::Unit, DW_TAG_compile_unit, DW_CHILDREN_yes, &[UNIT, RANGES]),
    (Entry::Function, DW_TAG_subprogram, DW_CHILDREN_yes, &[NAMES, ONE_RANGE, &[(DW_AT_external, DW_FORM_flag)]]),
    (Entry::InlinedFunction, DW_TAG_subprogram, DW_CHILDREN_no, &[NAMES, &[(DW_AT_inline, DW_FORM_data1)]]),
    (Entry::InlinedCall, DW_TAG_inlined_subroutine, DW_CHILDREN_yes, &[CALL, ONE_RANGE]),
    (Entry::ScatteredInlinedCall, DW_TAG_inlined_subroutine, DW_CHILDREN_yes, &[CALL, RANGES]),
];

/// What the unit needs to know of a function that has written its entries.
pub(super) struct Described {
    range: [Symbol; 2],
    /// The subprograms that were inlined into it, each with the symbol of its entry.
    inlined: Vec<(Symbol, Md)>,
}

/// The first compile unit that asks for debug information.
pub(super) fn compile_unit(module: &Module) -> Option<Md> {
    let (_, units) = module.named_metadata.iter().find(|(name, _)| module.str(*name) == b"llvm.dbg.cu")?;
    units.iter().copied().find(|&unit| module.debug_number(unit, "emissionKind") != 0)
}

fn entry(stream: &mut Stream, entry: Entry) {
    stream.integer(entry as u64, 1);
}

fn string(stream: &mut Stream, text: &[u8]) {
    stream.bytes(text.split(|&byte| byte == 0).next().unwrap_or_default());
    stream.integer(0, 1);
}

fn number(stream: &mut Stream, number: impl Into<u64>) {
    stream.uleb128(Value::constant(number.into() as i64));
}

fn one_range(stream: &mut Stream, start: Label, end: Label) {
    stream.value(Value::of(start), 8);
    stream.value(Value::difference(end, start), 4);
}

impl ModuleEmitter<'_> {
    /// The file that a scope is in.
    pub(super) fn file_of(&self, scope: Md) -> FileId {
        let module = self.module;
        let file = module.debug_reference(scope, "file");
        let (directory, name) = (module.debug_text(file, "directory"), module.debug_text(file, "filename"));
        let unit_file = module.debug_reference(self.facts.unit.unwrap_or(Md::NONE), "file");
        if name.starts_with(b"/") || directory.is_empty() || directory == module.debug_text(unit_file, "directory") {
            self.context.file(name)
        } else {
            self.context.file([directory, b"/", name].concat())
        }
    }

    fn switch_to(&self, stream: &mut Stream, section: &str) {
        stream.switch_section(self.context.section(Section::named(section.as_bytes())));
    }

    fn unit_start(&self) -> Symbol {
        self.context.symbol(".Ldebug.unit")
    }

    fn names(&self, stream: &mut Stream, subprogram: Md) {
        let [name, linkage_name] = ["name", "linkageName"].map(|field| self.module.debug_text(subprogram, field));
        string(stream, if name.is_empty() { linkage_name } else { name });
        string(stream, if linkage_name.is_empty() { name } else { linkage_name });
        stream.file_number(self.file_of(subprogram));
        number(stream, self.module.debug_number(subprogram, "line"));
    }

    /// The symbol is made from what the entry says, since the ids of metadata depend on timing.
    fn inlined_function_symbol(&self, subprogram: Md) -> Symbol {
        let [name, linkage_name] = ["name", "linkageName"].map(|field| self.module.debug_text(subprogram, field));
        let file = self.module.debug_text(self.module.debug_reference(subprogram, "file"), "filename");
        let line = self.module.debug_number(subprogram, "line");
        let name = if linkage_name.is_empty() { name } else { linkage_name };
        self.context.symbol(format!(".Ldebug.{}.{}.{line}", name.escape_ascii(), file.escape_ascii()))
    }

    /// Writes the list in `.debug_ranges`, and its offset here.
    fn range_list(&self, stream: &mut Stream, bounds: impl Iterator<Item = Value>) {
        self.switch_to(stream, ".debug_ranges");
        let list = stream.here();
        bounds.for_each(|bound| stream.value(bound, 8));
        stream.zeros(16);
        self.switch_to(stream, ".debug_info");
        stream.value(Value::of(list), 4);
    }

    pub(super) fn describe_function(
        &self,
        stream: &mut Stream,
        id: GlobalId,
        mut locations: Locations,
        start: Label,
        end: Label,
    ) -> Described {
        locations.enter(0, end);
        let range = [(".start", start), (".end", end)].map(|(suffix, label)| {
            let symbol = self.derived_symbol(".Ldebug.", id, suffix);
            stream.alias(symbol, Value::of(label));
            symbol
        });
        self.switch_to(stream, ".debug_info");
        entry(stream, Entry::Function);
        self.names(stream, locations.instances[0].subprogram);
        one_range(stream, start, end);
        stream.integer((!self.module.global(id).linkage.is_local()).into(), 1);
        let mut inlined = Vec::new();
        let mut open = vec![locations.instances[0].children.iter()];
        while let Some(siblings) = open.last_mut() {
            if let Some(instance) = siblings.next().map(|&index| &locations.instances[index]) {
                inlined.push((self.describe_inlined_call(stream, instance), instance.subprogram));
                open.push(instance.children.iter());
            } else {
                entry(stream, Entry::EndOfChildren);
                open.pop();
            }
        }
        Described { range, inlined }
    }

    fn describe_inlined_call(&self, stream: &mut Stream, instance: &Instance) -> Symbol {
        let (file, call) = instance.call.expect("only the function itself has no call");
        let origin = self.inlined_function_symbol(instance.subprogram);
        entry(stream, if instance.ranges.len() == 1 { Entry::InlinedCall } else { Entry::ScatteredInlinedCall });
        stream.value(Value::difference(origin, self.unit_start()), 4);
        stream.file_number(file);
        number(stream, call.line);
        number(stream, call.column);
        match instance.ranges[..] {
            [(start, end)] => one_range(stream, start, end),
            _ => self.range_list(stream, instance.ranges.iter().flat_map(|&(start, end)| [start, end]).map(Value::of)),
        }
        origin
    }

    /// Writes the end of the unit into `tail`, and gives the piece with its start.
    pub(super) fn emit_unit(&self, tail: &mut Stream, functions: &[FunctionPiece]) -> Result<Option<Piece>> {
        const VERSION: u64 = 4;
        const ADDRESS_SIZE: u64 = 8;
        let described = || functions.iter().filter_map(|function| function.debug.as_ref());
        let Some(unit) = self.facts.unit.filter(|_| described().next().is_some()) else { return Ok(None) };
        let (module, unit_end) = (self.module, self.context.symbol(".Ldebug.unit.end"));

        let mut head = self.context.stream();
        let abbreviations = self.emit_abbreviations(&mut head);
        self.switch_to(&mut head, ".debug_line");
        let line_table = head.here();
        self.switch_to(&mut head, ".debug_info");
        head.define(self.unit_start());
        head.value(Value::difference(unit_end, self.unit_start()).offset(-4), 4);
        head.integer(VERSION, 2);
        head.value(Value::of(abbreviations), 4);
        head.integer(ADDRESS_SIZE, 1);
        entry(&mut head, Entry::Unit);
        let file = module.debug_reference(unit, "file");
        for (node, field) in [(unit, "producer"), (file, "filename"), (file, "directory")] {
            string(&mut head, module.debug_text(node, field));
        }
        head.integer(module.debug_number(unit, "language"), 2);
        head.value(Value::of(line_table), 4);
        head.integer(0, 8);
        self.range_list(&mut head, described().flat_map(|function| function.range).map(Value::of));

        self.switch_to(tail, ".debug_info");
        let mut written = HashSet::default();
        for &(symbol, subprogram) in described().flat_map(|function| &function.inlined) {
            if written.insert(symbol) {
                tail.define(symbol);
                entry(tail, Entry::InlinedFunction);
                self.names(tail, subprogram);
                tail.integer(DW_INL_inlined.0.into(), 1);
            }
        }
        entry(tail, Entry::EndOfChildren);
        tail.define(unit_end);
        Ok(Some(head.finish()?))
    }

    fn emit_abbreviations(&self, stream: &mut Stream) -> Label {
        self.switch_to(stream, ".debug_abbrev");
        let start = stream.here();
        for (code, tag, children, attributes) in ABBREVIATIONS {
            entry(stream, code);
            number(stream, tag.0);
            number(stream, children.0);
            for (attribute, form) in attributes.iter().copied().flatten() {
                number(stream, attribute.0);
                number(stream, form.0);
            }
            stream.zeros(2);
        }
        stream.zeros(1);
        start
    }
}
