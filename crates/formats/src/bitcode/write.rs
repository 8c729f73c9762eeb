//! Writes a module as bitcode.
//!
//! Types and attributes get their numbers when they are first written, so their tables are made last and then put in
//! front. All metadata is the module's, except what wraps a function's own values.

mod body;
mod constants;
mod metadata;
mod tables;

use super::MAGIC;
use super::bit_writer::BitWriter;
use super::codes::{block, identification, module as code};
use super::encodings::LINKAGES;
use crate::output::{Bodies, Callees, Numbering};
use terrace_ir::*;
use terrace_support::{HashMap, IdVec, Result};

/// The whole module. It fails only if a body that had not been read yet is invalid.
pub fn write_bitcode(module: &Module) -> Result<Vec<u8>> {
    let mut callees = Callees::default();
    const BYTES_PER_INSTRUCTION: usize = 24;
    let (mut size, mut roots) = (0, metadata::Roots::default());
    let bodies = Bodies::take(module, &mut callees, |function| {
        size += function.inst_capacity();
        roots.add_function(module, function);
    })?;
    let writer = Writer {
        module,
        bodies: &bodies,
        callees,
        out: BitWriter::inside_block(BYTES_PER_INSTRUCTION * size),
        record: Vec::new(),
        strings: Vec::new(),
        types: Numbering::default(),
        attr_lists: Numbering::default(),
        values: Numbering::default(),
        nodes: IdVec::new(),
        node_count: 0,
        bundle_tags: std::mem::take(&mut roots.bundle_tags),
        block_numbers: HashMap::default(),
    };
    Ok(writer.file(roots))
}

struct Writer<'a> {
    module: &'a Module,
    bodies: &'a Bodies<'a>,
    callees: Callees,
    out: BitWriter,
    /// The operands of the record being made.
    record: Vec<u64>,
    /// The string table.
    strings: Vec<u8>,
    types: Numbering<Type>,
    attr_lists: Numbering<AttrListId>,
    /// Globals and the module's constants; while a body is written, its arguments and constants too.
    values: Numbering<Value>,
    /// Each node's number plus 1.
    nodes: IdVec<Md, u32>,
    node_count: u32,
    bundle_tags: Numbering<Str>,
    /// Of the functions whose blocks' addresses have been written.
    block_numbers: HashMap<GlobalId, IdVec<Block, u32>>,
}

fn encode_align(align: Option<Align>) -> u64 {
    align.map_or(0, |align| u64::from(align.0) + 1)
}

/// Bitcode has the two built-in scopes the other way round.
fn encode_scope(scope: u8) -> u64 {
    (scope ^ u8::from(scope < 2)).into()
}

impl Writer<'_> {
    #[inline]
    fn push(&mut self, field: impl Into<u64>) {
        self.record.push(field.into());
    }

    #[inline]
    fn end_record(&mut self, code: u32) {
        self.out.record(code, &self.record);
        self.record.clear();
    }

    fn in_block(&mut self, id: u32, contents: impl FnOnce(&mut Self)) {
        self.out.enter_block(id);
        contents(self);
        self.out.end_block();
    }

    fn file(mut self, roots: metadata::Roots) -> Vec<u8> {
        self.contents(roots);
        let contents = std::mem::replace(&mut self.out, BitWriter::inside_block(0));
        self.attribute_tables();
        let attributes = std::mem::take(&mut self.out);

        MAGIC.iter().for_each(|&byte| self.out.fixed(byte.into(), 8));
        self.in_block(block::IDENTIFICATION, |writer| {
            writer.out.text_record(
                identification::PRODUCER,
                &[],
                concat!("Terrace ", env!("CARGO_PKG_VERSION")).as_bytes(),
            );
            writer.out.record(identification::EPOCH, &[0]);
        });
        self.in_block(block::MODULE, |writer| {
            writer.out.record(code::VERSION, &[2]);
            writer.in_block(block::TYPES, Self::type_table);
            writer.out.append(attributes);
            writer.out.append(contents);
        });
        self.in_block(block::STRING_TABLE, |writer| writer.out.blob_record(1, &[], &writer.strings));
        self.out.finish()
    }

    /// All of the module's block that follows the types and attributes.
    fn contents(&mut self, roots: metadata::Roots) {
        let (module, globals) = (self.module, self.module.globals());
        globals.iter().for_each(|&id| _ = self.values.number(id.into()));
        for &id in &globals {
            module.global(id).operands().into_iter().flatten().for_each(|value| self.add_constant(value));
        }
        // Here, a block's address needs no list of the functions that use it.
        for function in self.bodies.iter() {
            for &(tag, _) in &function.addressed_blocks {
                self.add_constant(
                    module.pool(module.type_of(function.id.into()), ConstantKind::BlockAddress(function.id, tag)),
                );
            }
        }
        let nodes = self.number_metadata(roots, &globals);

        let implied_layout = crate::targets::graphics_layout(&String::from_utf8_lossy(module.str(module.triple)))
            .filter(|_| module.layout_text == Str::EMPTY);
        let properties = [
            (code::TRIPLE, module.str(module.triple)),
            (code::DATA_LAYOUT, implied_layout.as_ref().map_or(module.str(module.layout_text), String::as_bytes)),
            (code::ASSEMBLY, &module.inline_asm),
            (code::SOURCE_FILE_NAME, module.str(module.source_filename)),
        ];
        for (code, text) in properties.into_iter().filter(|property| !property.1.is_empty()) {
            self.out.text_record(code, &[], text);
        }
        let mut names = SharedNames::default();
        globals.iter().for_each(|&id| self.global(module.global(id), &mut names));
        self.constants(globals.len());
        self.metadata(&nodes, &globals);
        self.name_block(block::BUNDLE_TAGS, &self.bundle_tags.members.clone());
        let scopes = (0..=u8::MAX).map_while(|scope| module.sync_scopes.get(encode_scope(scope) as usize).copied());
        self.name_block(block::SYNC_SCOPES, &scopes.collect::<Vec<_>>());
        self.bodies.iter().for_each(|function| self.in_block(block::FUNCTION, |writer| writer.body(function)));
    }

    fn name_block(&mut self, id: u32, names: &[Str]) {
        self.in_block(id, |writer| {
            names.iter().for_each(|&name| writer.out.text_record(1, &[], writer.module.str(name)))
        });
    }

    /// Adds to the string table, and gives the offset and the size.
    fn string(&mut self, text: Option<Str>) -> [u64; 2] {
        let (offset, text) = (self.strings.len(), self.module.str(text.unwrap_or(Str::EMPTY)));
        self.strings.extend_from_slice(text);
        [offset as u64, text.len() as u64]
    }

    /// The number, from 1, of a name that has a record of its own before its first use.
    fn shared_name(&mut self, code: u32, name: Option<Str>, names: &mut Numbering<Str>) -> u64 {
        let Some(name) = name else { return 0 };
        if !names.contains(name) {
            self.out.text_record(code, &[], self.module.str(name));
        }
        u64::from(names.number(name)) + 1
    }

    fn comdat(&mut self, id: Option<ComdatId>, comdats: &mut Numbering<ComdatId>) -> u64 {
        let Some(id) = id else { return 0 };
        if !comdats.contains(id) {
            let Comdat { name, selection } = self.module.comdats[id];
            let [offset, size] = self.string(Some(name));
            self.out.record(code::COMDAT, &[offset, size, selection as u64 + 1]);
        }
        u64::from(comdats.number(id)) + 1
    }

    fn global(&mut self, global: &Global, names: &mut SharedNames) {
        let section = self.shared_name(code::SECTION_NAME, global.section, &mut names.sections);
        let comdat = self.comdat(global.comdat, &mut names.comdats);
        let (name, partition) = (self.string(Some(global.name)), self.string(global.partition));
        let operands =
            global.operands().map(|value| value.map_or(0, |value| u64::from(self.constant_number(value)) + 1));
        let linkage = LINKAGES.iter().find(|entry| entry.0 == global.linkage).map_or(0, |entry| entry.1);
        let (visibility, dll, unnamed) =
            (global.visibility as u64, global.dll_storage as u64, global.unnamed_addr as u64);
        let (attrs, align, space) =
            (self.attr_list(global.attrs), encode_align(global.align), u64::from(global.address_space));
        let (tls, local) = (global.thread_local.map_or(0, |model| model as u64 + 1), u64::from(global.dso_local));
        self.record.extend(name);
        self.push_type(global.value_type);
        let code = match &global.kind {
            GlobalKind::Variable(variable) => {
                const EXPLICIT_TYPE: u64 = 2;
                let markers = u64::from(variable.constant) | EXPLICIT_TYPE | space << 2;
                self.record.extend([markers, operands[0], linkage, align, section, visibility, tls, unnamed]);
                self.record.extend([variable.externally_initialized.into(), dll, comdat, attrs, local]);
                self.record.extend(partition);
                self.record
                    .extend([variable.sanitizer_marks.into(), variable.code_model.map_or(0, |model| model as u64 + 1)]);
                return self.end_record(code::VARIABLE);
            }
            GlobalKind::Function(info) => {
                let (gc, [personality, prefix, prologue]) =
                    (self.shared_name(code::GC_NAME, info.gc, &mut names.collectors), operands);
                self.record.extend([info.call_conv.0.into(), (!info.defined).into(), linkage, attrs, align, section]);
                self.record.extend([visibility, gc, unnamed, prologue, dll, comdat, prefix, personality, local, space]);
                code::FUNCTION
            }
            GlobalKind::Alias(_) => {
                self.record.extend([space, operands[0] - 1, linkage, visibility, dll, tls, unnamed, local]);
                code::ALIAS
            }
            GlobalKind::IFunc(_) => {
                self.record.extend([space, operands[0] - 1, linkage, visibility, local]);
                code::IFUNC
            }
        };
        self.record.extend(partition);
        self.end_record(code);
    }
}

#[derive(Default)]
struct SharedNames {
    sections: Numbering<Str>,
    collectors: Numbering<Str>,
    comdats: Numbering<ComdatId>,
}
