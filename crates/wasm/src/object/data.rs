//! Variables: each has a data segment of its own, so that the linker can drop it.

use super::symbols::{Symbols, symbol_name};
use super::{Bodies, Relocated, RelocationType, list, number_of_block, text};
use crate::types::is_function;
use terrace_codegen::module::{Addresses, Image};
use terrace_ir::{GlobalId, Linkage, Module, UnnamedAddr};
use terrace_mc as mc;
use terrace_support::{Diagnostic, HashMap, HashSet, Result};
use wasm_encoder::{ConstExpr, Encode};

/// The most bytes of variables in one object, which holds even their zeros.
const MAX_SIZE: u64 = 1 << 31;

fn symbol_for(global: GlobalId) -> mc::Value {
    mc::Value::of(mc::Symbol(global.0))
}

fn global_for(target: mc::Target) -> GlobalId {
    let mc::Target::Symbol(symbol) = target else { unreachable!("constants name no labels") };
    GlobalId(symbol.0)
}

/// For constants that should be plain numbers.
pub struct NoAddresses;

impl Addresses for NoAddresses {
    fn of_global(&self, global: GlobalId) -> mc::Value {
        symbol_for(global)
    }

    fn of_block(&self, function: GlobalId, _: u32) -> mc::Value {
        symbol_for(function)
    }
}

struct BlockNumbers<'a>(&'a Bodies);

impl Addresses for BlockNumbers<'_> {
    fn of_global(&self, global: GlobalId) -> mc::Value {
        symbol_for(global)
    }

    fn of_block(&self, function: GlobalId, tag: u32) -> mc::Value {
        mc::Value::constant(number_of_block(self.0, function, tag).into())
    }
}

pub struct Segment {
    pub global: GlobalId,
    pub address: u32,
    pub image: Image,
    name: String,
    alignment: u64,
    /// The linker may merge it with equal strings.
    is_text: bool,
}

#[derive(Default)]
pub struct Segments {
    pub all: Vec<Segment>,
    pub index_of: HashMap<GlobalId, u32>,
    pub size: u64,
    /// The custom sections that the module asks for.
    pub custom: Vec<(String, Vec<u8>)>,
}

impl Segments {
    pub fn new(module: &Module, globals: &[GlobalId], bodies: &Bodies) -> Result<Self> {
        let mut segments = Self::default();
        for &id in globals {
            let context = |error: Diagnostic| error.context(format!("in `@{}`", module.global_name(id).escape_ascii()));
            segments.add(module, id, bodies).map_err(context)?;
        }
        for &node in module.named_nodes("wasm.custom_sections") {
            if let &[name, contents] = module.md_operands(node)
                && let (Some(name), Some(contents)) = (module.md_string(name), module.md_string(contents))
            {
                segments.custom.push((text(name)?.into(), contents.into()));
            }
        }
        Ok(segments)
    }

    fn add(&mut self, module: &Module, id: GlobalId, bodies: &Bodies) -> Result<()> {
        let global = module.global(id);
        let Some((variable, initializer)) =
            global.as_variable().and_then(|variable| Some((variable, variable.initializer?)))
        else {
            return Ok(());
        };
        let section = global.section.map(|name| text(module.str(name))).transpose()?;
        if global.linkage == Linkage::AvailableExternally
            || section == Some("llvm.metadata")
            || module.global_name(id).starts_with(b"llvm.")
        {
            return Ok(());
        }
        if global.address_space != 0 {
            return Err(Diagnostic::unsupported("WebAssembly globals and tables"));
        }
        let image = Image::of(module, &BlockNumbers(bodies), initializer)?;
        let alignment = global.align.unwrap_or(module.preferred_align(global.value_type)).bytes();
        let address = self.size.next_multiple_of(alignment);
        self.size = address + image.size;
        if self.size >= MAX_SIZE {
            return Err(Diagnostic::unsupported("2 GiB of variables or more in WebAssembly"));
        }
        let is_constant = variable.constant && !variable.externally_initialized;
        let is_shareable = is_constant && global.unnamed_addr == UnnamedAddr::Global && global.linkage.is_local();
        let is_text = is_shareable
            && alignment == 1
            && section.is_none()
            && global.comdat.is_none()
            && image.character_size(module, global.value_type) == Some(1);
        let family = if is_constant {
            ".rodata"
        } else if image.is_zero() {
            ".bss"
        } else {
            ".data"
        };
        let name = match section {
            Some(name) if let Some(custom) = name.strip_prefix(".custom_section.") => {
                let bytes = Image::plain_bytes(module, &NoAddresses, initializer);
                self.custom.push((
                    custom.into(),
                    bytes.ok_or_else(|| Diagnostic::unsupported("an address in a custom section"))?,
                ));
                format!("{family}.{}", symbol_name(module, id)?)
            }
            Some(name) if name.starts_with(".init_array") => {
                return Err(Diagnostic::unsupported("variables in `.init_array` in WebAssembly"));
            }
            Some(name) => name.into(),
            None => format!("{family}.{}", symbol_name(module, id)?),
        };
        self.index_of.insert(id, self.all.len() as u32);
        self.all.push(Segment { global: id, address: address as u32, image, name, alignment, is_text });
        Ok(())
    }

    /// The globals whose addresses the variables hold.
    pub fn named_globals(&self) -> impl Iterator<Item = GlobalId> {
        self.all.iter().flat_map(|segment| &segment.image.addresses).filter_map(|entry| entry.2.plus).map(global_for)
    }

    pub(super) fn section(&self, symbols: &mut Symbols) -> Result<Relocated> {
        use RelocationType::*;
        let mut section = Relocated::default();
        self.all.len().encode(&mut section.bytes);
        for Segment { global, address, image, .. } in &self.all {
            section.bytes.push(0);
            ConstExpr::i32_const(*address as i32).encode(&mut section.bytes);
            image.size.encode(&mut section.bytes);
            let start = section.bytes.len();
            section.bytes.extend(&image.bytes);
            section.bytes.resize(start + image.size as usize, 0);
            for &(offset, size, value) in &image.addresses {
                let (target, minus) = (global_for(value.plus.expect("an address")), value.minus.map(global_for));
                let is_linkable = match minus {
                    // A wider field holds the address and zeros.
                    None => size >= 4 && (value.addend == 0 || !is_function(symbols.module, target)),
                    Some(minus) => size == 4 && minus == *global && !is_function(symbols.module, target),
                };
                if !is_linkable {
                    let name = symbols.module.global_name(*global).escape_ascii();
                    return Err(Diagnostic::invalid(format!(
                        "a WebAssembly linker cannot compute an address in `@{name}`"
                    )));
                }
                let (data, addend) = if minus.is_some() {
                    (DistanceWord, value.addend + offset as i64)
                } else {
                    (AddressWord, value.addend)
                };
                symbols.relocate_address(
                    &mut section,
                    start + offset as usize,
                    target,
                    addend as i32,
                    [TableIndexWord, data],
                )?;
            }
        }
        Ok(section)
    }

    pub fn descriptions(&self, retained: &HashSet<GlobalId>) -> Vec<u8> {
        const STRINGS: u32 = 1;
        const RETAIN: u32 = 4;
        list(&self.all, |bytes, segment| {
            segment.name.encode(bytes);
            segment.alignment.ilog2().encode(bytes);
            let flags = if retained.contains(&segment.global) { RETAIN } else { 0 };
            (flags | if segment.is_text { STRINGS } else { 0 }).encode(bytes);
        })
    }
}
