//! Writes a relocatable object, as the tool conventions' `Linking.md` lays it out.
//!
//! Each field that the linker will change also gets the value that it has within this file, so the object is a valid module.

mod data;
mod symbols;

pub use data::NoAddresses;

use crate::calls::block_numbers;
use crate::code::{Code, FIELD_SIZE, Target};
use crate::lower::Lowering;
use crate::types::{Kind, Signatures};
use data::Segments;
use symbols::{Key, Symbols};
use terrace_ir::{ComdatSelection, Function, GlobalId, Module};
use terrace_support::{Diagnostic, HashMap, Result};
use wasm_encoder::*;

pub struct Body {
    /// The declarations of the locals, which come first.
    locals: Vec<u8>,
    code: Code,
    /// By the tag of a `blockaddress`.
    block_numbers: HashMap<u32, i32>,
}

impl Body {
    pub fn new(function: &Function, kinds: &[Kind], code: Code) -> Self {
        let locals =
            wasm_encoder::Function::new_with_locals_types(kinds.iter().map(|&kind| kind.into())).into_raw_body();
        Self { locals, code, block_numbers: block_numbers(function).map(|(tag, _, number)| (tag, number)).collect() }
    }
}

type Bodies = HashMap<GlobalId, Body>;

/// Any number but 0 will do for a block that is gone.
fn number_of_block(bodies: &Bodies, function: GlobalId, tag: u32) -> i32 {
    bodies.get(&function).and_then(|body| body.block_numbers.get(&tag).copied()).unwrap_or(-1)
}

#[derive(Clone, Copy, PartialEq)]
enum RelocationType {
    FunctionIndex = 0,
    TableIndexConstant = 1,
    TableIndexWord = 2,
    AddressOffset = 3,
    AddressConstant = 4,
    AddressWord = 5,
    TypeIndex = 6,
    GlobalIndex = 7,
    TagIndex = 10,
    DistanceWord = 23,
}

/// The contents of a section, and its relocations.
#[derive(Default)]
struct Relocated {
    bytes: Vec<u8>,
    count: u32,
    entries: Vec<u8>,
}

impl Relocated {
    /// Writes `value` to the field at `offset`, and has the linker replace it with that of the symbol or type `index`.
    fn relocate(&mut self, offset: usize, ty: RelocationType, index: u32, addend: Option<i32>, value: u32) {
        use RelocationType::*;
        match ty {
            TableIndexWord | AddressWord | DistanceWord => {
                self.bytes[offset..][..4].copy_from_slice(&value.to_le_bytes())
            }
            TableIndexConstant | AddressConstant => self.fill(offset, (value as i32).into()),
            _ => self.fill(offset, value.into()),
        }
        self.count += 1;
        self.entries.push(ty as u8);
        offset.encode(&mut self.entries);
        index.encode(&mut self.entries);
        addend.iter().for_each(|addend| addend.encode(&mut self.entries));
    }

    fn fill(&mut self, offset: usize, value: i64) {
        for (index, byte) in self.bytes[offset..][..FIELD_SIZE].iter_mut().enumerate() {
            *byte = (value >> (7 * index)) as u8 & 0x7F | if index + 1 < FIELD_SIZE { 0x80 } else { 0 };
        }
    }
}

/// A module that counts its sections, since relocations name theirs by number.
#[derive(Default)]
struct File {
    module: wasm_encoder::Module,
    sections: u32,
}

impl File {
    fn add(&mut self, section: &impl Section, is_empty: bool) -> u32 {
        if !is_empty {
            self.module.section(section);
            self.sections += 1;
        }
        self.sections.wrapping_sub(1)
    }

    fn add_custom(&mut self, name: &str, data: &[u8]) {
        self.add(&CustomSection { name: name.into(), data: data.into() }, false);
    }
}

/// A count, and then each item.
fn list<T>(items: impl IntoIterator<Item = T>, mut write: impl FnMut(&mut Vec<u8>, T)) -> Vec<u8> {
    let (mut count, mut body, mut bytes) = (0u32, Vec::new(), Vec::new());
    for item in items {
        write(&mut body, item);
        count += 1;
    }
    count.encode(&mut bytes);
    bytes.extend(body);
    bytes
}

fn text(name: &[u8]) -> Result<&str> {
    str::from_utf8(name).map_err(|_| {
        Diagnostic::invalid(format!("the name `{}` is not UTF-8, as WebAssembly needs", name.escape_ascii()))
    })
}

fn code_section(symbols: &mut Symbols, bodies: &Bodies) -> Result<Relocated> {
    use RelocationType::*;
    let mut section = Relocated::default();
    symbols.functions.len().encode(&mut section.bytes);
    for body in symbols.functions.clone().iter().map(|id| &bodies[id]) {
        (body.locals.len() + body.code.bytes.len()).encode(&mut section.bytes);
        section.bytes.extend(&body.locals);
        let start = section.bytes.len();
        section.bytes.extend(&body.code.bytes);
        for fixup in &body.code.fixups {
            let offset = start + fixup.offset as usize;
            let (ty, key) = match fixup.target {
                Target::Block(function, tag) => {
                    section.fill(offset, number_of_block(bodies, function, tag).into());
                    continue;
                }
                Target::Signature(signature) => {
                    let index = symbols.type_index(signature);
                    section.relocate(offset, TypeIndex, index, None, index);
                    continue;
                }
                Target::Address(global, addend) | Target::Offset(global, addend) => {
                    let data =
                        if matches!(fixup.target, Target::Address(..)) { AddressConstant } else { AddressOffset };
                    symbols.relocate_address(&mut section, offset, global, addend, [TableIndexConstant, data])?;
                    continue;
                }
                Target::Callee(global, signature) => (FunctionIndex, symbols.callee(global, signature)),
                Target::StackPointer => (GlobalIndex, Key::StackPointer),
                Target::LongjmpTag => (TagIndex, Key::LongjmpTag),
            };
            let (index, value) = symbols.find(key);
            section.relocate(offset, ty, index, None, value);
        }
    }
    Ok(section)
}

fn comdat_groups(module: &Module, symbols: &Symbols, segments: &Segments) -> Result<Vec<u8>> {
    const DATA: u8 = 0;
    const FUNCTION: u8 = 1;
    let functions = symbols.functions.iter().zip(symbols.imported_count()..).map(|(&id, index)| (id, FUNCTION, index));
    let variables = segments.all.iter().zip(0..).map(|(segment, index)| (segment.global, DATA, index));
    let mut members = Vec::new();
    for (id, kind, index) in functions.chain(variables) {
        let Some(comdat) = module.global(id).comdat.map(|comdat| &module.comdats[comdat]) else { continue };
        match comdat.selection {
            ComdatSelection::Any => members.push((text(module.str(comdat.name))?, kind, index)),
            ComdatSelection::NoDeduplicate => {}
            _ => return Err(Diagnostic::invalid("WebAssembly has only the comdat kinds `any` and `nodeduplicate`")),
        }
    }
    members.sort_unstable();
    Ok(list(members.chunk_by(|one, other| one.0 == other.0), |bytes, group| {
        group[0].0.encode(bytes);
        bytes.push(0);
        bytes.extend(list(group, |bytes, &(_, kind, index)| {
            bytes.push(kind);
            index.encode(bytes);
        }));
    }))
}

pub fn write(module: &Module, lowering: &Lowering, signatures: &Signatures, bodies: &Bodies) -> Result<Vec<u8>> {
    let globals = module.globals();
    let segments = Segments::new(module, &globals, bodies)?;
    let constructors = crate::entry_points::constructors(module)?.into_iter().map(|entry| {
        let function = entry.function.as_global().filter(|&global| crate::types::is_function(module, global));
        function
            .map(|function| (entry.priority as u32, function))
            .ok_or_else(|| Diagnostic::invalid("a constructor is not a function"))
    });
    let constructors = constructors.collect::<Result<Vec<_>>>()?;
    let named = segments.named_globals().chain(constructors.iter().map(|entry| entry.1));
    let mut symbols = Symbols::new(module, lowering, signatures, &globals, bodies, &segments, named)?;
    let (code, data) = (code_section(&mut symbols, bodies)?, segments.section(&mut symbols)?);

    let mut file = File::default();
    symbols.declare(&mut file, segments.size)?;
    let code_index =
        file.add(&RawSection { id: SectionId::Code.into(), data: &code.bytes }, symbols.functions.is_empty());
    let data_index = file.add(&RawSection { id: SectionId::Data.into(), data: &data.bytes }, segments.all.is_empty());
    for (name, contents) in &segments.custom {
        file.add_custom(name, contents);
    }

    const VERSION: u8 = 2;
    let starts = list(constructors, |bytes, (priority, function)| {
        priority.encode(bytes);
        symbols.of_global(function).0.encode(bytes);
    });
    let (mut linking, retained) = (vec![VERSION], terrace_codegen::module::retained_globals(module));
    for (id, subsection) in [
        (8, symbols.table(&retained)?),
        (5, segments.descriptions(&retained)),
        (6, starts),
        (7, comdat_groups(module, &symbols, &segments)?),
    ] {
        linking.push(id);
        subsection.encode(&mut linking);
    }
    file.add_custom("linking", &linking);
    for (name, index, section) in [("reloc.CODE", code_index, code), ("reloc.DATA", data_index, data)] {
        let mut contents = Vec::new();
        [index, section.count].iter().for_each(|number| number.encode(&mut contents));
        if section.count > 0 {
            file.add_custom(name, &[contents, section.entries].concat());
        }
    }
    let mut producers = ProducersSection::new();
    producers.field("processed-by", ProducersField::new().value("Terrace", env!("CARGO_PKG_VERSION")));
    file.add(&producers, false);
    // Atomic operations and thread-local variables have become plain ones, so the linker must not share the memory.
    let features = lowering.features.names().map(|name| (b'+', name)).chain([(b'-', "shared-mem")]);
    file.add_custom(
        "target_features",
        &list(features, |bytes, (sign, name)| {
            bytes.push(sign);
            name.encode(bytes);
        }),
    );
    Ok(file.module.finish())
}
