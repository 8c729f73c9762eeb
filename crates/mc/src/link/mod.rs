//! Joins pieces into sections, and resolves what it can. The rest becomes relocations.

mod elf;
mod line_table;
mod resolve;
mod unwind;

use crate::binary::{BinaryPiece, Place, Property};
use crate::stream::{Late, constant_pool};
use crate::{
    Attribute, Context, Error, Expr, Field, Result, Section, SectionFlags, SectionId, SectionKind, Symbol, Value,
};
use line_table::LineTable;
use terrace_support::{HashMap, IdVec, id};
use unwind::UnwindTable;

id!(OutputId, "output");

pub(crate) fn write_object(context: &Context, pieces: impl Iterator<Item = BinaryPiece>) -> Result<Vec<u8>> {
    let mut image = Image::new(context);
    let mut tables = Tables::default();
    let mut constants = Vec::new();
    for mut piece in pieces {
        constants.append(&mut piece.constants);
        image.add_piece(piece, &mut tables)?;
    }
    if let Some(pool) = constant_pool(context, constants)?.into_binary() {
        image.add_piece(pool, &mut tables)?;
    }
    tables.unwind.add_to(&mut image)?;
    tables.lines.add_to(&mut image)?;
    image.resolve()?;
    elf::write(&image)
}

#[derive(Default)]
struct Tables {
    unwind: UnwindTable,
    lines: LineTable,
}

/// What the whole file refers to.
#[derive(Clone, Copy)]
enum Address {
    Symbol(Symbol),
    At(OutputId, u64),
    Expr(u32),
}

struct Fixup {
    section: OutputId,
    offset: u64,
    field: Field,
    value: Value<Address>,
}

#[derive(Clone, Copy)]
enum RelocationBase {
    Symbol(Symbol),
    Section(OutputId),
    /// An index into the image's unnamed symbols.
    Unnamed(u32),
    None,
}

struct Relocation {
    offset: u64,
    kind: u32,
    base: RelocationBase,
    addend: i64,
}

struct OutputSection<'a> {
    description: &'a Section,
    kind: SectionKind,
    flags: SectionFlags,
    alignment: u64,
    size: u64,
    bytes: Vec<u8>,
    relocations: Vec<Relocation>,
    needs_symbol: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Definition {
    #[default]
    Undefined,
    At(OutputId, u64),
    Absolute(i64),
    Common {
        alignment: u64,
    },
    /// An index into the image's expressions. After resolving, only aliases of undefined symbols have one.
    Expr(u32),
}

#[derive(Clone, Copy, Default)]
struct SymbolState {
    definition: Definition,
    binding: Option<Attribute>,
    visibility: Option<Attribute>,
    kind: Option<Attribute>,
    size: u64,
    /// It is in the image's `symbol_order`.
    listed: bool,
    /// A relocation or a declaration needs it in the table, even if it is private or undefined.
    needed: bool,
}

impl SymbolState {
    fn is_local(&self) -> bool {
        matches!(self.definition, Definition::At(..) | Definition::Absolute(_))
            && matches!(self.binding, None | Some(Attribute::Local))
    }

    fn declare(&mut self, attribute: Attribute) {
        use Attribute::*;
        match attribute {
            Global if self.binding == Some(Weak) => {}
            Local | Global | Weak => self.binding = Some(attribute),
            Hidden | Protected | Internal => self.visibility = Some(attribute),
            NoType | Function | Object | ThreadLocal | IndirectFunction => self.kind = Some(attribute),
        }
    }
}

/// Descriptions that agree in these parts name one section, whose other flags are the union of theirs.
type SectionKey<'a> = (&'a [u8], SectionFlags, u32, Option<Symbol>, Option<Symbol>, Option<u32>);

struct Image<'a> {
    context: &'a Context,
    sections: IdVec<OutputId, OutputSection<'a>>,
    output_of_id: IdVec<SectionId, OutputId>,
    output_of_key: HashMap<SectionKey<'a>, OutputId>,
    symbols: IdVec<Symbol, SymbolState>,
    /// Symbols in the order of their first mention.
    symbol_order: Vec<Symbol>,
    unnamed_symbols: Vec<(OutputId, u64)>,
    source_files: Vec<Symbol>,
    versions: Vec<(Symbol, Symbol)>,
    sizes: Vec<(Symbol, Value<Address>)>,
    exprs: Vec<Expr<Address>>,
    fixups: Vec<Fixup>,
}

impl<'a> Image<'a> {
    fn new(context: &'a Context) -> Self {
        Self {
            context,
            sections: IdVec::new(),
            output_of_id: IdVec::new(),
            output_of_key: HashMap::default(),
            symbols: IdVec::new(),
            symbol_order: Vec::new(),
            unnamed_symbols: Vec::new(),
            source_files: Vec::new(),
            versions: Vec::new(),
            sizes: Vec::new(),
            exprs: Vec::new(),
            fixups: Vec::new(),
        }
    }

    fn mention(&mut self, symbol: Symbol) -> &mut SymbolState {
        let state = self.symbols.entry(symbol);
        if !std::mem::replace(&mut state.listed, true) {
            self.symbol_order.push(symbol);
        }
        state
    }

    fn define(&mut self, symbol: Symbol, definition: Definition) -> Result<()> {
        let earlier = std::mem::replace(&mut self.mention(symbol).definition, definition);
        // `.set` may give a symbol a new value.
        if !matches!((earlier, definition), (Definition::Undefined, _) | (Definition::Expr(_), Definition::Expr(_))) {
            return Err(Error(format!("symbol `{}` is defined twice", self.context.display(symbol))));
        }
        Ok(())
    }

    fn output(&mut self, id: SectionId) -> OutputId {
        if let Some(output) = self.output_of_id.get_or_default(id).some() {
            return output;
        }
        let description = &self.context.sections[id];
        let Section { kind, flags, entry_size, group, linked_to, unique, .. } = *description;
        let distinctive = flags & (SectionFlags::MERGE | SectionFlags::STRINGS | SectionFlags::RETAIN);
        let key = (&*description.name, distinctive, entry_size, group, linked_to, unique);
        let output = *self.output_of_key.entry(key).or_insert_with(|| {
            let (bytes, relocations) = (Vec::new(), Vec::new());
            let section = OutputSection {
                description,
                kind,
                flags,
                alignment: 1,
                size: 0,
                bytes,
                relocations,
                needs_symbol: false,
            };
            self.sections.push(section)
        });
        let section = &mut self.sections[output];
        section.flags |= flags;
        if section.kind == SectionKind::Zeros {
            section.kind = kind;
        }
        if let Some(group) = group {
            self.mention(group);
        }
        *self.output_of_id.entry(id) = output;
        output
    }

    /// Adds `size` bytes, of which those past `bytes` are zeros, and tells where they went.
    fn append(&mut self, id: SectionId, alignment: u64, size: u64, bytes: &[u8]) -> Result<(OutputId, u64)> {
        let output = self.output(id);
        let section = &mut self.sections[output];
        let start = section.size.next_multiple_of(alignment);
        if start + size > if section.kind == SectionKind::Zeros { 1 << 62 } else { 1 << 34 } {
            return Err(Error(format!("section `{}` is too large", section.description.name.escape_ascii())));
        }
        if section.kind != SectionKind::Zeros {
            section.bytes.resize(section.size as usize, 0);
            if section.flags.contains(SectionFlags::EXECUTE) {
                (self.context.machine.write_nops)(&mut section.bytes, (start - section.size) as usize);
            }
            section.bytes.resize(start as usize, 0);
            section.bytes.extend_from_slice(bytes);
            section.bytes.resize((start + size) as usize, 0);
        }
        section.alignment = section.alignment.max(alignment);
        section.size = start + size;
        Ok((output, start))
    }

    fn add_piece(&mut self, piece: BinaryPiece, tables: &mut Tables) -> Result<()> {
        let mut starts = terrace_support::SmallVec::<[(OutputId, u64); 4]>::new();
        for chunk in &piece.chunks {
            starts.push(self.append(chunk.section, chunk.alignment, chunk.size, &chunk.bytes)?);
        }
        let first_expr = self.exprs.len() as u32;
        let locate = |chunk: u32, offset: u64| (starts[chunk as usize].0, starts[chunk as usize].1 + offset);
        let address = |place| {
            Ok(match place {
                Place::Symbol(symbol) => Address::Symbol(symbol),
                Place::At { chunk, offset } => Address::At(locate(chunk, offset).0, locate(chunk, offset).1),
                Place::Expr(index) => Address::Expr(first_expr + index),
            })
        };
        for expr in &piece.exprs {
            self.exprs.push(expr.try_map(address)?);
        }
        for (symbol, chunk, offset) in piece.definitions {
            let (section, offset) = locate(chunk, offset);
            self.define(symbol, Definition::At(section, offset))?;
        }
        for (symbol, property) in piece.properties {
            match property {
                Property::Attribute(attribute) => {
                    let state = self.mention(symbol);
                    state.declare(attribute);
                    state.needed |= attribute == Attribute::Global;
                }
                Property::AttributeIfUsed(attribute) => self.symbols.entry(symbol).declare(attribute),
                Property::Size(size) => self.sizes.push((symbol, size.try_map(address)?)),
                Property::Alias(value) => {
                    self.define(symbol, Definition::Expr(self.exprs.len() as u32))?;
                    self.exprs.push(Expr::Value(value.try_map(address)?));
                }
                Property::Common { size, alignment } => self.add_common(symbol, size, alignment)?,
                Property::Version(versioned) => self.versions.push((symbol, versioned)),
                Property::SourceFile => self.source_files.push(symbol),
            }
        }
        for fixup in piece.fixups {
            let (section, offset) = locate(fixup.chunk, fixup.offset);
            self.fixups.push(Fixup { section, offset, field: fixup.field, value: fixup.value.try_map(address)? });
        }
        for frame in piece.frames {
            let (section, start) = locate(frame.chunk, frame.range.start);
            let lsda = frame.lsda.map(address).transpose()?;
            tables.unwind.add(self.context.machine, &frame, Address::At(section, start), lsda)?;
        }
        for (late, chunk, offset) in piece.late {
            let (section, offset) = locate(chunk, offset);
            let number = match late {
                Late::File(file) => tables.lines.file(self.context, file).1,
                Late::Number(key) => self.context.late_number(key),
            };
            Field::data(4).store(self.field_bytes(section, offset)?, number.into())?;
        }
        for rows in piece.lines.chunk_by(|a, b| a.chunk == b.chunk) {
            let chunk = rows[0].chunk as usize;
            tables.lines.add(self.context, starts[chunk], piece.chunks[chunk].size, rows);
        }
        Ok(())
    }

    fn add_common(&mut self, symbol: Symbol, size: u64, alignment: u64) -> Result<()> {
        let state = self.mention(symbol);
        state.size = size;
        state.kind.get_or_insert(Attribute::Object);
        if state.binding != Some(Attribute::Local) {
            return self.define(symbol, Definition::Common { alignment });
        }
        let (section, offset) = self.append(self.context.section(Section::named(b".bss")), alignment, size, &[])?;
        self.define(symbol, Definition::At(section, offset))
    }

    /// Appends a table that the file itself generates, with fixups that count from its start.
    fn add_table(&mut self, name: &str, alignment: u64, bytes: &[u8], fixups: Vec<TableFixup>) -> Result<()> {
        let id = self.context.section(Section::named(name.as_bytes()));
        let (section, start) = self.append(id, alignment, bytes.len() as u64, bytes)?;
        self.fixups.extend(fixups.into_iter().map(|(offset, field, address)| {
            let value = Value { plus: Some(address), minus: None, modifier: crate::Modifier::None, addend: 0 };
            Fixup { section, offset: start + offset as u64, field, value }
        }));
        Ok(())
    }
}

type TableFixup = (usize, Field, Address);
